#!/bin/bash
# usage: check_packaging.sh [wheel] [git]
# Installs the package into fresh virtual environments outside the checkout, from a wheel built
# from the working tree and from the repository's last commit, and runs the first example in each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH MESHRUN_LLVM MESHRUN_OPENBLAS
export PIP_DISABLE_PIP_VERSION_CHECK=1

check_bundled_libraries() {
  "$1/bin/python" - <<'END'
import pathlib, re, jax.numpy as jnp, meshrun, numpy as np

values = meshrun.jit(jnp.linalg.eigvalsh)(np.diag(np.arange(100, dtype=np.float32)))
np.testing.assert_allclose(values, np.arange(100), atol=1e-4)
mapped = pathlib.Path("/proc/self/maps").read_text()
assert "libLLVM-meshrun" in mapped and "libopenblas-meshrun" in mapped
strangers = re.findall(r" /(?:usr/)?lib\S*/lib(?:LLVM|openblas|gfortran|jansson|z3|xml2)\S*", mapped)
assert not strangers, strangers
END
}

for way in ${@:-wheel git}; do
  "${PYTHON:-python3}" -m venv "$way"
  if [ "$way" = wheel ]; then
    "$way/bin/pip" wheel --quiet --no-deps --wheel-dir dist "$root"
    ls -sh dist/*.whl
    "$way/bin/pip" install --quiet dist/*.whl
  else
    "$way/bin/pip" install --quiet "git+file://$root"
  fi
  # NumPy is all that it needs until here.
  "$way/bin/python" -c 'import meshrun, sys; print(meshrun.compile(sys.argv[1]))' \
    "$root/examples/first_program/fit_line.jaxexport"
  "$way/bin/pip" install --quiet jax
  "$way/bin/python" "$root/examples/python/first_steps.py"
  "$way/bin/meshrun" run predict.mrx '[[1,0],[0,1]]' '[[1,2]]'
  check_bundled_libraries "$way"
  "$way/bin/python" -c 'import jax; assert jax.default_backend() == "cpu"'
  JAX_PLATFORMS=meshrun "$way/bin/python" -c \
    'import jax; assert jax.numpy.arange(4).sum() == 6 and jax.default_backend() == "meshrun"'
  echo "The package from $way works."
done

#!/bin/sh
# usage: make_environment.sh NAME LEAST_PYTHON [optional]
# Brings the virtual environment .venv/NAME up to date with requirements/python/NAME.txt.
set -eu
cd "$(dirname "$0")/.."
name=$1
least=$2
environment=.venv/$name

is_suitable() {
  "$1" -c "import ensurepip, sys; sys.exit(sys.version_info < (${least%.*}, ${least#*.}))" \
    2>/dev/null
}

find_python() {
  for python in ${PYTHON:-} python3 python3.11 python3.12 python3.13 python3.14 /usr/bin/python3 \
    "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.*/bin/python3; do
    if is_suitable "$python"; then
      echo "$python"
      return
    fi
  done
  return 1
}

if ! "$environment/bin/python" -c 'import pip' 2>/dev/null; then
  if ! python=$(find_python); then
    if [ "${3:-}" = optional ]; then
      echo "Leaving out $name, which needs Python $least or later."
      exit 0
    fi
    echo "$name needs Python $least or later, with venv. Install it, or name it in PYTHON." >&2
    exit 1
  fi
  "$python" -m venv --clear "$environment"
fi

stamp=$environment/requirements.sum
checksum=$(cat requirements/python/*.txt | cksum)
[ "$checksum" != "$(cat "$stamp" 2>/dev/null)" ] || exit 0
echo "Installing the Python packages of $environment"
"$environment/bin/python" -m pip install --quiet --disable-pip-version-check \
  --requirement "requirements/python/$name.txt"
echo "$checksum" >"$stamp"

#!/bin/bash
# usage: lint.sh BUILD JOBS   Runs every linter, and fails at the end if any of them did.
#        lint.sh --format     Rewrites the files that the formatters would fault.
set -uo pipefail
cd "$(dirname "$0")/.."
tools=.venv/jax-0.10/bin

# Other versions lay out and judge code differently.
clang_format=$(command -v clang-format-14 || echo clang-format)
clang_tidy=$(command -v clang-tidy-14 || echo clang-tidy)

files() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

if [ "$1" = --format ]; then
  files '*.c' '*.h' '*.inc' | xargs -0 "$clang_format" -i && $tools/ruff format
  exit
fi
build=$1
jobs=$2

check_c_format() {
  files '*.c' '*.h' '*.inc' | xargs -0 "$clang_format" --dry-run --Werror
}

check_c() {
  files '*.c' | xargs -0 -n 8 -P "$jobs" "$clang_tidy" -p "$build" --quiet \
    --extra-arg=-fno-caret-diagnostics
}

failures=
step() {
  local name=$1
  shift
  echo "== $name"
  "$@" || failures="$failures, $name"
}

step clang-format check_c_format
step "ruff format" $tools/ruff format --check
step "ruff check" $tools/ruff check
step mypy $tools/mypy
step "folder order" $tools/python scripts/check_folder_order.py
step clang-tidy check_c

if [ -n "$failures" ]; then
  echo "Failed: ${failures#, }" >&2
  exit 1
fi

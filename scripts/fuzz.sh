#!/bin/bash
# usage: fuzz.sh BUILD JOBS SECONDS [NAME...]
# Runs the named fuzzers, or all of them, for SECONDS each. A corpus grows from run to run in
# BUILD/corpus/NAME, and an input that fails is kept in BUILD/findings.
set -uo pipefail
cd "$(dirname "$0")/.."
export build=$1 seconds=$3
jobs=$2
shift 3

# Leaks are looked for at the end, since LLVM would set off a search after every input.
# LeakSanitizer can crash on the thread-local data of a library that was opened at run time.
export ASAN_OPTIONS=intercept_tls_get_addr=0 UBSAN_OPTIONS=print_stacktrace=1

fuzz() {
  local name=$1
  local fuzzer=$build/tests/fuzz/${name}_fuzzer corpus=$build/corpus/$name log=$build/$name.log
  mkdir -p "$corpus" "$build/findings"
  if MESHRUN_FUZZ_SEEDS=$corpus "$fuzzer" >"$log" 2>&1 &&
    "$fuzzer" "$corpus" -seed="${MESHRUN_SEED:-1}" -max_total_time="$seconds" \
      -timeout=60 -print_funcs=0 -detect_leaks=0 \
      -artifact_prefix="$build/findings/$name-" >"$log" 2>&1; then
    echo "$name: $(grep '^Done' "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 80
    echo "$name: FAILED"
    return 1
  fi
}
export -f fuzz

[ $# -gt 0 ] || set -- $(basename -s _fuzzer.c tests/fuzz/*_fuzzer.c)
printf '%s\n' "$@" | xargs -P "$jobs" -n 1 bash -c 'fuzz "$1"' fuzz

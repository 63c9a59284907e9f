// An ordinary C function, which becomes a part of an executable:
//
//   clang -O2 -emit-llvm -c collatz.c
//   meshrun compile collatz.mlir --llvm-ir collatz.bc -o collatz.mrx
//   meshrun run collatz.mrx '[1, 6, 7, 27]'
#include <stdint.h>

int collatz(const int32_t *starts, int32_t count, int32_t *out_steps);

// The operands come first, and then the results. Any answer but 0 ends the run with an error.
int collatz(const int32_t *starts, int32_t count, int32_t *out_steps) {
  for (int32_t i = 0; i < count; i++) {
    if (starts[i] < 1) return 1;
    out_steps[i] = 0;
    for (int64_t n = starts[i]; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) out_steps[i]++;
  }
  return 0;
}

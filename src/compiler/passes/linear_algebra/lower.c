#include "compiler/passes/linear_algebra/lower.h"

#include "compiler/passes/rewrite.h"

mr_status mr_lower_linear_algebra(mr_module *module) {
  return mr_apply_rules(module, NULL, 0);
}

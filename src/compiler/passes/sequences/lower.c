#include "compiler/passes/sequences/lower.h"

#include "compiler/passes/rewrite.h"

mr_status mr_lower_sequences(mr_module *module) {
  return mr_apply_rules(module, NULL, 0);
}

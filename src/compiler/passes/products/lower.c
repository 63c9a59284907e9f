#include "compiler/passes/products/lower.h"

#include "compiler/passes/rewrite.h"

mr_status mr_lower_products(mr_module *module) {
  return mr_apply_rules(module, NULL, 0);
}

#include "compiler/passes/products/lower.h"

#include "compiler/passes/products/rules.h"

mr_status mr_lower_products(mr_module *module) {
  static const mr_rule rules[] = {
      {"scale-after-product", MR_OP_DOT_GENERAL, mr_scale_after_product},
      {"dot-to-kernel", MR_OP_DOT_GENERAL, mr_lower_dot},
      {"split-convolution-phases", MR_OP_CONVOLUTION, mr_split_convolution_phases},
      {"convolution-to-kernel", MR_OP_CONVOLUTION, mr_lower_convolution},
  };
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}

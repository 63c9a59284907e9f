// Lowers matrix products and convolutions for the CPU engine.
#ifndef MESHRUN_COMPILER_PASSES_PRODUCTS_LOWER_H
#define MESHRUN_COMPILER_PASSES_PRODUCTS_LOWER_H

#include "ir/module.h"

mr_status mr_lower_products(mr_module *module);

#endif

// The part of an op's rule that is data: how many values, regions and attributes, of which kinds.
#ifndef MESHRUN_IR_VERIFY_SIGNATURE_H
#define MESHRUN_IR_VERIFY_SIGNATURE_H

#include "ir/verify/checker.h"

mr_status mr_verify_signature(const mr_checker *check, const mr_op_rule *rule);

#endif

// ptxas may fuse a mul and an add if neither names its rounding, also through a neg or a mov.
// So a register that holds a product keeps the factors beside it, and an add looks whether they
// would make a difference.
#pragma once
#include "instruction.h"

namespace ptx {

// The names of the registers that may hold a product. They are found in the text, so that no
// result depends on which statements an earlier launch happened to reach.
std::unordered_set<Text> find_products(const std::vector<Statement> &body);

// The action, and whatever it must also do because it reads or writes such a register.
Action with_fusion(Instruction &in, Action plain);

}  // namespace ptx

// Spares the registers of a large fragment that only passes on what it gets from tensor memory.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// It may erase the fragment, or narrow its dtype.
void relieveFragment(tile::AllocOp fragment, PassContext &context);

} // namespace tw::passes

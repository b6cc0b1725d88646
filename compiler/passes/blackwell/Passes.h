// The passes for tensor memory and block scales, in order; Pipeline.cpp says what each does.
//
// Invariant: each leaves a launch as it is unless the target has those instructions.
#pragma once

#include "ir/Blackwell.h"
#include "passes/Pass.h"

namespace tw::passes {

void shapeTmem(tile::LaunchOp launch, PassContext &context);
void expandScaledGemms(tile::LaunchOp launch, PassContext &context);
void planTmem(tile::LaunchOp launch, PassContext &context);
/// `expandRoles`, and then a third role for the gemms if they can all be left to it.
void expandRolesWithIssuer(tile::LaunchOp launch, PassContext &context);
void expandTmem(tile::LaunchOp launch, PassContext &context);
void allocateTmem(tile::LaunchOp launch, PassContext &context);
void orderTmem(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes

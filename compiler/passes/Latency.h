// The passes that keep a block from waiting for memory more often than it must.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// On a copy that was moved up: nothing needs it yet when the copies before it are awaited.
constexpr llvm::StringLiteral earlyAttr = "tile.early";
/// On a serial loop that was given stages: its own threads load ahead.
constexpr llvm::StringLiteral withoutProducerAttr = "tile.without_producer";

void narrowTiles(tile::LaunchOp launch, PassContext &context);
void loadEarly(tile::LaunchOp launch, PassContext &context);
void carryLoads(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes

// The added roles that fill rings for the author's threads.
#pragma once

#include "ir/Tile.h"

namespace tw::ir {

/// On such a role, if it has more than one thread at work.
constexpr llvm::StringLiteral runsAheadAttr = "tile.runs_ahead";

/// Such a role may be anywhere in its program, and the rings' own mbarriers order its accesses.
inline bool runsAhead(tile::RoleOp role) { return role && (role.getSingle() || role->hasAttr(runsAheadAttr)); }

} // namespace tw::ir

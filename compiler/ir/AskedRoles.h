// How `T.annotate_ws_schedule` is written down, from the front end to the pass that follows it. It changes no result.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tw::tile {

/// On a launch: a dictionary of `warps`, `roles`, `pipelines` and `scopes`, the last three as arrays of dictionaries.
/// - A role has a `name`, its `first` warp, the `end` of its warps, and `registers` (0: not asked).
/// - A pipeline has a `name` and a `depth`.
/// - A scope has a `name` and `bodies`, each with a `role` and `steps`.
/// - A step has a `name`. With a `kind` and a `stage`, it is a hand-over of the pipeline of that name.
constexpr llvm::StringLiteral askedRolesAttr = "tile.asked_roles";
constexpr llvm::StringLiteral rootScopeName = "tl.ws_scope_root";
/// On an allocation: the indices of the pipelines that hold it.
constexpr llvm::StringLiteral pipelinesAttr = "tile.pipelines";
/// On a statement or a loop: the name by which the schedule knows it.
constexpr llvm::StringLiteral stepNameAttr = "tile.step_name";

/// On the roles that are made of it, and on their arrivals. Nothing else need order one such role after another.
constexpr llvm::StringLiteral scriptedAttr = "tile.scripted";

} // namespace tw::tile

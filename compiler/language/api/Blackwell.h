// The `T.*` names of sm_100 and sm_120.
#pragma once

#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {

ArrayRef<python::Builtin> tmemFunctions();
ArrayRef<python::Builtin> tmemGemmFunctions();
ArrayRef<python::Builtin> launchControlFunctions();
ArrayRef<python::Builtin> tmaBoxFunctions();

/// Fails the call unless the target has tensor memory.
bool needsTmem(Call &call);
/// Reads a flag such as `use_2cta`, and fails the call if it is set outside a cluster of two blocks.
bool pairArgument(Call &call, Tracer &tracer, StringRef parameter);
/// `T.view` of a buffer in tensor memory, once the sizes are known to agree.
Value viewOfTmem(Call &call, Buffer &source, const ExprList &shape, tile::BufferType type);
/// Once a launch is traced, and if its gemms are a pair's: makes its commits and its loads on cluster barriers so too.
void settlePair(tile::LaunchOp launch);

} // namespace tw::language

// Fragments that are declared smaller than the loops that use them.
#pragma once

#include "language/Tracer.h"

namespace tw::language {

/// Where every access to a fragment is by the variables of parallel loops with the same extents, its declared shape
/// plays no part. If those are larger, the fragment takes them, with a warning.
void growOutgrownFragments(Interpreter &python, tile::LaunchOp launch, const python::Site &site);

} // namespace tw::language

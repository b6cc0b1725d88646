// `T.annotate_ws_schedule`, and the names by which it refers to statements.
#pragma once

#include "language/Api.h"

namespace tw::language {

ArrayRef<python::Builtin> scheduleFunctions();

/// A twin of a function that takes `annotations`, which also gives what it emits the name that those hold. Any other
/// function is returned as it is.
const python::Builtin &withStepName(const python::Builtin &function);

} // namespace tw::language

// What the containers share with their methods.
#pragma once

#include "python/Containers.h"

namespace tw::python {

/// The position that `index` names among `size` items, as an int, or Unknown.
Value positionOf(Interpreter &python, Value index, Integer size, StringRef container);
/// Where `value` is among the items: an int, None, or Unknown.
Value searchItems(Interpreter &python, const Values &items, Value value);

} // namespace tw::python

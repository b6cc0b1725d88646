// ptxas writes into the line table when each included header was last changed, which differs between two checkouts.
#pragma once

#include <string>

namespace tw::cuda {

/// Makes those times 0, which means "not known". Nothing moves (LineTable.cpp).
void eraseFileTimes(std::string &cubin);

} // namespace tw::cuda

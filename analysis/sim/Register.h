// Names a value that each lane has its own copy of.
#pragma once

#include <cstdint>

namespace tw::sim {

using Register = uint32_t;

/// The registers that the machine fills. The next two after `blockIdRegister` are for axes 1 and 2.
constexpr Register threadIdRegister = 0;
constexpr Register blockIdRegister = 1;
constexpr Register blockCountRegister = 4;
constexpr Register firstFreeRegister = 5;

} // namespace tw::sim

// What a traced kernel does, as text that does not depend on its name or on where its files are. Callers need no MLIR.
//
// Invariant: two programs with one `text` and one list of flags compute the same thing, given the same headers.
#pragma once

#include "ir/Program.h"

namespace tw::language {

struct Essence {
  std::string text;               ///< All of the tile IR but its name, its locations and its `compile_flags`.
  std::vector<std::string> flags; ///< A word each. They may hold paths.
  std::string folder;             ///< Where the relative ones among those are looked for.
  std::string pasted;             ///< The foreign CUDA of all its launches.
};

Essence essenceOf(const ir::Program &tileProgram);

} // namespace tw::language

// Places in the author's files.
#pragma once

#include <compare>
#include <string>
#include <vector>

namespace tw {

/// Lines and columns count from 1. A column counts Unicode code points, and a byte-order mark is none.
struct Position {
  int line = 0;
  int column = 0;
  auto operator<=>(const Position &) const = default;
};

/// Half open: `end` is the position after the last character.
struct SourceRange {
  std::string file;
  Position begin;
  Position end;
  bool isKnown() const { return begin.line > 0; }
  auto operator<=>(const SourceRange &) const = default;
};

/// Where something was written, and the macro calls that led there, innermost first.
struct Origin {
  SourceRange range;
  std::vector<SourceRange> calls;
  auto operator<=>(const Origin &) const = default;
};

} // namespace tw

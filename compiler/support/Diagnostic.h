// A finding about the author's program, as plain data. The codes are in Diagnostics.def.
#pragma once

#include "support/Source.h"

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace tw {

enum class Severity : uint8_t { Error, Warning, Info, Hint };

enum class Code : uint8_t {
#define DIAGNOSTIC(Name, code, severity, meaning) Name,
#include "support/Diagnostics.def"
#undef DIAGNOSTIC
};

llvm::StringRef nameOf(Severity severity);
llvm::StringRef nameOf(Code code);
Severity defaultSeverity(Code code);

struct RelatedPlace {
  SourceRange range;
  std::string message;
  bool operator==(const RelatedPlace &) const = default;
};

struct Diagnostic {
  Code code;
  Severity severity;
  SourceRange range;
  std::string message;
  std::vector<RelatedPlace> related;

  /// Takes the code's default severity. The macro calls of `origin` become related places.
  Diagnostic(Code code, const Origin &origin, std::string message);
  bool operator==(const Diagnostic &) const = default;
};

} // namespace tw

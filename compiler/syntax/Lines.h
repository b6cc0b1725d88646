// Cuts a file into Python's logical lines, so that a mistake in one cannot disturb the next.
//
// Invariant: a line without a problem has balanced brackets and closed strings.
#pragma once

#include "syntax/Tree.h"

#include <optional>

namespace tw::syntax {

struct Problem {
  uint32_t begin = 0;
  uint32_t end = 0;
  std::string message;
  Code code = Code::SyntaxError;
};

struct Line {
  uint32_t begin = 0; ///< The first token.
  uint32_t end = 0;   ///< After the last token.
  int indent = 0;     ///< In columns, with tab stops every 8.
  int indentCharacters = 0;
  std::optional<Problem> problem;
};

struct Lines {
  std::vector<Line> lines;
  /// The text with comments, and the line breaks inside a logical line, turned into spaces. Offsets are unchanged.
  std::string flat;
  std::vector<Comment> comments;
};

/// `text` is empty or ends in "\n".
Lines splitLines(llvm::StringRef text);

bool isNameCharacter(char character);
/// The name or keyword that `text` starts with.
llvm::StringRef firstWord(llvm::StringRef text);
bool isKeyword(llvm::StringRef word);

} // namespace tw::syntax

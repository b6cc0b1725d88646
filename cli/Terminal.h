// Writes text for a person: in colour on a terminal, and within its width.
//
// Invariant: no control character of a user's file or argument reaches the terminal.
#pragma once

#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

#include <vector>

namespace tw::cli {

enum class Style : uint8_t { Plain, Bold, Dim, Red, Yellow, Green, Blue, Cyan, Magenta };

class Terminal {
public:
  /// Both follow NO_COLOR, FORCE_COLOR and COLUMNS.
  static Terminal out();
  static Terminal err();
  /// Plain text of the usual width.
  explicit Terminal(llvm::raw_string_ostream &stream);

  /// A line break in `text` is shown as a character; `endLine` writes one.
  Terminal &write(const llvm::Twine &text, Style style = Style::Plain);
  Terminal &pad(int columns);
  void endLine();
  int width() const { return width_; }

private:
  Terminal(llvm::raw_fd_ostream &stream, int descriptor);

  llvm::raw_ostream *stream_;
  bool colour_;
  int width_;
};

/// The columns that `write` takes for `text`.
int widthOf(llvm::StringRef text);
/// Breaks `text` at its line breaks, and at spaces so that lines fit `width` where they can.
std::vector<std::string> wrap(llvm::StringRef text, int width);

/// "tl-analyze: error: ..." on stderr.
void printError(const llvm::Twine &message);
/// "tl-analyze: note: ..." on stderr.
void printNotice(const llvm::Twine &message);

} // namespace tw::cli

#include "cli/Terminal.h"

#include "analysis/SourceText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Unicode.h"

#include <array>
#include <cstdlib>
#include <sys/ioctl.h>
#include <unistd.h>

namespace tw::cli {
namespace {

constexpr int defaultWidth = 120;
constexpr int narrowestWidth = 60;
constexpr int tabWidth = 4;

llvm::StringRef environment(const char *name) { return std::getenv(name); }

bool wantsColour(int descriptor) {
  if (!environment("NO_COLOR").empty())
    return false;
  return !environment("FORCE_COLOR").empty() || (isatty(descriptor) && environment("TERM") != "dumb");
}

int columnsOf(int descriptor) {
  int columns = 0;
  winsize size{};
  if (!llvm::to_integer(environment("COLUMNS"), columns, 10) && ioctl(descriptor, TIOCGWINSZ, &size) == 0)
    columns = size.ws_col;
  return columns > 0 ? std::max(columns, narrowestWidth) : defaultWidth;
}

struct Display {
  std::string text;
  int columns = 0;
};

/// Tabs become spaces, and what could move the cursor or reorder the line becomes U+FFFD. The two joiners stay, since
/// emoji and several scripts need them.
Display display(llvm::StringRef text) {
  Display shown;
  while (!text.empty()) {
    llvm::StringRef character = analysis::firstCharacter(text);
    text = text.drop_front(character.size());
    int columns = character == "\u200C" || character == "\u200D" ? 0 : llvm::sys::unicode::columnWidthUTF8(character);
    if (character == "\t") {
      shown.text.append(tabWidth, ' ');
      shown.columns += tabWidth;
    } else {
      shown.text += columns < 0 ? "\uFFFD" : character;
      shown.columns += columns < 0 ? 1 : columns;
    }
  }
  return shown;
}

void printMessage(llvm::StringRef label, Style style, const llvm::Twine &message) {
  llvm::outs().flush();
  Terminal terminal = Terminal::err();
  terminal.write("tl-analyze: ", Style::Bold).write(label, style);
  std::string text = message.str();
  for (llvm::StringRef line : llvm::split(llvm::StringRef(text).rtrim(), '\n'))
    terminal.write(line).endLine();
}

} // namespace

Terminal::Terminal(llvm::raw_fd_ostream &stream, int descriptor)
    : stream_(&stream), colour_(wantsColour(descriptor)), width_(columnsOf(descriptor)) {}

Terminal::Terminal(llvm::raw_string_ostream &stream) : stream_(&stream), colour_(false), width_(defaultWidth) {}

Terminal Terminal::out() { return {llvm::outs(), STDOUT_FILENO}; }

Terminal Terminal::err() { return {llvm::errs(), STDERR_FILENO}; }

Terminal &Terminal::write(const llvm::Twine &text, Style style) {
  constexpr std::array codes = {"0", "1", "2", "1;31", "1;33", "32", "34", "36", "35"};
  std::string shown = display(text.str()).text;
  if (colour_ && style != Style::Plain && !shown.empty())
    *stream_ << "\x1b[" << codes[static_cast<size_t>(style)] << 'm' << shown << "\x1b[0m";
  else
    *stream_ << shown;
  return *this;
}

Terminal &Terminal::pad(int columns) {
  stream_->indent(std::max(columns, 0));
  return *this;
}

void Terminal::endLine() { *stream_ << '\n'; }

int widthOf(llvm::StringRef text) { return display(text).columns; }

std::vector<std::string> wrap(llvm::StringRef text, int width) {
  std::vector<std::string> lines;
  if (text.empty())
    return lines;
  for (llvm::StringRef paragraph : llvm::split(text, '\n')) {
    int used = -1;
    lines.emplace_back();
    for (llvm::StringRef word : llvm::split(paragraph, ' ')) {
      if (used > 0 && used + 1 + widthOf(word) > width) {
        lines.emplace_back();
        used = -1;
      }
      lines.back() += (used < 0 ? "" : " ") + word.str();
      used += 1 + widthOf(word);
    }
  }
  return lines;
}

void printError(const llvm::Twine &message) { printMessage("error: ", Style::Red, message); }

void printNotice(const llvm::Twine &message) { printMessage("note: ", Style::Cyan, message); }

} // namespace tw::cli

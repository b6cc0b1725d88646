#include "syntax/Lines.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace tw::syntax {
namespace {

constexpr size_t maxOpenBrackets = 200;
constexpr int maxInnerStrings = 256; ///< In one logical line.
constexpr StringRef openers = "([{";
constexpr StringRef closers = ")]}";

/// A keyword that cannot stand inside brackets.
bool startsStatement(StringRef word) {
  return llvm::is_contained({"assert", "break", "class", "continue", "def", "del", "elif", "except", "finally",
                             "global", "import", "nonlocal", "pass", "raise", "return", "try", "while", "with"},
                            word);
}

class Splitter {
public:
  explicit Splitter(StringRef text) : text_(text) { result_.flat = text.str(); }

  Lines run() {
    while (at_ < text_.size()) {
      Line line = readIndent();
      if (text_[at_] == '#')
        skipComment();
      if (text_[at_] != '\n') {
        readLine(line);
        result_.lines.push_back(std::move(line));
      }
      ++at_;
    }
    return std::move(result_);
  }

private:
  Line readIndent() {
    Line line;
    for (; text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\f'; ++at_) {
      bool resets = text_[at_] == '\f';
      line.indent = resets ? 0 : text_[at_] == '\t' ? (line.indent / 8 + 1) * 8 : line.indent + 1;
      line.indentCharacters = resets ? 0 : line.indentCharacters + 1;
    }
    line.begin = line.end = at_;
    return line;
  }

  void skipComment() {
    uint32_t end = text_.find('\n', at_);
    if (result_.comments.empty() || result_.comments.back().begin < at_)
      result_.comments.push_back({at_, end});
    for (; at_ < end; ++at_)
      result_.flat[at_] = ' ';
  }

  /// Leaves the position on the "\n" that ends the line.
  void readLine(Line &line) {
    open_.clear();
    innerStrings_ = 0;
    while (!line.problem) {
      char character = text_[at_];
      if (character == '\n' && open_.empty())
        return;
      if (character == '\n')
        joinNextLine(line);
      else if (character == '#')
        skipComment();
      else if (character == '\\')
        readBackslash(line);
      else if (character == ' ' || character == '\t' || character == '\f')
        ++at_;
      else
        readToken(line);
    }
    recover(line);
  }

  void readToken(Line &line) {
    char character = text_[at_];
    if (character == '"' || character == '\'') {
      line.problem = skipString(0);
    } else {
      if (!isNameCharacter(character) && !llvm::isPrint(character))
        line.problem = Problem{at_, at_ + 1,
                               "the control character U+" + llvm::utohexstr(character, false, 4) +
                                   " cannot stand outside a string"};
      else if (!isNameCharacter(character))
        line.problem = trackBracket(character);
      ++at_;
    }
    line.end = at_;
  }

  std::optional<Problem> trackBracket(char character) {
    if (openers.contains(character)) {
      open_.push_back(at_);
      if (open_.size() > maxOpenBrackets)
        return Problem{at_, at_ + 1, "Python allows at most 200 nested brackets"};
    } else if (size_t kind = closers.find(character); kind != StringRef::npos) {
      if (open_.empty())
        return Problem{at_, at_ + 1, std::string("this `") + character + "` closes nothing"};
      if (text_[open_.back()] != openers[kind])
        return neverClosed();
      open_.pop_back();
    }
    return std::nullopt;
  }

  Problem neverClosed() const {
    return {open_.back(), open_.back() + 1, std::string("this `") + text_[open_.back()] + "` is never closed"};
  }

  void joinNextLine(Line &line) {
    if (at_ + 1 == text_.size() || startsStatement(firstWord(text_.substr(at_ + 1).ltrim(" \t"))))
      line.problem = neverClosed();
    else
      result_.flat[at_++] = ' ';
  }

  void readBackslash(Line &line) {
    if (text_[at_ + 1] != '\n' || at_ + 2 == text_.size()) {
      line.problem = Problem{at_, at_ + 1, "a backslash must end its line, and another line must follow"};
      return;
    }
    result_.flat[at_++] = ' ';
    result_.flat[at_++] = ' ';
  }

  bool isFormatString() const {
    size_t begin = at_;
    while (begin > 0 && isNameCharacter(text_[begin - 1]))
      --begin;
    return llvm::is_contained({"f", "fr", "rf"}, text_.slice(begin, at_).lower());
  }

  /// Since Python 3.12 the braces of an f-string may hold any string.
  std::optional<Problem> skipString(int nesting) {
    uint32_t begin = at_;
    bool isFormat = isFormatString() && nesting < 8;
    bool isTriple = text_.substr(at_, 3) == std::string(3, text_[at_]);
    StringRef quote = text_.substr(at_, isTriple ? 3 : 1);
    int braces = 0;
    for (at_ += quote.size(); at_ + 1 < text_.size() && (isTriple || text_[at_] != '\n');) {
      char character = text_[at_];
      StringRef rest = text_.substr(at_);
      if (braces > 0 && (character == '"' || character == '\'') && !isTriple && skipInnerString(nesting + 1))
        continue;
      if (character == quote[0] && rest.starts_with(quote)) {
        at_ += quote.size();
        return std::nullopt;
      } else if ((character == '\\' && rest[1] != '{') || (braces == 0 && rest.starts_with("{{"))) {
        at_ = std::min<size_t>(at_ + 2, text_.size() - 1);
      } else {
        if (isFormat)
          braces += character == '{' ? 1 : character == '}' && braces > 0 ? -1 : 0;
        ++at_;
      }
    }
    return Problem{begin, static_cast<uint32_t>(begin + quote.size()), "this string is never closed"};
  }

  /// A lone quote may also be the fill character of a format.
  bool skipInnerString(int nesting) {
    uint32_t begin = at_;
    if (++innerStrings_ < maxInnerStrings && !skipString(nesting))
      return true;
    at_ = begin;
    return false;
  }

  /// Ends a bad line before the next one that could start a statement at its depth.
  void recover(Line &line) {
    bool isInBrackets = !open_.empty();
    at_ = text_.find('\n', isInBrackets && at_ + 1 < text_.size() ? line.problem->begin : at_);
    if (isInBrackets && openers.contains(text_[line.problem->begin]))
      at_ = text_.find('\n', open_.front());
    line.end = at_;
    while (isInBrackets && at_ + 1 < text_.size()) {
      ++at_;
      Line next = readIndent();
      bool isBlank = text_[at_] == '\n' || text_[at_] == '#';
      if (!isBlank && next.indent <= line.indent && !closers.contains(text_[at_]))
        break;
      at_ = text_.find('\n', at_);
      if (!isBlank)
        line.end = at_;
    }
    at_ = line.end;
  }

  StringRef text_;
  uint32_t at_ = 0;
  int innerStrings_ = 0;
  llvm::SmallVector<uint32_t> open_;
  Lines result_;
};

} // namespace

Lines splitLines(StringRef text) { return Splitter(text).run(); }

bool isNameCharacter(char character) { return llvm::isAlnum(character) || character == '_' || (character & 0x80) != 0; }

StringRef firstWord(StringRef text) { return text.take_while(isNameCharacter); }

bool isKeyword(StringRef word) {
  return word.size() > 1 && word.size() < 9 &&
         (startsStatement(word) || llvm::is_contained({"and", "as", "else", "for", "from", "if", "in", "is", "lambda",
                                                       "not", "or", "yield", "True", "False", "None"},
                                                      word));
}

} // namespace tw::syntax

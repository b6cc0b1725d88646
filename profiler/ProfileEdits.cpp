#include "profiler/ProfileEdits.h"

#include "analysis/Diff.h"
#include "analysis/SourceText.h"
#include "language/Frontend.h"
#include "profiler/ProfileFile.h"

#include "llvm/ADT/StringMap.h"

namespace tw::profiler {
namespace {

using analysis::SourceText;

/// Comparing costs the square of the number of times that a line comes.
constexpr int mostRepeatsCompared = 64;
constexpr int longestStatement = 100;

llvm::StringRef codeOf(const SourceText &source, int line) { return source.line(line).rtrim(); }

/// Some lines of a text, in order.
struct Lines {
  std::vector<int> numbers;
  std::vector<llvm::StringRef> texts;
};

/// The lines that are not blank and have no partner yet, less those that come more than `mostRepeats` times.
Lines unmatched(const SourceText &source, llvm::ArrayRef<int> partners, int mostRepeats) {
  llvm::StringMap<int> repeats;
  for (int line = 1; line <= source.lineCount(); ++line)
    repeats[codeOf(source, line)] += partners[line] == 0;
  Lines lines;
  for (int line = 1; line <= source.lineCount(); ++line)
    if (llvm::StringRef code = codeOf(source, line);
        partners[line] == 0 && !code.empty() && repeats[code] <= mostRepeats) {
      lines.numbers.push_back(line);
      lines.texts.push_back(code);
    }
  return lines;
}

struct Matching {
  Matching(llvm::StringRef beforeText, llvm::StringRef afterText)
      : before(analysis::validUtf8(beforeText)), after(analysis::validUtf8(afterText)), forward(before.lineCount() + 1),
        backward(after.lineCount() + 1) {
    matchEnds();
    Lines old = unmatched(before, forward, mostRepeatsCompared);
    Lines present = unmatched(after, backward, mostRepeatsCompared);
    for (auto [from, to] : analysis::commonLines(old.texts, present.texts))
      join(old.numbers[from], present.numbers[to]);
    matchReordered();
  }

  void join(int from, int to) {
    forward[from] = to;
    backward[to] = from;
  }

  void matchEnds() {
    int first = 1;
    for (; first <= std::min(before.lineCount(), after.lineCount()) && codeOf(before, first) == codeOf(after, first);
         ++first)
      join(first, first);
    for (int from = before.lineCount(), to = after.lineCount();
         std::min(from, to) >= first && codeOf(before, from) == codeOf(after, to); --from, --to)
      join(from, to);
  }

  /// A line that left one place and turned up in another is the same line, if there is no other like it.
  void matchReordered() {
    Lines old = unmatched(before, forward, 1);
    Lines present = unmatched(after, backward, 1);
    llvm::StringMap<int> places;
    for (auto [text, number] : llvm::zip(present.texts, present.numbers))
      places[text] = number;
    for (auto [text, number] : llvm::zip(old.texts, old.numbers))
      if (int place = places.lookup(text))
        join(number, place);
  }

  SourceText before, after;
  std::vector<int> forward, backward; ///< By line; zero where it has no partner.
};

/// How many more brackets a line opens than it closes.
int bracketsOpenedBy(llvm::StringRef code) {
  int depth = 0;
  char quote = 0;
  for (size_t at = 0; at < code.size() && (quote != 0 || code[at] != '#'); ++at) {
    if (quote != 0 && code[at] == '\\')
      ++at;
    else if (quote != 0)
      quote = code[at] == quote ? char{0} : quote;
    else if (code[at] == '"' || code[at] == '\'')
      quote = code[at];
    else
      depth += llvm::StringRef("([{").contains(code[at]) - llvm::StringRef(")]}").contains(code[at]);
  }
  return depth;
}

/// For each line before, counted from 1, its number after; or zero if it, or the rest of a statement that it starts,
/// was edited. Line ends, and blanks before them, do not count.
std::vector<int> followStatements(const Matching &matching) {
  const SourceText &before = matching.before;
  std::vector<int> opened(before.lineCount() + 1);
  for (int line = 1; line <= before.lineCount(); ++line)
    opened[line] = bracketsOpenedBy(before.line(line));
  std::vector<int> lines = matching.forward;
  for (int first = 1; first <= before.lineCount(); ++first) {
    int depth = opened[first];
    int end = std::min(first + longestStatement, before.lineCount());
    for (int line = first; lines[first] != 0 && line < end && (depth > 0 || codeOf(before, line).ends_with("\\"));) {
      depth += opened[++line];
      if (codeOf(before, line) != codeOf(matching.after, lines[first] + line - first))
        lines[first] = 0;
    }
  }
  return lines;
}

bool isSameFile(const Matching &matching) {
  int written = 0;
  int kept = 0;
  for (int line = 1; line <= matching.before.lineCount(); ++line)
    if (!codeOf(matching.before, line).empty()) {
      ++written;
      kept += matching.forward[line] != 0;
    }
  return kept > 0 && 3 * kept >= written;
}

/// Where a line is now, or else the nearest line in the direction of `step` that is still there.
int nearestKept(const Matching &matching, int line, int step) {
  for (; line >= 1 && line <= matching.before.lineCount(); line += step)
    if (matching.forward[line] != 0)
      return matching.forward[line];
  return 0;
}

/// Where a line is now. For one that was edited, the first (`outward` -1) or last (1) of the lines in its place.
int followEdge(const Matching &matching, int line, int outward) {
  if (line == 0 || matching.forward[line] != 0)
    return matching.forward[line];
  int moved = nearestKept(matching, line, -outward);
  if (moved == 0)
    return outward < 0 ? 1 : matching.after.lineCount();
  for (int next = moved + outward; next >= 1 && next <= matching.after.lineCount() && matching.backward[next] == 0;
       next += outward)
    moved = codeOf(matching.after, next).empty() ? moved : next;
  return moved;
}

} // namespace

bool resembles(llvm::StringRef before, llvm::StringRef after) {
  return before == after || isSameFile(Matching(before, after));
}

std::optional<std::string> readSource(const std::string &path) { return language::readFromDisk(path); }

Profile followEdits(Profile profile,
                    llvm::function_ref<std::optional<std::string>(const std::string &path)> presentText) {
  std::map<std::string, std::vector<int>> moves;
  SourceLine definition = profile.definition;
  for (SourceFile &source : profile.sources) {
    std::optional<std::string> text = presentText(source.path);
    if (text == source.text)
      continue;
    Matching matching(source.text, text.value_or(""));
    source.isMissing = !isSameFile(matching);
    if (source.isMissing)
      continue;
    const std::vector<int> &lines = moves[source.path] = followStatements(matching);
    for (int line = 1; line <= matching.after.lineCount(); ++line)
      if (int from = matching.backward[line]; !codeOf(matching.after, line).empty() && (from == 0 || lines[from] == 0))
        source.editedLines.push_back(line);
    source.isChanged = !source.editedLines.empty();
    for (int line = 1, last = 0; line <= matching.before.lineCount(); ++line)
      if (!codeOf(matching.before, line).empty())
        source.isChanged |= lines[line] <= std::exchange(last, lines[line]);
    source.text = std::move(*text);
    if (source.path == definition.path) {
      // An edited `def`, or an edited line at either end, is still part of the kernel.
      definition.line = followEdge(matching, definition.line, -1);
      profile.firstLine = followEdge(matching, profile.firstLine, -1);
      profile.lastLine = followEdge(matching, profile.lastLine, 1);
    }
  }
  forEachLine(profile, [&](SourceLine &line) {
    if (auto lines = moves.find(line.path); lines != moves.end())
      line.line = line.line >= 1 && line.line < std::ssize(lines->second) ? lines->second[line.line] : 0;
  });
  profile.definition = definition;
  return profile;
}

} // namespace tw::profiler

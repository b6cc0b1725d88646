#include "profiler/tuning/Apply.h"

#include "analysis/Diff.h"
#include "analysis/fixes/Apply.h"
#include "profiler/tuning/Lookups.h"
#include "support/Files.h"
#include "syntax/Directive.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::profiler::tuning {
namespace {

namespace fs = llvm::sys::fs;
using language::KernelValue;
using language::ValueSource;
using llvm::StringRef;
using syntax::Kind;
using syntax::Node;

class Editor {
public:
  /// With `followsNames`, an argument that is a name is changed where the name is assigned.
  Editor(const Space &space, const Candidate &candidate, bool followsNames)
      : space_(space), candidate_(candidate), followsNames_(followsNames) {}

  llvm::Expected<std::vector<Edit>> run() {
    for (const auto &[name, text] : space_.valuesOf(candidate_)) {
      auto value = llvm::find_if(space_.current.values, [&](const KernelValue &each) { return each.name == name; });
      bool isListed = llvm::is_contained(llvm::make_first_range(space_.configInForce), name);
      if (StringRef(name).starts_with(schedulePrefix))
        continue;
      if (space_.constants.contains(name)) {
        add(syntax::replace(*space_.constants.at(name), spell(text)), space_.constants.at(name)->source() == text);
      } else if (value == space_.current.values.end() && (isListed || candidate_.config)) {
        needsPin_ |= !llvm::is_contained(space_.configInForce, std::pair(name, text)) && isListInForce();
      } else if (value == space_.current.values.end()) {
        return llvm::createStringError("the file gives `" + name + "` no value to change");
      } else if (value->text != text && !change(*value, text)) {
        return llvm::createStringError("`" + name + "` has no place in the file that can be changed");
      }
    }
    if (needsPin_ && !pin())
      return llvm::createStringError("the autotune list has no place in the file that can be changed");
    return std::move(edits_);
  }

private:
  void add(Edit edit, bool isIdle = false) {
    if (!isIdle && !llvm::is_contained(edits_, edit))
      edits_.push_back(std::move(edit));
  }

  bool isListInForce() const {
    return llvm::any_of(space_.current.values, [](const auto &value) { return value.source == ValueSource::Autotune; });
  }

  /// A bare dtype means something only to `-D`.
  std::string spell(StringRef text) const {
    const syntax::Tree *tree = space_.files->treeOf(space_.current.range.file);
    return tree && parseDType(text) ? syntax::languageAliasOf(*tree) + "." + text.str() : text.str();
  }

  bool change(const KernelValue &value, const std::string &text) {
    switch (value.source) {
    case ValueSource::Autotune:
      return needsPin_ = true;
    case ValueSource::Default:
      if (const Node *node = space_.files->nodeAt(value.range))
        return changeExpression(*node, text);
      return false;
    case ValueSource::Case:
      add({value.range, asToml(text)});
      return value.range.isKnown();
    case ValueSource::Directive:
      return changeDirective(value, text);
    case ValueSource::CallSite:
      return changeCall(value, text);
    default:
      return false;
    }
  }

  static std::string asToml(StringRef text) {
    if (text == "True" || text == "False")
      return text.lower();
    double number = 0;
    return llvm::to_float(text, number) ? text.str() : llvm::formatv("{0}", encode(text.str())).str();
  }

  bool changeExpression(const Node &node, StringRef text) {
    const Node *assigned = followsNames_ && node.is(Kind::Name) ? findAssignment(node.text, node) : nullptr;
    bool isLiteral = assigned && assigned->children.empty() && !assigned->is(Kind::Name);
    add(syntax::replace(isLiteral ? *assigned : node, spell(text)));
    return true;
  }

  bool changeDirective(const KernelValue &value, StringRef text) {
    const syntax::Tree *tree = space_.files->treeOf(value.range.file);
    std::vector<Diagnostic> ignored;
    if (!tree)
      return false;
    for (const syntax::Directive &directive : syntax::readDirectives(*tree, ignored)) {
      const Node *old = directive.range == value.range ? directive.find(value.name) : nullptr;
      if (!old)
        continue;
      // The directive's own tree holds what follows the marker, as the arguments of a call.
      constexpr StringRef marker = "<typecheck>";
      size_t comment = analysis::SourceText(tree->text().str()).offsetOf(directive.range.begin);
      size_t shift = tree->text().find(marker, comment) + marker.size() - (directive.tree->text().find('(') + 1);
      add({tree->range(old->begin + shift, old->end + shift), text.str()});
      return true;
    }
    return false;
  }

  size_t positionOf(const Node &call, StringRef name) const {
    const Node *node = space_.files->nodeAt(space_.current.range);
    for (; node; node = syntax::parentOf(*node))
      if (node->is(Kind::Def))
        for (auto [index, parameter] : llvm::enumerate((*node)[2].children))
          if (parameter->text == name)
            return index;
    return call.children.size();
  }

  /// The value of a key in `{"key": ...}` or `dict(key=...)`, or in the one that a name holds.
  static const Node *findEntry(const Node &given, StringRef key) {
    const Node *dict = given.is(Kind::Name) ? findAssignment(given.text, given) : &given;
    if (dict && dict->is(Kind::Call) && (*dict)[0].text == "dict")
      return syntax::argumentOf(*dict, SIZE_MAX, key);
    for (const Node *pair : dict && dict->is(Kind::Dict) ? dict->children : llvm::ArrayRef<const Node *>())
      if (pair->is(Kind::Pair) && (*pair)[0].is(Kind::String) && (*pair)[0].text == key)
        return &(*pair)[1];
    return nullptr;
  }

  bool changeCall(const KernelValue &value, StringRef text) {
    const Node *call = space_.files->nodeAt(value.range);
    if (!call || !call->is(Kind::Call))
      return false;
    const Node *argument = syntax::argumentOf(*call, positionOf(*call, value.name), value.name);
    for (const Node *each : call->children)
      if (!argument && each->is(Kind::DoubleStarred))
        argument = findEntry((*each)[0], value.name);
    return argument && changeExpression(*argument, text);
  }

  /// `[{...}] or LIST` is a list of one config to every compiler, and keeps the whole list for the next run.
  bool pin() {
    const Node *list = findListNode(space_);
    if (!list)
      return false;
    std::vector<std::string> entries;
    for (const auto &[name, text] : candidate_.config ? space_.list.configs[*candidate_.config] : space_.configInForce)
      entries.push_back("\"" + name +
                        "\": " + spell(candidate_.typed.contains(name) ? candidate_.typed.at(name) : text));
    std::string pinned = "[{" + llvm::join(entries, ", ") + "}]";
    if (const Node *earlier = findPin(*list)) {
      add(syntax::replace(*earlier, pinned));
      return true;
    }
    bool needsBrackets = list->is(Kind::Lambda) || list->is(Kind::Conditional) || list->is(Kind::Or);
    add(syntax::replace(*list,
                        pinned + (needsBrackets ? " or (" : " or ") + list->source() + (needsBrackets ? ")" : "")));
    return true;
  }

  const Space &space_;
  const Candidate &candidate_;
  bool followsNames_;
  bool needsPin_ = false;
  std::vector<Edit> edits_;
};

bool gives(const Space &space, const analysis::Overlay &overlay, StringRef program) {
  Subject edited = space.subject;
  edited.request = analysis::withOverlay(edited.request, overlay);
  std::optional<analysis::KernelBuild> kernel = llvm::expectedToOptional(traceKernel(space, edited));
  return kernel && kernel->tileProgram && kernel->tileProgram.print() == program;
}

StringRef textAt(const analysis::SourceText &source, const SourceRange &range) {
  return StringRef(source.text()).slice(source.offsetOf(range.begin), source.offsetOf(range.end));
}

void describe(const Space &space, llvm::ArrayRef<Edit> edits, const analysis::Overlay &overlay, Row &row) {
  const language::Request &request = space.subject.request;
  for (const auto &[path, after] : overlay) {
    analysis::SourceText before(path == request.path ? request.text : request.readFile(path).value_or(""));
    if (std::string hunks = analysis::unifiedDiff(before.text(), after); !hunks.empty())
      row.diff += "--- " + path + "\n+++ " + path + "\n" + hunks;
    llvm::SmallString<128> absolute(path);
    std::ignore = fs::make_absolute(absolute);
    for (const auto &[range, text] : edits)
      if (range.file == path)
        row.edits.push_back({absolute.str().str(), range.begin.line, range.begin.column, range.end.line,
                             range.end.column, text, textAt(before, range).str()});
  }
}

} // namespace

void proposeEdits(const Space &space, const Candidate &candidate, StringRef program, Row &row) {
  std::string problem;
  for (bool followsNames : {true, false}) {
    llvm::Expected<std::vector<Edit>> edits = Editor(space, candidate, followsNames).run();
    if (!edits) {
      problem = llvm::toString(edits.takeError());
      break;
    }
    bool clashes = llvm::any_of(*edits, [&](const Edit &edit) {
      return llvm::any_of(*edits, [&](const Edit &other) { return &edit != &other && analysis::overlap(edit, other); });
    });
    std::optional<analysis::Overlay> overlay = analysis::applyEdits(space.subject.request, *edits);
    if (!clashes && overlay && gives(space, *overlay, program)) {
      describe(space, *edits, *overlay, row);
      problem.clear();
      break;
    }
    problem = "changing the values where they are written would not give this kernel";
  }
  std::string flags;
  for (const auto &[name, text] : candidate.typed)
    if (StringRef choice = name; choice.consume_front(schedulePrefix))
      flags += (" --schedule " + choice + "=" + text).str();
  if (!problem.empty())
    row.applyNote = "Set these values by hand: " + problem + ".";
  if (!flags.empty())
    row.applyNote += (problem.empty() ? "" : " ") + ("A schedule has no place in the source: build with" + flags + ".");
}

llvm::Error applyEdits(llvm::ArrayRef<SourceEdit> edits) {
  std::map<std::string, std::vector<const SourceEdit *>> byFile;
  for (const SourceEdit &edit : edits)
    byFile[edit.path].push_back(&edit);
  std::map<std::string, std::string> texts;
  for (const auto &[path, own] : byFile) {
    llvm::SmallString<128> real;
    std::optional<std::string> text = language::readFromDisk(path);
    if (!text || fs::real_path(path, real) || !fs::can_write(real))
      return llvm::createStringError("cannot apply the values: '" + path + "' is not writable");
    analysis::SourceText source(std::move(*text));
    std::vector<Edit> plain;
    for (const SourceEdit *edit : own) {
      plain.push_back({{path, {edit->line, edit->column}, {edit->endLine, edit->endColumn}}, edit->text});
      if (textAt(source, plain.back().range) != edit->old)
        return llvm::createStringError("cannot apply the values: '" + path +
                                       "' has changed since tuning began; the same command resumes");
    }
    texts[real.str().str()] = analysis::applyEdits(source, std::move(plain));
  }
  for (const auto &[path, text] : texts)
    if (llvm::Error error = writeFile(path, [&](llvm::raw_ostream &out) { out << text; }))
      return error;
  return llvm::Error::success();
}

} // namespace tw::profiler::tuning

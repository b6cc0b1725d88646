// Checks a kernel that lacks values by tracing it with made-up ones.
//
// Invariant: a finding is kept only if two traces, which differ in every made-up size and dtype, give it in the same
// words, or if it is about a number of axes. A name whose kind the source does not show gets no value.
#include "language/Directives.h"
#include "language/checks/SourceChecks.h"
#include "syntax/Edits.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::language {
namespace {

using syntax::Kind;

enum class Use : uint8_t { Other, Flag, Size, TileSize };

struct Guess {
  std::string name;
  std::array<std::string, 2> values; ///< The first is plausible.
  bool isFlag = false;
};

Use useOf(const syntax::Variables &variables, const Node &read) {
  const Node *parent = variables.parentOf(read);
  if (llvm::is_contained({Kind::If, Kind::Conditional, Kind::Not, Kind::And}, parent->kind) && &(*parent)[0] == &read)
    return Use::Flag;
  if (parent->is(Kind::Keyword))
    return parent->text.starts_with("transpose_") || parent->text == "enable"          ? Use::Flag
           : llvm::is_contained({"threads", "num_stages", "panel_size"}, parent->text) ? Use::Size
                                                                                       : Use::Other;
  bool isTerm = false;
  for (; parent->is(Kind::Binary) && parent->op <= syntax::Op::Mul; parent = variables.parentOf(*parent))
    isTerm = true;
  if (parent->is(Kind::Tuple) || parent->is(Kind::List)) {
    const Node &outer = *variables.parentOf(*parent);
    StringRef callee = outer.is(Kind::Call) ? syntax::lastNameOf(outer) : "";
    bool isShape = isTerm || outer.is(Kind::Subscript) || isTensorAnnotation(outer) || callee == "empty" ||
                   (outer.is(Kind::Assign) && outer[1].text.contains("shape"));
    return callee.starts_with("alloc_") ? Use::TileSize : isShape ? Use::Size : Use::Other;
  }
  bool isCounted = parent->is(Kind::Call) && llvm::is_contained({"ceildiv", "cdiv", "Kernel", "Parallel", "Pipelined",
                                                                 "serial", "unroll", "vectorized", "grid", "range"},
                                                                syntax::lastNameOf(*parent));
  bool isDivided = parent->is(Kind::Binary) && (parent->op == syntax::Op::FloorDiv || parent->op == syntax::Op::Mod);
  return isCounted || isDivided || parent->is(Kind::Slice) ? Use::Size : Use::Other;
}

int plausibleSize(StringRef name, bool isTileSize) {
  static constexpr std::pair<StringRef, int> byWord[] = {
      {"thread", 128}, {"stage", 2}, {"block", 64}, {"tile", 64}, {"blk", 64},  {"chunk", 64}, {"dim", 64},
      {"batch", 2},    {"group", 2}, {"split", 2},  {"head", 8},  {"panel", 8}, {"warp", 4},
  };
  for (auto [word, size] : byWord)
    if (name.contains_insensitive(word))
      return size;
  return isTileSize ? 64 : name == "B" ? 2 : 1024;
}

std::optional<Guess> guess(const SourceUnit &unit, const KernelDefinition &definition, const std::string &name) {
  Use use = llvm::is_contained(constNamesOf(unit.definition), name) ? Use::Size : Use::Other;
  StringRef type;
  for (const Node *scope : definition.chain) {
    const syntax::Variable *variable = unit.variables.find(*scope, name);
    if (!variable)
      continue;
    if (const Node &first = *variable->bindings[0]; first.is(Kind::Parameter) && first.children[0])
      type = syntax::lastNameOf(first[0]);
    for (const Node *read : variable->reads)
      use = std::max(use, useOf(unit.variables, *read));
  }
  std::string alias = syntax::languageAliasOf(*unit.definition.tree);
  std::string prefix = StringRef(alias).contains('.') ? "" : alias + ".";
  if (type == "dtype" || StringRef(name).contains_insensitive("dtype"))
    return StringRef(name).contains_insensitive("acc") ? Guess{name, {prefix + "float32", prefix + "int32"}}
                                                       : Guess{name, {prefix + "float16", prefix + "int8"}};
  if (type == "bool" || (type.empty() && use == Use::Flag))
    return Guess{name, {"True", "False"}, true};
  if (type == "float" || (use == Use::Other && (name.ends_with("scale") || name.starts_with("eps"))))
    return Guess{name, {"0.5", "2"}};
  int size = plausibleSize(name, use == Use::TileSize);
  if (type == "int" || use >= Use::Size)
    return Guess{name, {std::to_string(size), std::to_string(2 * size)}};
  return std::nullopt;
}

std::string spell(ArrayRef<Guess> guesses, size_t sizes, size_t flags) {
  return llvm::join(
      llvm::map_range(guesses,
                      [&](const Guess &each) { return each.name + "=" + each.values[each.isFlag ? flags : sizes]; }),
      ", ");
}

/// What a directive gives, each value followed by a comma.
Kernel trace(Session &session, const KernelDefinition &definition, const Kernel &kernel, const std::string &values) {
  std::vector<Diagnostic> ignored;
  std::unique_ptr<syntax::Tree> comment = syntax::parse({}, "# <typecheck> " + values);
  syntax::Directive directive = std::move(syntax::readDirectives(*comment, ignored).front());
  GivenValues given(session, &directive, chooseCase(session.configuration, definition));
  Kernel trial{.name = kernel.name, .range = kernel.range, .extent = kernel.extent, .gpu = kernel.gpu};
  specialize(session, definition, given, trial);
  session.expressions.push_back(std::move(directive.tree));
  return trial;
}

bool isAboutRank(const Diagnostic &finding) {
  return finding.code == Code::ShapeMismatch &&
         llvm::any_of(std::array{", so it takes ", " more axes ", " has no axis ", " for each axis"},
                      [&](StringRef words) { return StringRef(finding.message).contains(words); });
}

/// A name may be bound for some values only, an `assert` may turn away all but a few, and a quotient of two made-up
/// sizes may be the same wrong number twice.
bool restsOnValues(const Diagnostic &finding) {
  StringRef message = finding.message;
  if (finding.code == Code::BadValue)
    return !message.contains(", not a ") && !message.contains(", not the str");
  return llvm::is_contained({Code::UndefinedName, Code::NeedsValues, Code::Unsupported, Code::LaunchLimit},
                            finding.code);
}

/// The findings of the first trace that the second has too.
std::vector<Diagnostic> shared(const Kernel &first, const Kernel &second) {
  std::vector<Diagnostic> findings = first.diagnostics;
  std::erase_if(findings, [&](const Diagnostic &finding) {
    return restsOnValues(finding) || llvm::none_of(second.diagnostics, [&](const Diagnostic &other) {
             return other.code == finding.code && other.range == finding.range &&
                    (other.message == finding.message || (isAboutRank(finding) && isAboutRank(other)));
           });
  });
  return findings;
}

/// Takes the place of a weaker finding about the same thing.
void adopt(Kernel &kernel, const Diagnostic &finding) {
  auto earlier = llvm::find_if(kernel.diagnostics, [&](const Diagnostic &other) {
    return other.code == finding.code && other.range == finding.range;
  });
  if (earlier == kernel.diagnostics.end())
    kernel.diagnostics.push_back(finding);
  else if (finding.severity < earlier->severity)
    *earlier = finding;
  if (finding.severity == Severity::Error)
    kernel.status = KernelStatus::Failed;
}

} // namespace

void tryMadeUpValues(const SourceUnit &unit, Session &session, const KernelDefinition &definition,
                     const syntax::Directive *directive, ArrayRef<std::string> missing, Kernel &kernel) {
  std::vector<Guess> guesses;
  for (const std::string &name : missing)
    if (std::optional<Guess> found = guess(unit, definition, name))
      guesses.push_back(*found);
  if (guesses.empty() || session.python.isRunningLow())
    return;
  auto flags = llvm::filter_to_vector<2>(guesses, [](const Guess &each) { return each.isFlag; });
  auto run = [&](size_t sizes, size_t setting) {
    return trace(session, definition, kernel, spellValues(directive) + spell(guesses, sizes, setting));
  };
  // By the setting of the flags: all true, then all false.
  std::vector<std::vector<Diagnostic>> found;
  for (size_t setting = 0; setting < (flags.empty() ? 1 : 2); ++setting) {
    Kernel plausible = run(0, setting);
    for (Diagnostic &notice : kernel.diagnostics)
      if (notice.code == Code::NeedsValues && notice.fixes.empty() && plausible.status == KernelStatus::Traced)
        notice.fixes.push_back({"check it with " + spell(guesses, 0, setting),
                                {extendDirective(definition.definition(), spell(guesses, 0, setting))}});
    bool isClean =
        llvm::all_of(plausible.diagnostics, [](const Diagnostic &each) { return each.code == Code::NeedsValues; });
    found.push_back(isClean ? std::vector<Diagnostic>() : shared(plausible, run(1, setting)));
  }
  for (auto [setting, findings] : llvm::enumerate(found)) {
    for (Diagnostic finding : findings) {
      if (isAboutRank(finding))
        finding.message += "\nthe sizes are made up, and the number of axes does not depend on them";
      bool isEverywhere = llvm::any_of(found[found.size() - 1 - setting], [&](const Diagnostic &other) {
        return other.code == finding.code && other.range == finding.range;
      });
      if (!isEverywhere && finding.severity == Severity::Error) {
        finding.severity = Severity::Warning;
        finding.message += "\nNot proven: that the kernel is built with " + spell(flags, 0, setting);
      }
      if (finding.code == Code::ShapeMismatch && !isAboutRank(finding) && finding.severity == Severity::Error) {
        finding.severity = Severity::Warning;
        finding.message += "\nNot proven: that no values fit; two sets of made-up ones do not";
      }
      adopt(kernel, finding);
    }
  }
}

} // namespace tw::language

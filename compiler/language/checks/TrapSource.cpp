// The traps that a kernel's source shows whatever its values are, for a kernel that has none and so is not traced.
//
// Invariant: a name is taken for a Python number only if nothing but literals and updates ever bind it.
#include "language/checks/TrapRules.h"

#include "llvm/ADT/StringSet.h"

namespace tw::language::traps {
namespace {

using syntax::Kind;

bool isLiteral(const Node &node) {
  return llvm::is_contained({Kind::Integer, Kind::Float, Kind::True, Kind::False}, node.kind) ||
         (node.is(Kind::Unary) && isLiteral(node[0]));
}

bool assignsLiteral(const Node &node, StringRef name) {
  return node.is(Kind::Assign) && node.children.size() == 2 && node[1].is(Kind::Name) && node[1].text == name &&
         isLiteral(node[0]);
}

bool mentions(const Node &node, llvm::function_ref<bool(const Node &name)> accepts) {
  bool isFound = false;
  syntax::walk(node, [&](const Node &other) {
    isFound = isFound || (other.is(Kind::Name) && accepts(other));
    return !isFound;
  });
  return isFound;
}

/// Goes through one `with T.Kernel(...)`.
class LaunchReader {
public:
  LaunchReader(const Node &launch, StringRef alias, std::vector<Diagnostic> &findings)
      : launch_(launch), alias_(alias), findings_(findings) {
    if (launch.children[1])
      addDeviceNames(launch[1]);
  }

  void read(const Node &node) {
    size_t depth = controls_.size();
    if (node.is(Kind::For) && isDeviceLoop(node[1])) {
      addDeviceNames(node[0]);
      controls_.push_back(&node);
    } else if (node.is(Kind::If) && isDeviceTest(node[0])) {
      controls_.push_back(&node);
    } else if (node.is(Kind::Assign) && calleeOf(node[0]).starts_with("get_thread_binding")) {
      addDeviceNames(node[1]);
    } else if (node.is(Kind::Assign) || node.is(Kind::AugAssign)) {
      checkAssignment(node);
    } else if (node.is(Kind::Call)) {
      checkCallSource(node);
    }
    for (const Node *child : node.is(Kind::Def) || node.is(Kind::Lambda) ? ArrayRef<const Node *>() : node.children)
      if (child)
        read(*child);
    controls_.truncate(depth);
  }

private:
  /// `name` for a call of `T.name`; else empty.
  StringRef calleeOf(const Node &node) const {
    return node.is(Kind::Call) && node[0].is(Kind::Attribute) && node[0][0].source() == alias_ ? node[0].text : "";
  }

  bool isDeviceLoop(const Node &subject) const {
    return (subject.is(Kind::Call) && subject[0].source() == "range") ||
           llvm::is_contained({"serial", "Serial", "unroll", "Unroll", "Pipelined", "Parallel", "grid", "Persistent"},
                              calleeOf(subject));
  }

  /// With `and` or `or`, a Python value may decide it first.
  bool isDeviceTest(const Node &test) const {
    return test.is(Kind::Compare) && syntax::isComparison(test[1].op) &&
           mentions(test, [&](const Node &name) { return deviceNames_.contains(name.text); });
  }

  void addDeviceNames(const Node &target) {
    syntax::walk(target, [&](const Node &node) {
      if (node.is(Kind::Name))
        deviceNames_.insert(node.text);
      return !node.is(Kind::Subscript);
    });
  }

  void add(Code code, const Node &node, const llvm::Twine &message) {
    SourceRange range = node.range();
    if (llvm::none_of(findings_, [&](const Diagnostic &other) { return other.code == code && other.range == range; }))
      findings_.emplace_back(code, Origin{range, {}}, message.str());
  }

  /// The last assignment before `statement`, if the launch only ever gives the name literals and updates.
  const Node *earlierLiteral(StringRef name, const Node &statement) const {
    const Node *earlier = nullptr;
    bool isNumber = true;
    syntax::walk(launch_[2], [&](const Node &node) {
      if (assignsLiteral(node, name))
        earlier = node.end <= statement.begin ? &node : earlier;
      else if (llvm::is_contained({Kind::Assign, Kind::AnnAssign, Kind::Walrus}, node.kind))
        syntax::forEachBoundName(node, [&](StringRef bound) { isNumber = isNumber && bound != name; });
      return isNumber;
    });
    return isNumber && !deviceNames_.contains(name) ? earlier : nullptr;
  }

  void checkAssignment(const Node &statement) {
    bool isUpdate = statement.is(Kind::AugAssign);
    const Node &target = statement[isUpdate ? 0 : 1];
    const Node &value = statement[isUpdate ? 1 : 0];
    const Node *earlier =
        target.is(Kind::Name) && !controls_.empty() ? earlierLiteral(target.text, statement) : nullptr;
    for (const Node *control : earlier ? ArrayRef(controls_) : ArrayRef<const Node *>()) {
      if (control->is(Kind::For) && isUpdate && !control->contains(*earlier))
        return add(isLiteral(value) ? Code::HostAssignment : Code::LostUpdate, target,
                   ticked(target) +
                       " gets a new value here, which the next iteration does not see\nIn every iteration " +
                       ticked(target) + " starts as " + syntax::quote((*earlier)[0]) + ".");
      if (control->is(Kind::If) && !isUpdate && value.source() != (*earlier)[0].source() &&
          isNextRead(target, *control))
        return add(Code::HostAssignment, target,
                   ticked(target) + " becomes " + syntax::quote(value) + " whether or not " + ticked((*control)[0]) +
                       " holds");
    }
  }

  /// Whether the next assignment or use of a name that is not in its own block is a use after `control`.
  bool isNextRead(const Node &target, const Node &control) const {
    const Node *next = nullptr;
    const Node &block = *syntax::parentOf(*syntax::statementOf(target));
    mentions(launch_, [&](const Node &name) {
      next = name.text == target.text && name.begin >= block.end ? &name : nullptr;
      return next != nullptr;
    });
    return next && !control.contains(*next) && !assignsLiteral(*syntax::statementOf(*next), target.text);
  }

  void checkCallSource(const Node &call) {
    if (calleeOf(call) == "Parallel" && call.children.size() > 2 && call[1].source() == "0" &&
        !call[2].is(Kind::Keyword))
      add(Code::ParallelExtents, call, emptyParallelMessage);
    const Node *function = call[0].is(Kind::Name) ? soleDefinitionOf(call[0].text) : nullptr;
    if (!function || !(*function)[1].children.empty())
      return;
    const Node *dropped = nullptr;
    syntax::walk((*function)[3], [&](const Node &node) {
      if (!dropped && node.is(Kind::Expression) && onlyBuildsExpression(calleeOf(node[0])))
        dropped = &node[0];
      return !dropped && !node.is(Kind::Def);
    });
    if (dropped)
      add(Code::DroppedOperation, *dropped, droppedMessage(calleeOf(*dropped), function->text));
  }

  /// The file's one `def` of a name that nothing else binds, or null.
  const Node *soleDefinitionOf(StringRef name) const {
    const Node *found = nullptr;
    int count = 0;
    syntax::walk(*launch_.tree->root, [&](const Node &node) {
      found = node.is(Kind::Def) && node.text == name ? &node : found;
      count += (node.is(Kind::Def) || node.is(Kind::Parameter)) && node.text == name ? 1 : 0;
      if (node.is(Kind::Assign))
        syntax::forEachBoundName(node, [&](StringRef bound) { count += bound == name ? 1 : 0; });
      return node.kind >= Kind::Parameters && !node.is(Kind::Assign);
    });
    return count == 1 ? found : nullptr;
  }

  const Node &launch_;
  StringRef alias_;
  std::vector<Diagnostic> &findings_;
  llvm::StringSet<> deviceNames_;
  llvm::SmallVector<const Node *> controls_; ///< The run-time loops and branches that are open.
};

} // namespace

void checkWithoutValues(const Node &definition, std::vector<Diagnostic> &findings) {
  std::string alias = syntax::languageAliasOf(*definition.tree);
  syntax::walk(definition, [&](const Node &node) {
    bool isLaunch = node.is(Kind::With) && node[0].is(Kind::Call) && node[0][0].source() == alias + ".Kernel";
    if (isLaunch)
      LaunchReader(node, alias, findings).read(node[2]);
    return !isLaunch;
  });
}

} // namespace tw::language::traps

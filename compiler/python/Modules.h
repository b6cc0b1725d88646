// Python files as modules. A top-level statement runs only when a name that it may affect is looked up.
//
// Invariant: each statement runs at most once, and sees each name as the statements before it left it.
#pragma once

#include "python/Value.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace tw::python {

class SourceModule final : public Object {
public:
  /// The body of `if __name__ == "__main__":` counts as top-level statements of the main module, and is dropped from
  /// any other. A folder with no `__init__.py` is a package with an empty tree.
  SourceModule(std::shared_ptr<const syntax::Tree> tree, bool isMain);
  std::string typeName() const override { return "module"; }
  bool isComplete() const override { return true; }
  std::optional<Value> attribute(Interpreter &python, StringRef name) override;
  bool setAttribute(Interpreter &python, StringRef name, Value value) override;

  /// The value at the horizon, star imports included.
  std::optional<Value> find(Interpreter &python, StringRef name);
  /// For a name that `find` and the builtins lack: a later definition, or a star import that we cannot see into.
  std::optional<Value> findLate(Interpreter &python, StringRef name);
  void assign(StringRef name, Value value);
  void addStarImport(Value module) { starModules_.push_back(module); }

  size_t statementCount() const { return statements_.size(); }
  const Node &statement(size_t index) const { return *statements_[index].node; }
  /// Runs a statement unless it has run.
  void run(Interpreter &python, size_t index, std::optional<int64_t> fuel = std::nullopt);
  /// The index of the top-level statement that holds `node`.
  size_t indexOf(const Node &node) const;

  const syntax::Tree &tree() const { return *tree_; }
  const bool isMain;
  /// Names read as they are just before the statement of this index ends. At rest it is where the main block starts.
  size_t horizon = 0;

private:
  struct Statement {
    const Node *node;
    bool hasStarted = false;
  };

  void indexNames();
  void runBefore(Interpreter &python, ArrayRef<size_t> indices);
  std::optional<Value> findBehindStars(Interpreter &python, StringRef name);
  std::optional<Value> latest(StringRef name) const;

  std::shared_ptr<const syntax::Tree> tree_;
  std::vector<Statement> statements_;
  llvm::StringMap<llvm::SmallVector<size_t, 2>> binders_, mentions_;
  /// The names whose objects a function may change; true if it may also rebind the name.
  llvm::StringMap<bool> changedByFunctions_;
  std::vector<size_t> starImports_, everyIndex_;
  Values starModules_;
  llvm::StringMap<std::map<size_t, Value>> versions_; ///< By the index of the statement that assigned.
  bool isSearchingStars_ = false;
};

} // namespace tw::python

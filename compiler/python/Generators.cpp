#include "python/Generators.h"

#include "python/Interpreter.h"

namespace tw::python {
namespace {

using syntax::Kind;

/// The functions that take every item, and add no statement between two.
constexpr StringRef drainers[] = {"list", "tuple", "set", "dict", "sorted", "extend", "sum", "prod", "min", "max"};

/// Whether all the items are taken where the generator is made.
bool isDrainedAtOnce(const Node &maker) {
  const Node *user = nullptr;
  syntax::walk(*maker.tree->root, [&](const Node &node) {
    if (llvm::is_contained(node.children, &maker))
      user = &node;
    return !user && (node.contains(maker) || node.is(Kind::Block));
  });
  if (!user)
    return false;
  if (user->is(Kind::Assign))
    return (*user)[1].is(Kind::Tuple) || (*user)[1].is(Kind::List);
  if (user->is(Kind::Call))
    return llvm::is_contained(drainers, syntax::lastNameOf(*user));
  return user->is(Kind::Starred) || user->is(Kind::YieldFrom);
}

} // namespace

Value runAhead(Interpreter &python, llvm::function_ref<Value()> generate) {
  const Node *maker = python.site().node;
  auto *count = python.staging() ? python.taskState<StatementCounter>().count : nullptr;
  if (!count || (maker && isDrainedAtOnce(*maker)))
    return generate();
  size_t before = count(python);
  Value items = generate();
  if (items.isUnknown() || count(python) == before)
    return items;
  return python.unsupported("a generator that adds statements to the kernel is supported only where all its items are "
                            "taken at once, as by `list(...)`",
                            maker);
}

} // namespace tw::python

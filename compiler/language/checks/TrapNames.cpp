// Assignments that run-time control flow does not govern. A name is rebound once, while tracing, so no branch chooses
// between its values and no loop carries one round.
#include "language/checks/TrapRules.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <deque>

namespace tw::language::traps {
namespace {

using syntax::Kind;

/// A run-time branch, loop body or launch. Times count reads, bindings and blocks.
struct Block {
  const Lifetime *lifetime;
  const Block *parent;
  const Node *node; ///< The condition, or the subject of the `for` or `with`.
  size_t openedAt;
  bool isParallel;

  bool isLoop() const { return lifetime->construct == "loop"; }
  bool isBranch() const { return lifetime->construct == "`if`"; }
};

/// One value that a name has held.
struct Binding {
  python::Site site; ///< No node for a parameter.
  Value value;
  const Block *block = nullptr;
  size_t boundAt = 0;
  size_t readAt = 0;
  const Node *reader = nullptr;
  Binding *previous = nullptr;
  /// The loop in which `previous` was read before it was replaced, though it was bound outside.
  const Block *carrier = nullptr;
  bool endsInError = false;
};

class Names final : public python::Object {
public:
  std::string typeName() const override { return "names"; }

  const Block *innermost() const {
    const Block *block = blocks.empty() ? nullptr : &blocks.back();
    while (block && !block->lifetime->isOpen)
      block = block->parent;
    return block;
  }

  /// A name that has not been assigned is a parameter, which was bound when its function was first seen.
  Binding *find(python::Scope &scope, StringRef name) {
    size_t enteredAt = entries.try_emplace(&scope, ++clock).first->second;
    auto *held = scope.names.find(name);
    if (held == scope.names.end())
      return nullptr;
    Binding *&binding = current[{&scope, name}];
    if (!binding)
      binding = &bindings.emplace_back(Binding{.value = held->second, .boundAt = enteredAt});
    return binding;
  }

  size_t clock = 0;
  std::deque<Block> blocks;
  std::deque<Binding> bindings;
  llvm::DenseMap<python::Scope *, size_t> entries;
  llvm::DenseMap<std::pair<python::Scope *, StringRef>, Binding *> current;
  /// The assignments of which some result was read.
  llvm::DenseSet<const Node *> used;
};

bool areAlike(Value left, Value right) {
  if (left.as<Expr>() || right.as<Expr>())
    return left.isSame(right);
  if (left.as<Buffer>() && right.as<Buffer>())
    return left.as<Buffer>()->value == right.as<Buffer>()->value || left.as<Buffer>()->name == right.as<Buffer>()->name;
  if (left.isNumber() && right.isNumber())
    return left.asFloat() == right.asFloat();
  return python::repr(left) == python::repr(right);
}

bool isAssignment(const Binding &binding) {
  const Node *statement = binding.site.node ? syntax::statementOf(*binding.site.node) : nullptr;
  return statement && llvm::is_contained({Kind::Assign, Kind::AugAssign, Kind::AnnAssign}, statement->kind);
}

std::string describeHeld(Value value) {
  if (auto *buffer = value.as<Buffer>())
    return "`" + buffer->name + "`";
  return value.isNumber() || value.string() ? python::repr(value) : "this value";
}

std::optional<DType> dtypeToHold(Value value) {
  if (auto *expr = value.as<Expr>())
    return expr->dtype;
  if (!value.isNumber())
    return std::nullopt;
  return value.isBool() ? DType::Bool : value.isInt() ? DType::Int32 : DType::Float32;
}

/// No block stands for the whole function.
bool encloses(const Block *outer, const Block &inner) {
  return inner.parent == outer || (inner.parent && encloses(outer, *inner.parent));
}

/// Makes a variable of the name where it got its value before `control` began.
void proposeVariable(std::vector<Fix> &fixes, const Binding &binding, const Block &control) {
  const Binding *first = &binding;
  while (first && (first->boundAt > control.openedAt || !encloses(first->block, control)))
    first = first->previous;
  std::optional<DType> dtype = dtypeToHold(binding.value);
  if (dtype && !first && control.isBranch()) {
    const Node &name = *binding.site.node;
    fixes.push_back(
        {"keep " + ticked(name) + " in a `T.alloc_var`",
         {syntax::insertBefore(*syntax::statementOf(*control.node), name.text.str() + " = " + spell(name, "alloc_var") +
                                                                        "(" + spell(name, nameOf(*dtype)) + ")")}});
    return;
  }
  const Node *statement = first && first->site.node ? syntax::parentOf(*first->site.node) : nullptr;
  if (control.isParallel || !dtype || !statement || !dtypeToHold(first->value) ||
      !((statement->is(Kind::Assign) && statement->children.size() == 2) || statement->is(Kind::AnnAssign)))
    return;
  if (first->value.as<Expr>() || (first->value.isFloat() && !isFloat(*dtype)))
    dtype = promote(*dtype, *dtypeToHold(first->value)).value_or(*dtype);
  const Node &value = (*statement)[statement->is(Kind::Assign) ? 0 : 2];
  fixes.push_back({"keep `" + first->site.node->text.str() + "` in a `T.alloc_var`",
                   {syntax::replace(value, spell(value, "alloc_var") + "(" + spell(value, nameOf(*dtype)) +
                                               ", init=" + value.source() + ")")}});
}

void reportCarried(Interpreter &python, const Binding &binding) {
  // A swap is one mistake.
  if (binding.endsInError || !isAssignment(binding) ||
      !claim(python, Code::LostUpdate, *syntax::statementOf(*binding.site.node)))
    return;
  const Binding &before = *binding.previous;
  std::string name = ticked(*binding.site.node);
  bool isHost = !binding.value.as<Expr>();
  std::string start = before.value.as<Expr>() ? "the value that it had before the loop" : describeHeld(before.value);
  Diagnostic *finding = report(python, isHost ? Code::HostAssignment : Code::LostUpdate, binding.site,
                               name +
                                   (isHost ? " is a Python value, so it changes once and not in each iteration"
                                           : " gets a new value here, which the next iteration does not see") +
                                   "\nIn every iteration " + name + " starts as " +
                                   (start == "this value" ? "it was before" : start) + ".");
  if (!finding)
    return;
  if (before.site.node)
    finding->related.push_back({before.site.node->range(), name + " gets that value here"});
  finding->related.push_back({binding.carrier->node->range(), "this loop is traced once and runs on the device"});
  proposeVariable(finding->fixes, binding, *binding.carrier);
}

void reportUnconditional(Interpreter &python, const Binding &binding, const Block &branch, const Node &reader) {
  if (!isAssignment(binding))
    return;
  std::string name = ticked(reader);
  Diagnostic *finding =
      report(python, Code::HostAssignment, binding.site,
             name + " becomes " + describeHeld(binding.value) + " whether or not " + ticked(*branch.node) +
                 " holds\nBoth arms of a run-time `if` are traced, and " + name + " is rebound while tracing.");
  if (!finding)
    return;
  finding->related.push_back({reader.range(), name + " is read here"});
  proposeVariable(finding->fixes, binding, branch);
}

/// Whether it is computed from a value of a block that has ended, and so cannot be used any more.
bool hasOutlived(const Expr &expr, int &budget) {
  if (expr.lifetime || --budget < 0)
    return expr.lifetime && !expr.lifetime->isOpen;
  return llvm::any_of(expr.operands, [&](const Expr *operand) { return hasOutlived(*operand, budget); });
}

/// A value that was to be carried is read after its loop. If that is an error, the error is the one finding.
void readAfterLoop(Interpreter &python, Binding &binding, const Node &reader, Value value) {
  int budget = 256;
  if (auto *expr = value.as<Expr>(); expr && hasOutlived(*expr, budget))
    value = expr->taint = python.fail(Code::PossiblyUnbound,
                                      ticked(reader) + " is computed inside a run-time loop that has ended; to carry "
                                                       "a value out, keep it in a `T.alloc_var`");
  auto *error = value.as<Unknown>();
  if (!error)
    return reportCarried(python, binding);
  if (std::exchange(binding.endsInError, true) || error->code != Code::PossiblyUnbound)
    return;
  error->related.push_back({binding.site.node->range(), "this makes a new value, which no later iteration sees"});
  if (error->fixes.empty())
    proposeVariable(error->fixes, binding, *binding.carrier);
}

/// An assignment to a copy of a variable or an element, after which nothing reads the copy.
void checkCopyUpdate(Interpreter &python, const Binding &binding, const Expr &place) {
  const Node &target = *binding.site.node;
  bool isParameter = !binding.previous->site.node;
  const Node *statement = syntax::statementOf(target);
  if (!statement || !(isParameter ? isAssignment(binding) : statement->is(Kind::AugAssign)) ||
      isMentionedAfter(python, target.text, *statement))
    return;
  const python::Function *function = python.currentFunction();
  defer(python, [&binding, &place, &target, function, isParameter](Tracer &tracer) {
    if (tracer.python.taskState<Names>().used.contains(&target))
      return;
    Diagnostic *finding =
        report(tracer.python, Code::LostUpdate, binding.site,
               "this changes " + ticked(target) + ", which is only a copy of " +
                   (place.operands.empty() ? "the variable `" : "an element of `") + place.buffer->name + "`" +
                   (isParameter ? "\nA macro takes numbers by value, unless the parameter is a `T.Ref`." : ""));
    for (const Node *parameter : finding &&isParameter ? function->parameters() : ArrayRef<const Node *>())
      if (parameter->text == target.text && !parameter->children[0] && !parameter->children[1])
        finding->fixes.push_back({"take " + ticked(target) + " by reference",
                                  {syntax::replace(*parameter, target.text + ": " + spell(target, "Ref"))}});
  });
}

} // namespace

void enterBlock(Tracer &tracer, mlir::Block &block) {
  Names &names = tracer.python.taskState<Names>();
  const Node *node = tracer.python.site().node;
  if (!node)
    return;
  // The condition of a `while` belongs to each round.
  bool continues = mlir::isa_and_present<mlir::scf::WhileOp>(block.getParentOp()) && !names.blocks.empty() &&
                   names.blocks.back().node == node && block.getParent()->getRegionNumber() == 1;
  names.blocks.push_back({&tracer.lifetime(), names.innermost(), node,
                          continues ? names.blocks.back().openedAt : ++names.clock,
                          mlir::isa_and_present<tile::ParallelOp>(block.getParentOp())});
}

void noteRead(Tracer &tracer, const Node &name, Value value) {
  Interpreter &python = tracer.python;
  Names &names = python.taskState<Names>();
  Binding *binding = names.find(*python.currentScope(), name.text);
  if (!binding)
    return;
  bool isFirst = !std::exchange(binding->reader, &name);
  binding->readAt = ++names.clock;
  if (!binding->previous)
    return;
  if (isFirst)
    names.used.insert(binding->site.node);
  for (Binding *update = binding; update && update->block && !update->block->lifetime->isOpen;
       update = update->previous)
    if (update->carrier && !update->carrier->lifetime->isOpen)
      return readAfterLoop(python, *update, name, value);
  const Block *branch = nullptr;
  for (const Block *block = binding->block; block && !block->lifetime->isOpen; block = block->parent)
    branch = block->isBranch() ? block : branch;
  if (branch && !value.isUnknown() && !binding->carrier)
    reportUnconditional(python, *binding, *branch, name);
}

void noteBinding(Tracer &tracer, StringRef name, Value value) {
  Interpreter &python = tracer.python;
  Names &names = python.taskState<Names>();
  python::Scope &scope = *python.currentScope();
  Binding *old = names.find(scope, name);
  const Block *block = names.innermost();
  bool isFollowed = old && name != "_" && !value.isUnknown() && !old->value.isUnknown() && !value.as<Reference>();
  if (isFollowed && areAlike(old->value, value))
    return;
  Binding &binding = names.bindings.emplace_back(Binding{python.site(), value, block, ++names.clock});
  names.current[{&scope, name}] = &binding;
  if (!isFollowed || !binding.site.node->is(Kind::Name))
    return;
  // A tensor's name may be taken over for a number, which no one means to carry.
  if ((old->value.as<Buffer>() != nullptr) != (value.as<Buffer>() != nullptr))
    return;
  binding.previous = old;
  // The iterations of `T.Parallel` have no order, so there a carry was meant only if the result is read afterwards.
  for (; block && block->openedAt > old->boundAt; block = block->parent)
    if (block->isLoop() && block->openedAt < old->readAt && (!binding.carrier || !block->isParallel))
      binding.carrier = block;
  if (binding.carrier && !binding.carrier->isParallel)
    defer(python, [&binding](Tracer &active) { reportCarried(active.python, binding); });
  if (Expr *place = old->value.as<Expr>() && !binding.carrier ? old->value.as<Expr>()->place() : nullptr)
    checkCopyUpdate(python, binding, *place);
}

void checkItemUpdate(Tracer &tracer, const Node &statement) {
  const Node &target = statement[0];
  Value holder = target.is(Kind::Subscript) && target[0].is(Kind::Name)
                     ? tracer.python.currentScope()->names.lookup(target[0].text)
                     : Value();
  if (!holder.as<python::Sequence>() && !holder.as<python::Dict>())
    return;
  const Block *block = tracer.python.taskState<Names>().innermost();
  for (; block && block->lifetime->age > holder.object()->age; block = block->parent)
    if (Diagnostic *finding = block->isLoop()
                                  ? report(tracer.python, Code::HostAssignment, tracer.python.site(&target),
                                           ticked(target[0]) + " is " + describe(holder) +
                                               " in Python, so this changes it once and not in each iteration\n"
                                               "A `T.alloc_local` buffer holds values that change at run time.")
                                  : nullptr)
      finding->related.push_back({block->node->range(), "this loop is traced once and runs on the device"});
}

void checkReturn(Tracer &tracer, const Node &statement) {
  const Node &body = tracer.python.currentFunction()->body();
  const Block *block = tracer.python.taskState<Names>().innermost();
  // Under an `if` or a loop it is an error already.
  const Node *with =
      block && block->isBranch() && body.contains(*block->node) ? syntax::parentOf(*block->node) : nullptr;
  if (!with || !with->is(Kind::With))
    return;
  for (const Node *inner = with; inner != &body; inner = syntax::parentOf(*inner)) {
    const Node &outer = *syntax::parentOf(*inner);
    if (!outer.is(Kind::Block) || outer.children.back() == inner)
      continue;
    if (Diagnostic *finding =
            report(tracer.python, Code::EarlyReturn, tracer.python.site(&statement),
                   "`return` ends tracing, so what follows is left out for all threads, not only those of " +
                       ticked(*block->node))) {
      finding->related.push_back({(*std::next(llvm::find(outer.children, inner)))->range(), "this is never traced"});
      finding->fixes.push_back(
          {"end only these threads", {syntax::replace(statement, spell(statement, "thread_return") + "()")}});
    }
    return;
  }
}

} // namespace tw::language::traps

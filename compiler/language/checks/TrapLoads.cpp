// Values that are really places. An element in a list is loaded at each use, and a name for a loaded element stands
// for that element in a tile operation. Both matter only if the element is written in between.
#include "language/checks/TrapRules.h"

namespace tw::language::traps {
namespace {

constexpr size_t mostWritesSearched = 64;
constexpr size_t mostItemsKept = 256;

/// Times are the ages of objects.
struct Write {
  size_t time;
  const Node *node;
  ExprList indices; ///< Empty for all of the buffer.
};

class Loads final : public python::Object {
public:
  std::string typeName() const override { return "loads"; }

  /// The latest write since `time` that surely reaches the element, or null.
  const Write *findWrite(const Expr &element, size_t time) {
    auto isSame = [](Expr *left, Expr *right) { return constantDifference(*left, *right) == 0; };
    for (const Write &write : llvm::reverse(ArrayRef(writes[element.buffer]).take_back(mostWritesSearched)))
      if (write.time > time && (write.indices.empty() || llvm::equal(write.indices, element.operands, isSame)))
        return &write;
    return nullptr;
  }

  llvm::DenseMap<const Buffer *, std::vector<Write>> writes;
  /// The expressions that load and were put in a list or a tuple.
  llvm::DenseSet<const Expr *> kept;
  /// The lets that a tile operation was given to write to.
  llvm::DenseMap<const Expr *, python::Site> writtenThrough;
};

void noteWrite(Tracer &tracer, const Buffer &buffer, ArrayRef<Expr *> indices) {
  if (const Node *node = tracer.python.site().node)
    tracer.python.taskState<Loads>().writes[&buffer].push_back({tracer.exprs.integer(0)->age, node, ExprList(indices)});
}

/// `keptPart` is the item of a list that `expr` belongs to, if any.
void findStale(Interpreter &python, Loads &loads, Expr &expr, const Expr *keptPart, int &budget) {
  if (--budget < 0)
    return;
  if (python::Site site = loads.writtenThrough.lookup(&expr); site.node)
    if (Diagnostic *finding =
            report(python, Code::LetAsPlace, site,
                   "this writes to the element of `" + expr.place()->buffer->name + "` that " + ticked(*site.node) +
                       " was loaded from, and " + ticked(*site.node) + " keeps its value"))
      finding->related.push_back({python.site().node->range(), "the old value is used here"});
  keptPart = loads.kept.contains(&expr) ? &expr : keptPart;
  const Write *write = keptPart && expr.kind == Expr::Kind::Load ? loads.findWrite(expr, keptPart->age) : nullptr;
  if (write && expr.site.node) {
    if (Diagnostic *finding = report(python, Code::RepeatedLoad, expr.site,
                                     ticked(*expr.site.node) +
                                         " is not loaded here but at each use, and by then it has been overwritten\n"
                                         "A list or a tuple keeps the expression. Give the value a name first.")) {
      finding->related.push_back({write->node->range(), "it is overwritten here"});
      finding->related.push_back({python.site().node->range(), "and loaded here"});
    }
  }
  for (Expr *operand : expr.operands)
    findStale(python, loads, *operand, keptPart, budget);
}

/// The argument, if it is a name for a value that was loaded; else null.
Expr *letOfElement(const Call &call, StringRef parameter) {
  auto *expr = call[parameter].as<Expr>();
  const Node *node = writtenFor(call, parameter);
  return expr && expr->definition && expr->place() && node && node->is(syntax::Kind::Name) ? expr : nullptr;
}

} // namespace

void noteKept(Tracer &tracer, Value value) {
  auto *sequence = value.as<python::Sequence>();
  for (Value item : sequence ? ArrayRef(sequence->items).take_front(mostItemsKept) : ArrayRef(value)) {
    // A variable in a list is a way to refer to it.
    auto *expr = item.as<Expr>();
    if (expr && expr->touchesMemory && !(expr->kind == Expr::Kind::Load && expr->operands.empty()))
      tracer.python.taskState<Loads>().kept.insert(expr);
  }
}

void noteUse(Tracer &tracer, Expr &expr) {
  int budget = 256;
  if (Loads &loads = tracer.python.taskState<Loads>();
      !(loads.kept.empty() && loads.writtenThrough.empty()) && tracer.python.site().node)
    findStale(tracer.python, loads, expr, nullptr, budget);
}

void noteStore(Tracer &tracer, Expr &element, Expr &value) {
  noteUse(tracer, value);
  noteWrite(tracer, *element.buffer, element.operands);
  // What a tile operation stores is converted on request.
  if (const Node *target = tracer.python.site().node; target && !target->is(syntax::Kind::Call))
    checkStoredValue(tracer.python, *element.buffer, value, nullptr);
}

void checkPlaces(Tracer &tracer, Call &call) {
  Interpreter &python = call.python;
  StringRef dest = call.find("dst") ? "dst" : "buffer";
  Expr *source = call[dest].as<Expr>() ? letOfElement(call, "src") : nullptr;
  if (const Write *write = source ? python.taskState<Loads>().findWrite(*source->place(), source->age) : nullptr;
      write && write->node != python.site().node) {
    const Node &name = *writtenFor(call, "src");
    if (Diagnostic *finding = report(python, Code::LetAsPlace, python.site(&name),
                                     "`" + call.name + "` takes " + ticked(name) + " for its place in `" +
                                         source->place()->buffer->name + "`, which no longer holds its value"))
      finding->related.push_back({write->node->range(), "the element is overwritten here"});
  }
  if (Expr *target = letOfElement(call, dest)) {
    const Node &name = *writtenFor(call, dest);
    // A name that serves as the origin of a tile is no value.
    if (!call.find("src") || call["src"].as<Expr>())
      python.taskState<Loads>().writtenThrough.try_emplace(target, python.site(&name));
  }
  if (auto *whole = call[dest].as<Buffer>())
    noteWrite(tracer, *whole, {});
}

} // namespace tw::language::traps

// What a `with` may open inside a kernel, chiefly the roles of warp groups, and classes whose methods are macros.
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/api/Copies.h"
#include "syntax/Edits.h"

namespace tw::language {
namespace {

using Body = Tracer::Body;

constexpr int64_t maxWarpGroups = maxThreadsPerBlock / warpGroupSize;

Value warpGroups(Call &call) {
  llvm::SmallVector<int64_t> groups;
  for (const python::Argument &group : call.rest) {
    std::optional<int64_t> number = group.value.index();
    if (number.value_or(INT64_MIN) < -1)
      return call.python.fail(Code::BadValue, "a warp group is a number known while tracing, or -1 for all of them",
                              group.node);
    groups.push_back(std::min(*number, maxWarpGroups));
  }
  if (groups.empty())
    return call.fail(Code::BadCall, {}, "`" + call.name + "` needs the number of a warp group");
  llvm::sort(groups);
  groups.erase(llvm::unique(groups), groups.end());
  return call.python.make<BlockRequest>([groups](Tracer &tracer, Body body) {
    if (!tracer.allowsTileOperation("T.ws") || groups.front() < 0)
      return body();
    if (groups.back() - groups.front() + 1 == static_cast<int64_t>(groups.size()))
      return tracer.inThreads(groups.front() * warpGroupSize, (groups.back() + 1) * warpGroupSize, body);
    const Exprs &exprs = tracer.exprs;
    Expr *own = exprs.apply(Operation::FloorDiv, tracer.launch->thread, warpGroupSize);
    Expr *isChosen = exprs.apply(Operation::Equal, own, groups.front());
    for (int64_t group : llvm::drop_begin(groups))
      isChosen = exprs.apply(Operation::Or, isChosen, exprs.apply(Operation::Equal, own, group));
    tracer.guarded(isChosen, body);
  });
}

/// Only some targets can move registers between warp groups, and no result depends on it.
Value moveRegisters(Call &call, bool increases) {
  int64_t count = call.integer("reg_count");
  if (int64_t legal = std::clamp<int64_t>(count / 8 * 8, 24, 256); count != legal && !call.failure) {
    call.fail(Code::RegisterBudget, "reg_count",
              "a thread's registers are set to a multiple of 8 from 24 to 256, not " + std::to_string(count));
    if (const Node *argument = call.nodeOf("reg_count"))
      call.failure->fixes.push_back(
          {"ask for " + std::to_string(legal), {syntax::replace(*argument, std::to_string(legal))}});
  }
  if (Tracer *tracer = tileTracer(call); tracer && call.python.gpu.canMoveRegisters())
    thread::SetMaxRegistersOp::create(tracer->builder, tracer->here(), count, increases);
  return {};
}

Value attribute(Call &call) {
  StringRef key = call.string("attr_key");
  Tracer *tracer = activeTracer(call.python);
  if (tracer && key == "pragma_import_c")
    tracer->addPrelude(call.string("value"));
  return call.python.make<BlockRequest>([key, subject = call["node"]](Tracer &active, Body body) {
    active.attributes.emplace_back(key, subject);
    body();
    active.attributes.pop_back();
  });
}

/// A safe value that is set inside it ends with it.
Value plainBlock(Call &call) {
  return call.python.make<BlockRequest>([](Tracer &tracer, Body body) {
    if (!tracer.launch)
      return body();
    std::vector<Buffer *> &tensors = tracer.launch->rearranged;
    llvm::SmallDenseMap<Buffer *, Expr *> outer;
    for (Buffer *tensor : tensors)
      outer[tensor] = tensor->safeValue;
    body();
    for (Buffer *tensor : tensors)
      if (tensor->safeValue)
        tensor->safeValue = outer.lookup_or(tensor, tracer.exprs.cast(tracer.exprs.integer(0), tensor->dtype));
  });
}

/// `with T.If(c):` holds a `with T.Then():` and a `with T.Else():`.
Value ifBlock(Call &call) {
  Expr *condition = Exprs(call.python).toBool(exprArgument(call, "condition"));
  return call.python.make<BlockRequest>([condition](Tracer &tracer, Body body) {
    tracer.attributes.emplace_back("T.If", tracer.let(condition));
    body();
    tracer.attributes.pop_back();
  });
}

template <bool IsThen>
Value armBlock(Call &call) {
  return call.python.make<BlockRequest>([](Tracer &tracer, Body body) {
    if (tracer.attributes.empty() || tracer.attributes.back().first != "T.If") {
      tracer.python.fail(Code::Misplaced, "`T.Then` and `T.Else` stand directly inside `with T.If(...)`");
      return;
    }
    Expr *condition = tracer.attributes.back().second.as<Expr>();
    tracer.guarded(IsThen ? condition : negation(tracer.exprs, condition), body);
  });
}

Value whileBlock(Call &call) {
  Expr *condition = exprArgument(call, "condition");
  if (condition->isIntegerConstant())
    return call.fail(Code::Unsupported, "condition", "`T.While` is supported only on a run-time value");
  return call.python.make<BlockRequest>(
      [condition](Tracer &tracer, Body body) { tracer.loopWhile([&] { return Value(condition); }, body); });
}

bool assignsToSubscript(const python::Function &function) {
  using syntax::Kind;
  bool found = false;
  syntax::walk(function.body(), [&](const Node &node) {
    ArrayRef<const Node *> targets = node.is(Kind::Assign)                                  ? node.children.drop_front()
                                     : node.is(Kind::AugAssign) || node.is(Kind::AnnAssign) ? node.children.take_front()
                                                                                            : ArrayRef<const Node *>();
    for (const Node *target : targets)
      syntax::walk(*target, [&](const Node &part) { return !(found |= part.is(Kind::Subscript)); });
    return !found;
  });
  return found;
}

Value metaClass(Call &call) {
  auto *type = call["cls"].as<python::Class>();
  if (!type)
    return call.mismatch("cls", "a class");
  for (auto &[name, member] : type->members)
    if (auto *function = member.as<python::Function>();
        function && !name.starts_with("__") && assignsToSubscript(*function))
      member = call.python.call(*findBuiltin(call.python, declarationFunctions(), "macro", call.self), {{member}});
  return type;
}

const python::Builtin functions[] = {
    {"ws", "*groups", warpGroups, demands},
    {"WarpSpecialize", "*groups", warpGroups, demands},
    {"set_max_nreg", "reg_count, is_inc", [](Call &call) { return moveRegisters(call, call.flag("is_inc")); }, demands},
    {"inc_max_nreg", "reg_count", [](Call &call) { return moveRegisters(call, true); }, demands},
    {"dec_max_nreg", "reg_count", [](Call &call) { return moveRegisters(call, false); }, demands},
    {"attr", "node, attr_key, value", attribute, python::Builtin::SeesUnknown},
    {"sblock", "name=, no_realize=", plainBlock},
    {"block", "name=, no_realize=", plainBlock},
    {"reads", "*regions", [](Call &) { return Value(); }},
    {"writes", "*regions", [](Call &) { return Value(); }},
    {"annotate_host_mapped_buffers", "*buffers", [](Call &) { return Value(); }},
    {"If", "condition", ifBlock, demands},
    {"Then", "", armBlock<true>},
    {"Else", "", armBlock<false>},
    {"While", "condition", whileBlock, demands},
    {"meta_class", "cls", metaClass},
};

} // namespace

ArrayRef<python::Builtin> blockFunctions() { return functions; }

} // namespace tw::language

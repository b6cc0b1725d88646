// Calls of `T` functions whose arguments, or whose place, give them another meaning than they seem to have.
#include "language/checks/TrapRules.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tw::language::traps {
namespace {

using syntax::Kind;
using tile::Scope;

/// All the operations of one function share one mistake, so only its first is reported.
void checkDropped(Call &call) {
  Interpreter &python = call.python;
  const python::Function *function = python.currentFunction();
  const Node *statement = syntax::parentOf(*python.site().node);
  if (!function || !function->definition.is(Kind::Def) || !statement || !statement->is(Kind::Expression) ||
      call.flag("return_prev") || !claim(python, Code::DroppedOperation, function->definition))
    return;
  const Node &definition = function->definition;
  Diagnostic *finding =
      report(python, Code::DroppedOperation, python.site(), droppedMessage(call.name.drop_front(2), function->name()));
  if (!finding)
    return;
  finding->related.push_back({definition[0].range(), "only the statements of a traced function are emitted"});
  // A macro's `for` over a range is a run-time loop, and its assignments are lets.
  bool isStraight =
      llvm::all_of(function->body().children, [](const Node *each) { return each->is(Kind::Expression); });
  if (definition[1].children.empty())
    finding->fixes.push_back({"make `" + function->name().str() + "` a macro",
                              {syntax::insertBefore(definition, "@" + spell(definition, "macro"))},
                              isStraight && !function->closure});
}

bool isSpecializedUpstream(Tracer &tracer) {
  auto isSet = [&](StringRef key) {
    auto flag = mlir::dyn_cast_if_present<mlir::IntegerAttr>(tracer.config(key));
    return flag && !flag.getValue().isZero();
  };
  return tracer.python.gpu.hasTma() && !isSet("tl.disable_warp_specialized") && !isSet("tl.disable_tma_lower");
}

template <typename Test>
bool isInside(Tracer &tracer, Test test) {
  for (mlir::Operation *op = tracer.builder.getBlock()->getParentOp(); op; op = op->getParentOp())
    if (test(op))
      return true;
  return false;
}

void checkSchedule(Call &call) {
  Interpreter &python = call.python;
  auto itemsOf = [&](StringRef parameter) {
    auto *list = call[parameter].as<python::Sequence>();
    return list ? ArrayRef(list->items) : ArrayRef<Value>();
  };
  if (itemsOf("order").empty() != itemsOf("stage").empty()) {
    auto [given, missing] = itemsOf("order").empty() ? std::pair("stage", "order") : std::pair("order", "stage");
    report(python, Code::IgnoredArgument, python.site(call.nodeOf(given)),
           llvm::Twine("`") + given + "` has no effect without `" + missing + "`");
    return;
  }
  for (StringRef parameter : {"order", "stage"}) {
    if (llvm::none_of(itemsOf(parameter), [](Value item) { return item.index() == -1; }))
      continue;
    return defer(python, [site = python.site(call.nodeOf(parameter))](Tracer &tracer) {
      if (!isSpecializedUpstream(tracer))
        report(tracer.python, Code::UpstreamMiscompile, site,
               "without warp specialisation TileLang 0.1.16 takes this -1 for a stage, and the loop is wrong\n"
               "Tilewright gives the serial loop's result. For both to agree, use `num_stages` alone.");
    });
  }
}

void checkSafeValue(Tracer &tracer, Call &call) {
  Region *source = toRegion(call.python, call["src"]);
  Expr *safe = source ? source->buffer.safeValue : nullptr;
  if (!safe || safe->index() == 0 || (safe->kind == Expr::Kind::Constant && isFloat(safe->dtype) && safe->real == 0))
    return;
  Region *dest = toRegion(call.python, call["dst"]);
  if (!dest || dest->buffer.scope != Scope::Shared || dest->buffer.dtype != source->buffer.dtype ||
      call.flag("disable_tma") || !isInside(tracer, [](mlir::Operation *op) { return op->hasAttr(tile::stagesAttr); }))
    return;
  defer(call.python, [site = call.python.site(), source](Tracer &active) {
    if (!isSpecializedUpstream(active))
      return;
    Diagnostic *finding = report(active.python, Code::UpstreamMiscompile, site,
                                 "TileLang 0.1.16 may load this by TMA, which pads with zero and not with the safe "
                                 "value of `" +
                                     source->buffer.name + "`\nTilewright pads with the safe value.");
    if (finding && site.node->is(Kind::Call))
      finding->fixes.push_back({"keep this copy off TMA", {syntax::setArgument(*site.node, 3, "disable_tma", "True")}});
  });
}

void checkAtomicOr(Tracer &tracer, Call &call) {
  Expr *element = call["dst"].as<Expr>() ? call["dst"].as<Expr>()->place() : nullptr;
  if (!element || element->buffer->scope != Scope::Global || isInside(tracer, llvm::IsaPred<mlir::scf::IfOp>))
    return;
  for (auto [index, size] : llvm::zip_equal(element->operands, element->buffer->shape))
    if (size->index() && index->bounds.high >= size->bounds.high && index->bounds.high < INT32_MAX / 64)
      report(call.python, Code::UpstreamMiscompile, call.python.site(),
             "TileLang 0.1.16 does not guard `T.atomic_or`, so this may write outside `" + element->buffer->name +
                 "`\nTilewright drops the update there. An index may reach " +
                 python::repr(Value::integer(index->bounds.high)) + " on an axis of " + llvm::Twine(*size->index()) +
                 ".");
}

void proposeSwap(Diagnostic *finding, const Node *first, const Node *second) {
  if (finding && first && second)
    finding->fixes.push_back(
        {"swap them", {syntax::replace(*first, second->source()), syntax::replace(*second, first->source())}});
}

/// A tile on the chip is updated from a tensor, and cannot be or is not read again.
void checkAtomicOrder(Call &call) {
  Interpreter &python = call.python;
  Region *dest = toRegion(python, call["dst"]);
  Region *value = toRegion(python, call["value"]);
  const Node *first = writtenFor(call, "dst");
  if (!dest || !value || !first || dest->buffer.scope == Scope::Global || value->buffer.scope != Scope::Global)
    return;
  if (dest->buffer.scope == Scope::Shared && (python.site().caller || dest->form == Region::Form::Point ||
                                              isMentionedAfter(python, syntax::rootOf(*first).text, *first)))
    return;
  proposeSwap(report(python, Code::SwappedOperands, python.site(),
                     "this updates `" + dest->buffer.name + "` and leaves `" + value->buffer.name + "` as it was: `" +
                         call.name + "` takes its destination first, unlike `T.copy`"),
              first, writtenFor(call, "value"));
}

void checkShuffleOrder(Call &call) {
  if (call["value"].index() == UINT32_MAX)
    report(call.python, Code::SwappedOperands, call.python.site(call.nodeOf("value")),
           "this mask is what gets shuffled: `" + call.name + "` takes the value first and the mask last, unlike CUDA");
}

void checkScanAxis(Call &call) {
  Region *source = toRegion(call.python, call["src"]);
  if (call.find("dim") || !source || source->extents.size() < 2 || source->extents.back()->index() == 1)
    return;
  const Node &node = *call.python.site().node;
  Diagnostic *finding =
      report(call.python, Code::DefaultAxis, call.python.site(),
             "`" + call.name + "` runs down axis 0 of `" + source->buffer.name + "` " + formatExtents(source->extents) +
                 ", where a reduction would take the last axis\nNot proven: that rows were meant.");
  if (finding && node.is(Kind::Call)) {
    finding->fixes.push_back({"scan along each row", {syntax::setArgument(node, 2, "dim", "-1")}});
    finding->fixes.push_back({"say that axis 0 is meant", {syntax::setArgument(node, 2, "dim", "0")}});
  }
}

/// With any other start the loop's variable is a pair, and its first use is an error.
void checkParallel(Call &call) {
  if (call.rest.size() < 2 || call.rest[0].value.index() != 0)
    return;
  const Node &node = *call.python.site().node;
  const Node *loop = syntax::parentOf(node);
  const Node *start = call.rest[0].node;
  bool hasOneIndex = loop && loop->is(Kind::For) && (*loop)[0].is(Kind::Name);
  if (!start || start->is(Kind::Starred) || !(hasOneIndex || start->is(Kind::Integer)))
    return;
  Diagnostic *finding = report(call.python, Code::ParallelExtents, call.python.site(), emptyParallelMessage);
  if (finding && hasOneIndex && call.rest.size() == 2 && start->is(Kind::Integer))
    finding->fixes.push_back(
        {"leave the start out", {{node.tree->range(start->begin, call.rest[1].node->begin), ""}}, true});
}

} // namespace

bool onlyBuildsExpression(StringRef name) {
  return llvm::is_contained({"copy",           "async_copy",       "tma_copy",        "fill",
                             "clear",          "transpose",        "im2col",          "c2d_im2col",
                             "gemm",           "gemm_v1",          "gemm_v2",         "gemm_sp",
                             "wgmma_gemm",     "wait_wgmma",       "sync_threads",    "sync_warp",
                             "barrier_arrive", "barrier_wait",     "mbarrier_arrive", "mbarrier_wait_parity",
                             "ptx_wait_group", "ptx_commit_group", "tma_store_wait"},
                            name) ||
         (name.starts_with("atomic_") && name != "atomic_load");
}

void checkCall(Tracer &tracer, Call &call, Value result) {
  Interpreter &python = call.python;
  StringRef name = call.name.drop_front(2);
  if (llvm::is_contained({"atomic_add", "atomic_max", "atomic_min"}, name))
    checkAtomicOrder(call);
  if (name.starts_with("shfl_"))
    checkShuffleOrder(call);
  if (call.failure || result.isUnknown())
    return;
  if (!python.isInTracedCode() && onlyBuildsExpression(name))
    checkDropped(call);
  if (auto *expr = result.as<Expr>()) {
    checkMathCall(call, *expr);
  } else if (name == "copy" || name == "fill" || name == "clear") {
    checkPlaces(tracer, call);
    checkSingleElement(tracer, call);
    if (name == "copy")
      checkSafeValue(tracer, call);
    else if (Region *dest = name == "fill" ? toRegion(python, call["buffer"]) : nullptr)
      checkStoredValue(python, dest->buffer, *exprArgument(call, "value"), writtenFor(call, "value"));
  } else if (name.contains("gemm") || name == "reduce_sum" || name == "reduce_abssum") {
    checkPrecision(call);
  } else if (name == "cumsum" || name == "cummax") {
    checkScanAxis(call);
  } else if (name == "Parallel") {
    checkParallel(call);
  } else if (name == "Pipelined") {
    checkSchedule(call);
  } else if (name == "atomic_or") {
    checkAtomicOr(tracer, call);
  } else if (name == "annotate_restrict_buffers" && !call.rest.empty()) {
    report(python, Code::RestrictRemoved, python.site(),
           "this removes `__restrict__`, which tensors have by default, so that they may overlap");
  }
}

} // namespace tw::language::traps

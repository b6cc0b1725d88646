// The `T.*` names that make, load, store and fold vectors.
#include "language/Api.h"
#include "language/Tracer.h"
#include "language/api/Vectors.h"

namespace tw::language {
namespace {

Expr *laneArgument(Call &call, StringRef parameter) {
  if (int64_t lanes = call.integer(parameter); lanes < 1 || lanes > maxLanes)
    call.fail(Code::BadValue, parameter, "a vector has from 1 to 64 lanes");
  return Exprs(call.python).integer(call.failure ? 1 : call.integer(parameter));
}

Value broadcast(Call &call) {
  Expr *value = exprArgument(call, "value");
  return makeVector(call.python, ExprList(*laneArgument(call, "lanes")->index(), value));
}

Value ramp(Call &call) {
  Exprs exprs(call.python);
  Expr *base = exprArgument(call, "base");
  Expr *stride = exprs.cast(exprArgument(call, "stride"), base->dtype);
  ExprList lanes;
  for (int64_t lane = 0, count = *laneArgument(call, "lanes")->index(); lane < count; ++lane)
    lanes.push_back(exprs.apply(Operation::Add, base,
                                exprs.apply(Operation::Mul, stride, exprs.cast(exprs.integer(lane), base->dtype))));
  return makeVector(call.python, lanes);
}

Value pickLanes(Call &call, ArrayRef<Value> vectors, ArrayRef<Value> indices) {
  ExprList all;
  for (Value vector : vectors)
    llvm::append_range(all, lanesOf(call, vector));
  ExprList picked;
  for (Value index : indices) {
    if (int64_t lane = index.index().value_or(-1); lane >= 0 && lane < std::ssize(all))
      picked.push_back(Exprs(call.python).cast(all[lane], all[0]->dtype));
    else
      return call.fail(Code::BadValue, {}, "a lane must be a constant below " + llvm::Twine(all.size()));
  }
  return picked.empty() ? call.fail(Code::BadValue, {}, "a vector needs a lane") : makeVector(call.python, picked);
}

/// The bits that `T.ldg128` and its kin move.
int64_t bitsInName(const Call &call) {
  int64_t bits = 0;
  call.name.drop_until(llvm::isDigit).getAsInteger(10, bits);
  return bits;
}

Region *wordsArgument(Call &call, StringRef parameter) {
  Region *region = statementTracer(call) ? regionArgument(call, parameter) : nullptr;
  if (region && bitsOf(region->buffer.dtype) > bitsInName(call))
    call.fail(Code::Unsupported, parameter, "`" + call.name + "` of part of an element is not supported");
  return call.failure ? nullptr : region;
}

Value loadWords(Call &call) {
  Region *source = wordsArgument(call, "src");
  Expr *condition = call.has("pred") ? exprArgument(call, "pred") : nullptr;
  if (call.failure)
    return {};
  Tracer &tracer = *activeTracer(call.python);
  int64_t count = bitsInName(call) / bitsOf(source->buffer.dtype);
  auto load = [&] { return reinterpretLanes(tracer.exprs, loadLanes(call, *source, count), DType::UInt32); };
  if (!condition)
    return makeVector(call.python, load());
  int64_t words = bitsInName(call) / 32;
  Region &held = *toRegion(call.python, allocateLanes(call, DType::UInt32, words));
  storeLanes(call, held, ExprList(words, tracer.exprs.integer(0)));
  tracer.guarded(condition, [&] { storeLanes(call, held, load()); });
  return bindVector(tracer, {}, makeVector(call.python, loadLanes(call, held, words)));
}

Value storeWords(Call &call) {
  Region *dest = wordsArgument(call, "dst");
  ExprList lanes = lanesOf(call, call["value"]);
  Expr *condition = call.has("pred") ? exprArgument(call, "pred") : nullptr;
  if (lanes.size() == 1 && bitsInName(call) == 32 && !isFloat(lanes[0]->dtype))
    lanes[0] = Exprs(call.python).cast(lanes[0], DType::UInt32);
  if (std::ssize(lanes) * bitsOf(lanes[0]->dtype) != bitsInName(call))
    return call.fail(Code::TypeMismatch, "value",
                     "`" + call.name + "` stores " + llvm::Twine(bitsInName(call)) + " bits, not " +
                         vectorName(lanes[0]->dtype, lanes.size()));
  if (call.failure)
    return {};
  Tracer &tracer = *activeTracer(call.python);
  auto store = [&] { storeLanes(call, *dest, reinterpretLanes(tracer.exprs, lanes, dest->buffer.dtype)); };
  condition ? tracer.guarded(condition, store) : store();
  return {};
}

/// `C[0] +=` the dot product of four bytes of `A` and of `B`.
Value dotOfBytes(Call &call) {
  std::array regions{regionArgument(call, "A"), regionArgument(call, "B"), regionArgument(call, "C")};
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  if (regions[0]->buffer.dtype != DType::Int8 || regions[1]->buffer.dtype != DType::Int8 ||
      regions[2]->buffer.dtype != DType::Int32)
    return call.fail(Code::TypeMismatch, {}, "`T.dp4a` adds products of int8 to an int32");
  auto word = [&](const Region &region) {
    return reinterpretLanes(tracer->exprs, loadLanes(call, region, 4), DType::Int32)[0];
  };
  Expr *sum = tracer->exprs.load(regions[2]->buffer, regions[2]->offsets);
  tracer->store(*sum, tracer->exprs.function("__dp4a", {word(*regions[0]), word(*regions[1]), sum}));
  return {};
}

/// `T.any_of` and `T.all_of`, which each thread works out for itself.
template <Operation Which>
Value foldElements(Call &call) {
  Region *region = regionArgument(call, "buffer");
  if (!region)
    return {};
  Exprs exprs(call.python);
  Expr *result = exprs.integer(Which == Operation::And, DType::Bool);
  if (int64_t length = region->extents.empty() ? 1 : lengthOf(*region); length != 0) {
    for (int64_t step = 0; step < length; ++step)
      result = exprs.apply(Which, result, exprs.toBool(laneAfter(exprs, *region, exprs.integer(step), 1)));
    return result;
  }
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  Expr *total = tracer->variable("total", DType::Bool);
  tracer->store(*total, result);
  tracer->grid(region->extents, [&](ArrayRef<Expr *> steps) {
    ExprList indices;
    for (auto [offset, step] : llvm::zip_equal(region->offsets, steps))
      indices.push_back(exprs.apply(Operation::Add, offset, step));
    tracer->store(*total, exprs.apply(Which, total, exprs.toBool(exprs.load(region->buffer, indices))));
  });
  return tracer->let(total);
}

Value loadReadOnly(Call &call) {
  if (!call["load_or_buf"].as<Buffer>())
    return call["load_or_buf"];
  return call.has("index") ? call.python.item(call["load_or_buf"], call["index"])
                           : call.fail(Code::BadCall, {}, "`T.__ldg` of a buffer needs an index");
}

constexpr StringRef loading = "src, pred=";
constexpr StringRef storing = "dst, value, pred=";

const python::Builtin functions[] = {
    {"Broadcast", "value, lanes, span=", broadcast, demands},
    {"broadcast", "value, lanes, span=", broadcast, demands},
    {"Ramp", "base, stride, lanes, span=", ramp, demands},
    {"ramp", "base, stride, lanes, span=", ramp, demands},
    {"Shuffle", "vectors, indices, span=",
     [](Call &call) { return pickLanes(call, call.items("vectors"), call.items("indices")); }, demands},
    {"extract_lane", "vector, lane, span=", [](Call &call) { return pickLanes(call, call["vector"], call["lane"]); },
     demands},
    {"dp4a", "A, B, C", dotOfBytes, demands},
    {"any_of", "buffer", foldElements<Operation::Or>, demands},
    {"all_of", "buffer", foldElements<Operation::And>, demands},
    {"__ldg", "load_or_buf, index=", loadReadOnly, demands},
    // clang-format off
    {"ldg32", loading, loadWords, demands}, {"ldg64", loading, loadWords, demands},
    {"ldg128", loading, loadWords, demands}, {"ldg256", loading, loadWords, demands},
    {"lds32", "src", loadWords, demands}, {"lds64", "src", loadWords, demands}, {"lds128", "src", loadWords, demands},
    {"stg32", storing, storeWords, demands}, {"stg64", storing, storeWords, demands},
    {"stg128", storing, storeWords, demands}, {"stg256", storing, storeWords, demands},
    {"sts32", "dst, value", storeWords, demands}, {"sts64", "dst, value", storeWords, demands},
    {"sts128", "dst, value", storeWords, demands},
    // clang-format on
};

} // namespace

ArrayRef<python::Builtin> vectorFunctions() { return functions; }

} // namespace tw::language

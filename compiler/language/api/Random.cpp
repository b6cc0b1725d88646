// Each thread's random numbers: the streams of cuRAND's generators. All but Philox are in library/generators.py.
#include "language/Api.h"
#include "language/Library.h"
#include "language/Tracer.h"

#include <numbers>

namespace tw::language {
namespace {

constexpr StringRef philox = "curandStatePhilox4_32_10_t";
constexpr StringRef xorwow = "curandStateXORWOW_t";
constexpr StringRef mrg = "curandStateMRG32k3a_t";

/// The variables of the generator that the latest `T.rng_init` started.
class Generator final : public python::Object {
public:
  std::string typeName() const override { return "random generator"; }
  Expr *key = nullptr, *stream = nullptr, *position = nullptr;
  StringRef name;
  Value state; ///< The library's object, unless this is Philox.
  /// Normal numbers come in pairs. The second waits here, for float32 and for float64; NaN if there is none.
  std::array<Expr *, 2> spares{};
};

Value &latestGenerator(Call &call) { return call.python.singletons["T.rng_init"]; }

Value start(Call &call) {
  Expr *seed = exprArgument(call, "seed");
  Expr *sequence = call.has("seq") ? indexArgument(call, "seq") : nullptr;
  Expr *offset = call.has("off") ? indexArgument(call, "off") : Exprs(call.python).integer(0);
  StringRef name = call.string("generator", philox);
  if (!llvm::is_contained({philox, xorwow, mrg}, name))
    return call.fail(Code::BadValue, "generator", "`generator` is " + philox + ", " + xorwow + " or " + mrg);
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  const Exprs &exprs = tracer->exprs;
  if (!sequence)
    sequence =
        exprs.apply(Operation::Add, tracer->threadIndex(0),
                    exprs.apply(Operation::Mul, tracer->launch->blockIndices[0], tracer->launch->request->threads[0]));
  auto variable = [&](StringRef role, DType dtype, Expr *value) {
    Expr *element = tracer->variable(role, dtype);
    tracer->store(*element, value);
    return element;
  };
  auto *generator = call.python.make<Generator>();
  generator->key = variable("seed", DType::UInt64, seed);
  generator->stream = variable("sequence", DType::UInt64, sequence);
  generator->position = variable("position", DType::UInt64, offset);
  for (DType dtype : {DType::Float32, DType::Float64})
    generator->spares[dtype == DType::Float64] = variable("spare", dtype, exprs.real(NAN, dtype));
  generator->name = name;
  if (std::optional<Value> type = findInLibrary(call.python, name))
    generator->state = call.python.call(*type, {{generator->key}, {generator->stream}, {generator->position}});
  latestGenerator(call) = generator;
  return {};
}

/// Gives the expression that `draw` computes, with its statements, each time that it is evaluated.
Value drawing(Call &call, DType dtype, std::function<Expr *(Tracer &, const Generator &)> draw) {
  auto *generator = latestGenerator(call).as<Generator>();
  if (!generator || !generator->key->buffer->lifetime->isOpen)
    return call.python.hasFindings()
               ? call.python.placeholder()
               : call.fail(Code::BadCall, {},
                           "`" + call.name + "` needs a `T.rng_init` before it, in the same `T.Kernel`");
  return Exprs(call.python)
      .effect(dtype, {}, [generator, draw = std::move(draw)](Tracer &tracer, mlir::Location, ArrayRef<mlir::Value>) {
        return tracer.emit(draw(tracer, *generator));
      });
}

Expr *drawFromLibrary(Tracer &tracer, const Generator &generator, StringRef method, DType dtype) {
  auto *drawn = tracer.python.call(tracer.python.attribute(generator.state, method), {}).as<Expr>();
  return drawn ? tracer.let(drawn) : tracer.exprs.cast(generator.key, dtype);
}

Expr *nextWord(Tracer &tracer, const Generator &generator) {
  if (generator.name != philox)
    return drawFromLibrary(tracer, generator, "word", DType::UInt32);
  const Exprs &exprs = tracer.exprs;
  Expr *word = exprs.make(Expr::Kind::Function, DType::UInt32, {generator.key, generator.stream, generator.position});
  word->name = "tw::philox";
  word = tracer.let(word);
  tracer.store(*generator.position, exprs.apply(Operation::Add, generator.position, 1));
  return word;
}

/// `(bits + offset) * step`, rounded once.
Expr *scaled(const Exprs &exprs, Expr *bits, DType dtype, double step, double offset = 0.5) {
  return exprs.function("math.fma",
                        {exprs.cast(bits, dtype), exprs.real(step, dtype), exprs.real(step * offset, dtype)});
}

/// Above 0, and up to `range`.
Expr *nextUniform(Tracer &tracer, const Generator &generator, DType dtype, double range) {
  const Exprs &exprs = tracer.exprs;
  if (generator.name == mrg)
    return exprs.apply(Operation::Mul,
                       exprs.cast(drawFromLibrary(tracer, generator, "fraction", DType::Float64), dtype),
                       exprs.real(range, dtype));
  bool isDouble = dtype == DType::Float64;
  Expr *bits = nextWord(tracer, generator);
  if (isDouble)
    bits = exprs.apply(Operation::Xor, bits,
                       exprs.apply(Operation::ShiftLeft, exprs.cast(nextWord(tracer, generator), DType::UInt64), 21));
  return scaled(exprs, bits, dtype, range * (isDouble ? 0x1p-53 : 0x1p-32));
}

/// The Box-Muller transform.
Expr *nextNormal(Tracer &tracer, const Generator &generator, DType dtype) {
  const Exprs &exprs = tracer.exprs;
  bool isDouble = dtype == DType::Float64;
  auto uniform = [&](double range) { return nextUniform(tracer, generator, dtype, range); };
  Expr *spare = generator.spares[isDouble];
  Expr *result = tracer.variable("normal", dtype);
  tracer.branch(
      exprs.apply(Operation::Equal, spare, spare),
      [&] {
        tracer.store(*result, spare);
        tracer.store(*spare, exprs.real(NAN, dtype));
      },
      [&] {
        Expr *square = exprs.apply(Operation::Mul, exprs.function("math.log", uniform(1)), exprs.real(-2, dtype));
        Expr *radius = tracer.let(exprs.function("math.sqrt", square));
        Expr *angle = tracer.let(uniform(2 * std::numbers::pi));
        for (auto [name, target] : {std::pair("math.sin", result), std::pair("math.cos", spare)}) {
          Expr *factor = exprs.function(name, angle);
          factor->isApproximate = !isDouble;
          tracer.store(*target, exprs.apply(Operation::Mul, factor, radius));
        }
      });
  return result;
}

Value randomFloat(Call &call) {
  int64_t bits = call.integer("bit", 32);
  StringRef distribution = call.string("dist", "uniform");
  if (bits != 32 && bits != 64)
    return call.fail(Code::BadValue, "bit", "`bit` is 32 or 64");
  if (distribution != "uniform" && distribution != "normal")
    return call.fail(Code::BadValue, "dist", R"(`dist` is "uniform" or "normal")");
  DType dtype = bits == 32 ? DType::Float32 : DType::Float64;
  return drawing(call, dtype, [dtype, isNormal = distribution == "normal"](Tracer &tracer, const Generator &generator) {
    if (isNormal)
      return nextNormal(tracer, generator, dtype);
    // Philox spends only one word on a float64.
    if (generator.name == philox && dtype == DType::Float64)
      return scaled(tracer.exprs, nextWord(tracer, generator), dtype, 0x1p-32, 1);
    return nextUniform(tracer, generator, dtype, 1);
  });
}

const python::Builtin functions[] = {
    {"rng_init", "seed, seq=, off=, generator=", start, demands},
    {"rng_rand", "", [](Call &call) { return drawing(call, DType::UInt32, nextWord); }},
    {"rng_rand_float", "bit=, dist=", randomFloat, demands},
};

} // namespace

ArrayRef<python::Builtin> randomFunctions() { return functions; }

} // namespace tw::language

// Values of the vector dtypes, such as float32x4. A vector is only its lanes, so the IR holds scalars alone.
//
// A slice of a buffer's last axis is a vector too. A buffer of vectors is one of their lanes, with a longer last axis.
#pragma once

#include "language/Buffers.h"

namespace tw::language {

constexpr int64_t maxLanes = 64;

class Vector final : public python::Object {
public:
  explicit Vector(ExprList lanes) : lanes(std::move(lanes)) {}
  std::string typeName() const override { return "run-time " + vectorName(lanes[0]->dtype, lanes.size()); }
  std::optional<Value> attribute(Interpreter &python, StringRef member) override;
  std::optional<Value> unary(Interpreter &python, syntax::Op op) override;
  std::optional<Value> binary(Interpreter &python, syntax::Op op, Value left, Value right) override;
  Value truth(Interpreter &python) override;

  const ExprList lanes; ///< Two or more, of one dtype.
};

inline bool isVector(Value value) { return value.as<Vector>() || value.as<Region>(); }
/// A `T.alloc_var` of a vector dtype is the whole of a local buffer. No other value is such a region.
inline bool isVectorVariable(Value value) {
  return value.as<Region>() && value.as<Region>()->form == Region::Form::Whole;
}
/// One lane gives the scalar itself.
Value makeVector(Interpreter &python, ExprList lanes);
/// A scalar is one lane. In the manner of Call's accessors; never empty.
ExprList lanesOf(Call &call, Value value);

/// Applies `function` to each lane of the operands, taking a scalar for every lane.
Value mapLanes(Interpreter &python, ArrayRef<Value> operands, llvm::function_ref<Value(ArrayRef<Value>)> function);
Value unaryOnLanes(Interpreter &python, syntax::Op op, Value operand);
/// Nothing if the other operand is no number, so that comparing with None works.
std::optional<Value> binaryOnLanes(Interpreter &python, syntax::Op op, Value left, Value right);
Value callOnLanes(Call &call, Value (*function)(Call &));

/// A table's row for a function of scalars, which then takes vectors too.
template <Value (*Function)(Call &)>
constexpr python::Builtin lanewise(StringRef name, StringRef signature) {
  return {name, signature, [](Call &call) { return callOnLanes(call, Function); }, python::Builtin::Demands};
}

/// The same bits as lanes of another dtype, the first lane lowest. The widths must add up.
ExprList reinterpretLanes(const Exprs &exprs, ArrayRef<Expr *> lanes, DType dtype);

/// The length of a slice as a value; 0 if it cannot be one.
int64_t lengthOf(const Region &region);
/// The element `step` places after the region's first. A run of `count` that may leave its row goes on to the next.
Expr *laneAfter(const Exprs &exprs, const Region &origin, Expr *step, int64_t count);
/// A local buffer; null after a failure.
Buffer *allocateLanes(Call &call, DType dtype, int64_t count);
/// Reads `count` elements that follow one another in memory, from the region's first.
ExprList loadLanes(Call &call, const Region &origin, int64_t count);
void storeLanes(Call &call, const Region &origin, ArrayRef<Expr *> lanes);

/// Reads the dtype of a buffer's elements, and for a vector's makes the last axis of `shape` count its lanes.
Lanes elementsArgument(Call &call, ExprList &shape);
/// The shape as the author sees it.
ExprList shapeInVectors(const Exprs &exprs, const Buffer &buffer);

/// What the name holds after `name = value`, for a vector, an element of a buffer of vectors or a slice.
Value bindVector(Tracer &tracer, StringRef name, Value value);
/// `place = stored`, where `place` is a slice or what indexing by a vector gave.
void storeVector(Interpreter &python, Value place, Value stored);
/// The members that a slice has as a value.
std::optional<Value> vectorAttribute(Interpreter &python, Value vector, StringRef member);

} // namespace tw::language

// `T.Layout` and `T.Fragment`: an author's functions from an element's indices to its place.
//
// Invariant: each function is called once, on symbols, and what it gave is all that is kept.
#pragma once

#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {

constexpr int64_t maxLayoutExtent = int64_t{1} << 30;

class FunctionLayout final : public python::Object {
public:
  /// Makes a symbol for each axis; the caller sets the rest.
  FunctionLayout(const Exprs &exprs, ExprList shape, int64_t replicas = 1);
  std::string typeName() const override { return thread ? "fragment layout" : "layout"; }
  std::optional<Value> attribute(Interpreter &python, StringRef member) override;
  /// Gives the place of the element whose indices are the arguments.
  std::optional<Value> call(Interpreter &python, python::Arguments arguments) override;

  /// One of its expressions, at an element and a replica.
  Expr *apply(const Exprs &exprs, Expr *expr, ArrayRef<Expr *> element, Expr *replica = nullptr) const;
  ExprList placeOf(const Exprs &exprs, ArrayRef<Expr *> element) const;
  /// The extent of each index of the place. One that is not known is null.
  ExprList outputShape(const Exprs &exprs) const;
  /// The place as one index, row-major; null if an extent is not known.
  Expr *flatPlace(const Exprs &exprs) const;
  /// A fragment's holders and slots, over as many threads as it names, if digits can express them.
  std::optional<layout::Layout> toDigits(const Exprs &exprs) const;

  const ExprList shape;
  const int64_t replicas;
  ExprList variables;
  Expr *replica;
  ExprList place;         ///< Of a fragment, the slot; it may be left out.
  Expr *thread = nullptr; ///< Null unless it is a `T.Fragment`.
};

/// One with no place yet. In the manner of Call's accessors: after a failure it is a stand-in.
FunctionLayout *newLayout(Call &call, ExprList shape, Integer replicas = 1);

/// What `make_swizzled_layout` and its kin give.
class SwizzleRequest final : public python::Object {
public:
  explicit SwizzleRequest(int64_t panelBytes) : panelBytes(panelBytes) {}
  std::string typeName() const override { return "layout"; }
  const int64_t panelBytes; ///< The most that a panel may have.
};

Value annotateLayout(Call &call);

/// A call's `loop_layout` and `coalesced_width`, as attributes for its parallel loop or copy.
llvm::SmallVector<mlir::NamedAttribute, 2> layoutHintsOf(Call &call);
inline void applyHints(mlir::Operation *op, ArrayRef<mlir::NamedAttribute> hints) {
  for (mlir::NamedAttribute hint : hints)
    op->setAttr(hint.getName(), hint.getValue());
}
/// Puts them on the copy that was just emitted.
void applyHintsToCopy(Call &call, Tracer &tracer);

/// If the store is `r[i] = combine(r[i], v)` on a reducer, emits it as an update and returns true.
bool updateByAssignment(Tracer &tracer, Expr &element, Expr &value);

} // namespace tw::language

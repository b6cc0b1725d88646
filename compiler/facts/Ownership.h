// How a parallel loop indexes a fragment, and whether its threads hold what they touch.
//
// Invariant: `findMismatch` is exact or cautious. It gives nothing only if every thread holds every element that it
// touches, in a slot that does not depend on the thread, and every holder of a written element does the write.
#pragma once

#include "facts/Accesses.h"

namespace tw::facts {

/// One index of an access, in terms of the loop's variables. Axes of extent 1 are left out.
struct IndexPattern {
  enum class Kind : uint8_t {
    Linear,    ///< `sum(factor * variable)`, plus something that no parallel variable affects.
    Quotient,  ///< That sum, with nothing added, `/ divisor`.
    Remainder, ///< That sum, with nothing added, `% divisor`.
    Opaque,
  };
  struct Term {
    unsigned loopAxis;
    int64_t factor;
  };

  Kind kind = Kind::Linear;
  llvm::SmallVector<Term, 2> terms; ///< By rising factor.
  bool hasOffset = false;
  int64_t divisor = 1;

  bool isVariable() const { return kind == Kind::Linear && terms.size() == 1 && terms[0].factor == 1 && !hasOffset; }
  bool isInvariant() const { return kind == Kind::Linear && terms.empty(); }
};

llvm::SmallVector<IndexPattern, 2> patternsOf(const Access &access, tile::ParallelOp loop);

struct Mismatch {
  /// An element that `thread` touches without holding it, or holds without writing it. Empty if none was found,
  /// because the index is known only at run time or the slot varies.
  layout::Coordinates element;
  int64_t thread = 0;
  bool isUnwritten = false;
};

std::optional<Mismatch> findMismatch(const Access &access, tile::ParallelOp loop, const layout::Layout &loopLayout,
                                     const layout::Layout &fragmentLayout);

bool hasThreadDigits(const layout::Axis &axis);
/// Whether every thread holds the whole tile.
inline bool isEverywhere(const layout::Layout &layout) { return layout.replication() == layout.threads(); }

} // namespace tw::facts

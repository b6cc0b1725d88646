// The axes that run through a block's tiles, such as the rows of a product, and making one longer or shorter.
//
// Operations tie axes together: a copy those of its two sides, a gemm its M, N and K, and a parallel loop its variables
// to the axes that they index. Where nothing flows along a group of tied axes, two neighbouring blocks can be one with
// twice the extent, or one block two. Where only a gemm sums along it, two trips of a loop can be one.
//
// Invariant: every element is computed by the same operations as before, and in the same order.
#pragma once

#include "facts/Indices.h"
#include "ir/Int.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace tw::passes {

class TileAxes {
public:
  /// An axis of an allocation or of a region of a tensor, or a parallel loop's variable with 0.
  using Axis = std::pair<mlir::Value, unsigned>;

  explicit TileAxes(tile::LaunchOp launch);

  /// Whether the launch is made only of operations that are followed, none of which tells threads apart.
  bool isPlain() const { return isPlain_; }
  /// Counted from the last, which is 0.
  static Axis axisOf(mlir::Value region, unsigned fromEnd);
  bool areTied(Axis left, Axis right) const { return left == right || ties_.isEquivalent(left, right); }
  /// How many axes of an allocation, region or parallel loop are tied to `axis`.
  int countIn(mlir::Operation *op, Axis axis) const;
  /// The block index by which regions move along the axis, if there is one.
  tile::BlockIdOp blockIndexOf(Axis axis) const;

  bool canJoinBlocks(Axis axis, int64_t factor) const;
  bool canJoinTrips(Axis axis, mlir::scf::ForOp loop, int64_t factor) const;
  bool canHalve(Axis axis) const;
  /// Whether the second half of each tile would store nothing, as it lies past the results' end.
  bool overhangsByHalf(Axis axis) const;
  /// As `canJoinBlocks`, but gemms may sum along the axis if their results are only added to tensors by atomics. Those
  /// sums are then made in another order.
  bool canJoinSummingBlocks(Axis axis, int64_t factor) const;
  /// As `canJoinTrips`, but for a chain of gemms with atomic sums. Both bounds are multiples of the factor.
  bool canJoinSummingTrips(Axis axis, mlir::scf::ForOp loop, int64_t factor) const;

  // After each of these, the others must ask a new instance.
  void joinBlocks(Axis axis, int64_t factor);
  void joinTrips(Axis axis, mlir::scf::ForOp loop, int64_t factor);
  /// Makes two blocks of each, or one if the second would store nothing.
  void halve(Axis axis);

private:
  bool follow(mlir::Operation *op);
  void followRegion(tile::RegionOp region);
  void followAccess(mlir::Value buffer, mlir::ValueRange indices);
  void tieLongAxes(mlir::Value left, mlir::Value right, std::optional<unsigned> leftOut = std::nullopt);

  bool isFree(Axis axis) const;
  bool carries(mlir::Operation *op, Axis axis) const;
  bool isIndependentAlong(Axis axis) const;
  bool continuesAlong(Axis axis, mlir::Value counter) const;
  bool endsWithTensors(mlir::Operation *op, Axis axis, mlir::Value counter, mlir::Value count) const;
  bool startsAfresh(mlir::scf::ForOp loop, Axis axis) const;
  void resize(Axis axis, llvm::function_ref<int64_t(int64_t)> extentFor);

  tile::LaunchOp launch_;
  bool isPlain_ = true;
  llvm::EquivalenceClasses<Axis> ties_;
  /// Those that something slices, reduces, or indexes in a way that is not followed.
  llvm::SmallVector<Axis> pinned_;
  /// The K of each gemm.
  llvm::SmallVector<Axis> summed_;
};

} // namespace tw::passes

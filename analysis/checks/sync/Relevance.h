// Which ops, values and variables of a launch a script has to follow, and which threads go through them alike.
#pragma once

#include "analysis/checks/sync/Script.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace tw::checks::sync {

/// Whether an op waits, signals, or starts or ends a group of asynchronous work.
bool isSyncOp(mlir::Operation *op);

class Relevance {
public:
  Relevance(tile::LaunchOp launch, const Variance &variance);

  /// Follows what decides whether and how the op runs.
  void follow(mlir::Operation *op);
  /// Follows only what decides whether it runs.
  void enterAround(mlir::Operation *op);
  /// Computes an index or a condition as far as the threads agree on it.
  void wish(mlir::Value value);

  bool isEntered(mlir::Operation *op) const { return entered_.contains(op); }
  bool isNeeded(mlir::Value value) const { return controlling_.contains(value) || wished_.contains(value); }
  bool controls(mlir::Value value) const { return controlling_.contains(value); }
  bool isVariable(mlir::Value root) const { return variables_.contains(root); }
  /// Empty if there are too many.
  std::vector<Group> formGroups() const;

private:
  void need(mlir::Value value, ir::ThreadRange threads);
  void track(mlir::Value root);
  bool isOfThreadAlone(mlir::Value value);

  tile::LaunchOp launch_;
  const Variance &variance_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Operation *>> writers_;
  llvm::SetVector<mlir::Operation *> entered_;
  llvm::DenseSet<mlir::Value> controlling_, wished_, variables_;
  llvm::DenseMap<mlir::Value, bool> ofThreadAlone_;
  llvm::DenseSet<std::tuple<mlir::Value, int64_t, int64_t>> visited_;
  /// Values that follow from the thread's index alone, with the threads to whom they matter.
  llvm::SmallVector<std::pair<mlir::Value, ir::ThreadRange>> telling_;
};

} // namespace tw::checks::sync

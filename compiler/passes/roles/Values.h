// Runs statements on fingerprints in place of data, so that two orders of them can be compared.
//
// Invariant: a statement has the same fingerprint in two runs only if it read the same values in both.
#pragma once

#include "passes/roles/Script.h"

#include <map>

namespace tw::passes::roles {

/// One trip of a scope. The last of each loop's is where it ends, and holds nothing.
struct Trip {
  const Scope *scope;
  const Trip *parent = nullptr;
  int index = 0;
  /// The conditions under which it happens, each as one number.
  llvm::SmallVector<uint64_t, 2> guards;
  std::map<const Scope *, llvm::SmallVector<const Trip *, 0>> inner;
};

/// `areApart`, remembered.
class Separations {
public:
  bool operator()(const Touch &left, const Touch &right);

private:
  llvm::DenseMap<std::pair<const Touch *, const Touch *>, bool> known_;
};

/// Those of its trip, and the statement's own.
llvm::SmallVector<uint64_t, 2> guardsOf(const Statement &statement, const Trip &trip);

class Values {
public:
  /// The first read that went wrong on the way to a value.
  struct Cause {
    const Statement *statement = nullptr;
    const Touch *touch = nullptr;
  };

  /// `written` is the run in the written order, or null for that run itself. What `ignores` picks counts as no input.
  Values(Separations &areApart, const Values *written, llvm::function_ref<bool(const Touch &)> ignores)
      : areApart_(areApart), written_(written), ignores_(ignores) {}

  /// `slots` says which copy of its buffer each touch reaches. Gives a cause if the outcome is not the written one.
  Cause run(const Statement &statement, const Trip &trip, unsigned role, llvm::ArrayRef<int64_t> slots);

private:
  struct Value {
    uint64_t print = 0;
    Cause cause;
  };
  struct Write {
    const Touch *touch;
    Value value;
    /// Its place in the written order.
    size_t time;
    /// Writes with one key, unless it is 0, go to the same elements.
    uint64_t key;
    bool replacesAll;
    llvm::SmallVector<uint64_t, 2> guards;
  };
  struct Record {
    size_t time;
    llvm::SmallVector<uint64_t, 3> reads;
  };
  using Contents = std::vector<Write>;

  Value read(const Contents &contents, const Touch &touch, llvm::ArrayRef<uint64_t> guards);
  /// Returns whether it keeps its order with the writes that it may overlap.
  bool write(Contents &contents, Write next);

  Separations &areApart_;
  const Values *written_;
  llvm::function_ref<bool(const Touch &)> ignores_;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Contents> memory_;
  llvm::DenseMap<std::tuple<const Statement *, const Trip *, unsigned>, Value> results_;
  llvm::DenseMap<std::pair<const Statement *, const Trip *>, Record> records_;
};

} // namespace tw::passes::roles

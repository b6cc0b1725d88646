// What each role of an asked schedule does, in terms of the statements of the kernel as it was written.
//
// A scope is the kernel or one of its loops, and gives each role a list of steps for a trip. A pipeline is a ring of
// slots that its producers acquire and commit, and its consumers wait for and release.
#pragma once

#include "facts/Accesses.h"
#include "ir/Roles.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <deque>

namespace tw::passes::roles {

struct Scope;

struct Role {
  std::string name;
  ir::ThreadRange threads;
  int registers = 0; ///< 0: no `setmaxnreg`.
  /// All that it does to shared and tensor memory is tcgen05 work, so the tensor cores can arrive for it.
  bool onlyIssues = false;
};

struct Pipeline {
  llvm::StringRef name;
  int64_t depth = 1;
  const Scope *scope = nullptr; ///< Null if no role uses it.
  llvm::SmallVector<unsigned, 1> producers, consumers;
};

struct Touch {
  facts::Access access;
  /// Whether what the buffer held before the statement matters to it.
  bool reads = false;
  /// It always writes the whole buffer, or always the same elements in one trip of each of the scopes `along`.
  bool replacesAll = false;
  bool replacesOwn = false;
  llvm::SmallVector<const Scope *, 1> along;
  /// It is a gemm's accumulator, which the first trip of this scope replaces.
  const Scope *clearedBy = nullptr;
};

struct Guard {
  mlir::Value condition;
  bool holds;
};

/// An op with effects. Pure ops are no statements: they go wherever their results are needed.
struct Statement {
  mlir::Operation *op;
  llvm::StringRef name;
  const Scope *home;
  llvm::SmallVector<Guard, 1> guards;
  /// If it is a scope's loop, the rest is of its bounds or its condition alone.
  Scope *scope = nullptr;
  /// The statements whose results it or its guards need.
  llvm::SmallVector<const Statement *, 2> inputs;
  llvm::SmallVector<Touch, 3> touches;
  /// It only reads, so any role that needs its result can run it.
  bool isQuery = false;
  /// It does something that outlasts the block.
  bool isObservable = false;
  /// What it does depends on how many threads run it.
  bool countsThreads = false;

  /// "`copy_A`", or "line 12".
  std::string label() const;
  /// A variable's first value, say, which the author has no way to name. Each role keeps its own.
  bool setsVariable() const;
};

struct Step {
  enum class Kind : uint8_t { Run, Acquire, Commit, Wait, Release };

  Kind kind = Kind::Run;
  const Statement *statement = nullptr;
  /// Of a hand-over. A statement has one if it is a load that TMA may do, which then ends at that pipeline's commit.
  std::optional<unsigned> pipeline;
  /// It does the work of this many trips before.
  int lag = 0;
};

struct Scope {
  llvm::StringRef name;
  const Statement *loop = nullptr; ///< Null for the kernel.
  llvm::SmallVector<const Statement *> statements;
  /// For each role.
  std::vector<llvm::SmallVector<Step, 0>> steps;

  int lagOf(unsigned role) const;
};

struct Script {
  int threads = 0;
  std::vector<Role> roles;
  std::vector<Pipeline> pipelines;
  /// The kernel comes first.
  std::deque<Scope> scopes;
  std::deque<Statement> statements;
  /// The pipelines that hold each buffer. It has a slot for each combination of theirs.
  llvm::MapVector<mlir::Value, llvm::SmallVector<unsigned, 1>> holders;

  int64_t slotsOf(mlir::Value root) const;
};

inline bool isPrivate(tile::Scope scope) { return scope == tile::Scope::Fragment || scope == tile::Scope::Local; }
/// Whether two accesses to one root never meet, or may come in either order.
bool areApart(const facts::Access &left, const facts::Access &right);

/// The reason why a schedule cannot be followed, or nothing.
using Objection = std::optional<std::string>;

/// Keeps the first of them.
class Objector {
protected:
  template <typename... Parts>
  void object(const char *format, Parts &&...parts) {
    if (!objection_)
      objection_ = llvm::formatv(format, std::forward<Parts>(parts)...).str();
  }

  Objection objection_;
};

// The stages, in order.

/// Fills in the roles, with one more for each run of idle warps.
Objection castRoles(mlir::DictionaryAttr asked, Script &script);
/// Fills in the scopes and statements; `loops` are the names of the scopes.
Objection findStatements(tile::LaunchOp launch, llvm::ArrayRef<llvm::StringRef> loops, Script &script);
/// Fills in the pipelines and each role's steps.
Objection placeSteps(tile::LaunchOp launch, mlir::DictionaryAttr asked, Script &script);
/// Also settles which loads TMA may do, and which roles only issue.
Objection checkSteps(tile::LaunchOp launch, Script &script);
/// Gives every warp group its registers, if any role asks for some.
Objection splitRegisters(tile::LaunchOp launch, const Gpu &gpu, Script &script);
/// Looks for a hang, a race, or a result that differs from the written order's.
Objection rehearse(const Script &script);
void expand(tile::LaunchOp launch, const Script &script, bool usesTma);

} // namespace tw::passes::roles

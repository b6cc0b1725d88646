// Gives each fragment to one range of threads, so that every tile operation on it is carried out by its holders.
//
// A fragment belongs to the narrowest roles that use it. Wider operations on it move into those roles, and each role
// gets a fragment of its own. Where roles really exchange data through it, it becomes a shared tile, with a warning.
#include "facts/Ownership.h"
#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "ir/Roles.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;
using tw::ir::ThreadRange;

namespace tw::passes {
namespace {

/// Work is not moved into a role that would then hold more than this in each thread.
constexpr int64_t maxSlotsInRole = 256;

struct Use {
  facts::Access access;
  Operation *statement; ///< The op, or the parallel loop around it.
  ThreadRange threads;

  bool isCollective() const { return ir::isCollective(statement); }
};

class Assignment {
public:
  Assignment(tile::LaunchOp launch, PassContext &context) : launch_(launch), context_(context) {}

  void run() {
    // Moving an operation gives its other fragments new users.
    while (!context_.failed) {
      gather();
      if (llvm::none_of(uses_, [&](auto &entry) { return assign(facts::allocOf(entry.first), entry.second); }))
        return;
    }
  }

private:
  void gather() {
    uses_.clear();
    for (const facts::Access &access : facts::accessesOf(launch_))
      if (access.scope == tile::Scope::Fragment) {
        Operation *loop = access.op()->getParentOfType<tile::ParallelOp>();
        uses_[access.root].push_back({access, loop ? loop : access.op(), ir::threadsOf(access.op())});
      }
  }

  /// The ranges of tile operations that contain no other such range, with a role for each.
  static std::map<ThreadRange, tile::RoleOp> narrowestOf(ArrayRef<Use> uses) {
    std::map<ThreadRange, tile::RoleOp> all;
    for (const Use &use : uses)
      if (use.isCollective())
        all.try_emplace(use.threads, use.statement->getParentOfType<tile::RoleOp>());
    std::map<ThreadRange, tile::RoleOp> narrowest = all;
    std::erase_if(narrowest, [&](const auto &entry) {
      return llvm::any_of(llvm::make_first_range(all),
                          [&](ThreadRange other) { return other != entry.first && entry.first.contains(other); });
    });
    return narrowest;
  }

  bool hasGemmAt(Value fragment, ThreadRange threads) {
    return llvm::any_of(uses_.find(fragment)->second, [&](const Use &use) {
      return use.threads == threads && isa<tile::GemmOp, blackwell::GemmOp>(use.statement);
    });
  }

  /// With several owners each runs the statement, so it may change nothing but the fragment.
  bool canMove(const Use &use, size_t owners) {
    if (auto loop = dyn_cast<tile::ParallelOp>(use.statement);
        !use.isCollective() || (loop && facts::observesThreads(loop)))
      return false;
    return llvm::none_of(facts::accessesOf(use.statement), [&](const facts::Access &other) {
      return (owners > 1 && other.writes && other.root != use.access.root) ||
             (other.scope == tile::Scope::Fragment && hasGemmAt(other.root, use.threads));
    });
  }

  static void moveIntoRoles(Operation *statement, const std::map<ThreadRange, tile::RoleOp> &owners) {
    OpBuilder builder(statement);
    for (auto [threads, model] : owners) {
      if (!ir::threadsOf(statement).contains(threads))
        continue;
      auto role = tile::RoleOp::create(builder, statement->getLoc(), model.getName(), threads.first, threads.count,
                                       false, IntegerAttr());
      role.getBodyRegion().emplaceBlock().push_back(statement->clone());
    }
    statement->erase();
  }

  static void cloneForEach(tile::AllocOp fragment, ArrayRef<Use> uses, ArrayRef<ThreadRange> owners) {
    OpBuilder builder(fragment);
    for (ThreadRange owner : owners.drop_front()) {
      Value own = builder.clone(*fragment)->getResult(0);
      for (const Use &use : uses)
        if (owner.contains(use.threads))
          redirect(*use.access.operand, own);
    }
  }

  void moveToShared(tile::AllocOp fragment, ArrayRef<Use> uses) {
    const auto *stuck = llvm::find_if(uses, [](const Use &use) {
      if (!use.isCollective())
        return !isa<tile::LoadOp>(use.statement);
      return use.access.writes &&
             !isa<tile::StoreOp, tile::CopyOp, tile::FillOp, tile::ReduceOp, tile::ScanOp>(use.access.op());
    });
    if (stuck != uses.end()) {
      context_.fail(Code::Unsupported, stuck->access.op()->getLoc(),
                    llvm::formatv("`{0}` must be in registers here, but other threads than these use it too",
                                  fragment.getName()));
      return;
    }
    const Use *other = llvm::find_if(uses, [&](const Use &use) { return use.threads != uses.front().threads; });
    Diagnostic &warning = context_.warn(
        Code::LayoutConflict, other->access.op()->getLoc(),
        llvm::formatv("threads {0} to {1} use `{2}` here, and threads {3} to {4} use it earlier, so it lives "
                      "in shared memory",
                      other->threads.first, other->threads.end() - 1, fragment.getName(), uses.front().threads.first,
                      uses.front().threads.end() - 1));
    warning.related = {{ir::originOf(uses.front().access.op()->getLoc()).range, "the earlier use is here"},
                       {ir::originOf(fragment.getLoc()).range, "it is a fragment, which belongs to one role"}};
    tile::BufferType type = fragment.getType();
    fragment.getResult().setType(
        tile::BufferType::get(type.getContext(), type.getShape(), type.getDType(), tile::Scope::Shared));
    fragment.removeLayoutAttr();
  }

  /// Returns whether it changed anything.
  bool assign(tile::AllocOp fragment, ArrayRef<Use> uses) {
    std::map<ThreadRange, tile::RoleOp> roles = narrowestOf(uses);
    SmallVector<ThreadRange> owners(llvm::make_first_range(roles));
    auto wider = llvm::filter_to_vector(uses, [&](const Use &use) {
      return llvm::none_of(owners, [&](ThreadRange owner) { return owner.contains(use.threads); });
    });
    if (owners.empty() || (owners.size() == 1 && wider.empty()))
      return false;
    int64_t elements = llvm::product_of(fragment.getType().getShape(), int64_t{1});
    auto standsAlone = [&](ThreadRange owner) {
      auto sets = [&](const Use &use) {
        return use.access.writes && (use.threads.contains(owner) || owner.contains(use.threads));
      };
      return llvm::any_of(uses, sets) && (wider.empty() || elements <= maxSlotsInRole * owner.count) &&
             llvm::count_if(owners, [&](ThreadRange other) { return other.overlaps(owner); }) == 1;
    };
    if (!llvm::all_of(owners, standsAlone) ||
        !llvm::all_of(wider, [&](const Use &use) { return canMove(use, owners.size()); })) {
      moveToShared(fragment, uses);
    } else if (wider.empty()) {
      cloneForEach(fragment, uses, owners);
    } else {
      SetVector<Operation *> statements;
      for (const Use &use : wider)
        statements.insert(use.statement);
      for (Operation *statement : statements)
        moveIntoRoles(statement, roles);
    }
    return true;
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  llvm::MapVector<Value, SmallVector<Use>> uses_;
};

} // namespace

void assignFragments(tile::LaunchOp launch, PassContext &context) {
  if (!collect<tile::RoleOp>(launch).empty())
    Assignment(launch, context).run();
}

} // namespace tw::passes

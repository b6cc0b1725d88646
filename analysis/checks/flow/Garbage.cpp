#include "analysis/checks/flow/Garbage.h"

#include "analysis/checks/flow/BlockWalk.h"
#include "analysis/checks/flow/Boxes.h"
#include "analysis/checks/flow/Spread.h"

using namespace mlir;

namespace tw::checks {
namespace {

/// Visits for following garbage once some has been read, which few kernels need.
constexpr int64_t followingBudget = 20000;

/// Garbage in a buffer, or in what a use read, and the first read behind it.
struct Taint {
  Cells cells;
  UnwrittenRead origin;
  bool isEntire = false; ///< The use read nothing else.
  bool isRaw = false;    ///< The use is that first read.
};

class Follower final : BlockWalk {
public:
  Follower(const Uses &uses, Footprints &footprints, const Rehearsal &rehearsal)
      : BlockWalk(uses, footprints), rehearsal_(rehearsal), unwritten_(footprints.sizeOf(rehearsal.root), true) {
    std::fill_n(places_.begin(), threadVariable, rehearsal.block);
    for (const Use *use : uses.of(rehearsal.root)) {
      hasPlainWrite_ |= use->writes && !use->isUpdate;
      hasMaskedWrite_ |= use->writes && !use->isUpdate && isMasked(use->op());
      lanesDiffer_ |= use->writes && ((use->controlInputs & (threadInput | privateInput)) != 0 ||
                                      ir::threadsOf(use->op()).count < warpSize);
    }
  }

  std::optional<UnwrittenRead> run() {
    admitOtherRoles();
    visit(*uses_.launch().getBody());
    return found_;
  }

private:
  /// Roles that wait for each other do not run in the order in which they are written.
  void admitOtherRoles() {
    const Uses::List &list = uses_.of(rehearsal_.root);
    if ((list.front()->scope != tile::Scope::Shared && list.front()->scope != tile::Scope::Tmem) ||
        !ir::synchronizesByHand(uses_.launch()))
      return;
    for (const Use *write : list)
      if (write->writes && (!write->isUpdate || write->scope == tile::Scope::Tmem) &&
          llvm::any_of(list, [&](const Use *read) {
            return read->reads && ir::threadsOf(read->op()) != ir::threadsOf(write->op());
          }))
        clean(*write, ~blockInputs);
  }

  bool isDone(Block &block) const override {
    return &block == rehearsal_.skipped || footprints_.budget < 0 || (found_ && found_->result) ||
           (tainted_.empty() && loaded_.empty() && unwritten_.none());
  }

  bool holdsGarbage(Value root) const {
    return tainted_.contains(root) || (root == rehearsal_.root && unwritten_.any());
  }

  /// Goes to the followed thread. Gives false if it does not make the use, which is of its own buffer.
  bool enter(const Use &use) {
    ir::ThreadRange threads = ir::threadsOf(use.op());
    bool takesPart = threads.contains({rehearsal_.thread, 1});
    places_[threadVariable] = takesPart ? rehearsal_.thread - threads.first : 0;
    return takesPart || use.scope != tile::Scope::Local;
  }

  Inputs freeFor(const Use &use) const { return ~fixed_ & ~(use.scope == tile::Scope::Local ? threadInput : 0); }

  /// Whether a condition that cannot be evaluated may be what keeps the garbage out.
  bool isMask(Inputs inputs) const {
    return (inputs & ~variableInputs) != 0 &&
           (rehearsal_.skipped || (inputs & (privateInput | threadInput | loopInputs)) != 0);
  }

  /// A branch that a whole block takes, around all that is done to the buffer, cannot keep a read behind a write.
  bool holdsAllUses(Operation *control) const {
    const Uses::List &list = uses_.of(rehearsal_.root);
    return isa<scf::IfOp>(control) && (uses_.inputsOf(control) & threadInput) == 0 &&
           !control->getParentOfType<tile::ParallelOp>() && list.front()->isIn(control) && list.back()->isIn(control) &&
           commonBlockOf(*list.front(), *list.back()) != control->getBlock();
  }

  bool isMasked(Operation *op) const {
    for (Operation *control = op->getParentOp(); control != uses_.launch(); control = control->getParentOp())
      if (isMask(uses_.inputsOf(control)) && !holdsAllUses(control) &&
          !(rehearsal_.skipped && control->isAncestor(rehearsal_.skipped->getParentOp())) &&
          (isa<scf::IfOp>(control) || (uses_.inputsOf(control) & ~fixed_ & variableInputs) != 0))
        return true;
    return false;
  }

  bool passesMasks(const Taint &taint) const {
    return taint.isEntire && !rehearsal_.skipped &&
           (!hasPlainWrite_ || (taint.origin.accumulates && !(taint.isRaw && hasMaskedWrite_)));
  }

  void replace(const Use &write, const Cells &written, const Taint *fresh) {
    if (write.root == rehearsal_.root && unwritten_.anyCommon(written)) {
      unwritten_.reset(written);
      ++changes_;
    }
    if (!fresh && !tainted_.contains(write.root))
      return;
    Taint &taint = tainted_[write.root];
    Cells before = taint.cells;
    taint.cells.reset(written);
    if (fresh && taint.cells.none() && (before.none() || taint.origin.use != fresh->origin.use))
      taint.origin = fresh->origin;
    if (fresh) {
      taint.cells |= fresh->cells;
      taint.origin.isSure &= fresh->origin.isSure;
    }
    changes_ += before != taint.cells;
    if (taint.cells.none())
      tainted_.erase(write.root);
  }

  void clean(const Use &write, Inputs free) {
    if (holdsGarbage(write.root) && enter(write))
      replace(write, footprints_.of(write, places_, free & freeFor(write)).may, nullptr);
  }

  /// A gemm reads its accumulator unless it clears it, and foreign code may only write what it is given.
  bool isReading(const Use &use) {
    Value clear = clearOf(use.op());
    if (!use.reads || !clear || !use.writes)
      return use.reads && (!use.writes || use.isUpdate) && !isa<tile::AddressOp>(use.op());
    Executions &executions = footprints_.executionsOf(use.op());
    Executions::Slot clears = executions.watch(clear);
    executions.visit(ArrayRef(places_).take_front(executions.variables().size()));
    return executions[clears] == 0;
  }

  const Use *updateBy(const Use &read) const {
    const Uses::List &list = uses_.of(read.root);
    const auto *update = llvm::find_if(list, [&](const Use *use) { return use->old == &read; });
    return read.isUpdate ? &read : update == list.end() ? nullptr : *update;
  }

  std::optional<Taint> read(const Use &use) {
    if (!holdsGarbage(use.root) || !enter(use) || !isReading(use))
      return std::nullopt;
    Footprint footprint = footprints_.of(use, places_, freeFor(use));
    auto within = [&](const Cells &garbage) {
      Taint taint{footprint.known};
      taint.isEntire = footprint.may.any() && !footprint.may.test(garbage) && footprints_.budget >= 0;
      if (taint.isEntire)
        taint.cells = footprint.may;
      taint.cells &= garbage;
      return taint;
    };
    Taint taint = use.root == rehearsal_.root ? within(unwritten_) : Taint();
    taint.isRaw = taint.cells.any();
    if (taint.isRaw) {
      const Use *update = updateBy(use);
      taint.origin = {&use,           places_,
                      fixed_,         footprints_.elementOf(use, taint.cells.find_first()),
                      taint.isEntire, update && accumulationOf(*update)};
    } else if (auto held = tainted_.find(use.root); held != tainted_.end()) {
      taint = within(held->second.cells);
      taint.origin = held->second.origin;
    }
    if (taint.cells.none() || (isMasked(use.op()) && !passesMasks(taint)))
      return std::nullopt;
    taint.origin.isSure &= footprint.isSure && !rehearsal_.skipped;
    if (taint.isRaw && !std::exchange(hasRead_, true))
      footprints_.budget = std::max(footprints_.budget, followingBudget);
    bool isNeverWritten = llvm::none_of(uses_.of(use.root), [](const Use *other) { return other->writes; });
    if (taint.isRaw && taint.isEntire && !found_ && !rehearsal_.skipped && (taint.origin.accumulates || isNeverWritten))
      found_ = taint.origin;
    return taint;
  }

  /// Notes that garbage reaches an element. It is empty if its place is not known.
  bool reach(const Use &write, const Element &element, const Taint &taint, size_t cell, bool isSure, Taint &fresh) {
    if (write.scope == tile::Scope::Global) {
      bool isKnown = element.size() == write.shape().size();
      for (auto [index, size] : llvm::zip(element, write.shape())) {
        if (index < 0 || (size >= 0 && index >= size))
          return true;
        isKnown &= size >= 0 || index == 0;
      }
      if (!isKnown && !taint.isEntire)
        return true;
      isSure &= isKnown;
    } else if (element.size() == write.shape().size()) {
      auto [first, end] = footprints_.cellsOf(write, element);
      fresh.cells.set(first, end);
    }
    if (!fresh.origin.use) {
      fresh.origin = taint.origin;
      fresh.origin.isSure &= isSure;
      if (taint.isRaw && !taint.isEntire)
        fresh.origin.element = footprints_.elementOf(*taint.origin.use, cell);
    }
    return write.scope != tile::Scope::Global;
  }

  /// Garbage in all of a source is garbage in all that is computed from it.
  void flood(const Use &write, const Taint &taint, Inputs free, Taint &fresh) {
    Footprint footprint = footprints_.of(write, places_, free);
    fresh.cells |= footprint.known;
    if (!fresh.origin.use && footprint.known.any()) {
      fresh.origin = taint.origin;
      fresh.origin.isSure &= footprint.isSure;
    }
  }

  void spreadScalars(const Use &write, Taint &fresh) {
    for (const Source &source : sourcesOf(writtenValueOf(write.op()))) {
      auto loaded = loaded_.find(source.load);
      if (loaded == loaded_.end())
        continue;
      const Use &load = uses_.inside(source.load).front();
      Taint taint = loaded->second;
      bool isMaskedHere = isMasked(write.op()) || llvm::any_of(source.guards, [&](auto guard) {
                            return (uses_.inputsOf(guard.first) & ~variableInputs) != 0;
                          });
      // A local buffer in a parallel loop holds another element in each iteration.
      bool mixes = write.scope == tile::Scope::Local && write.op()->getParentOfType<tile::ParallelOp>();
      if ((isMaskedHere && !passesMasks(taint)) || (source.isLossy && load.root == write.root) || !enter(load) ||
          (source.crossesLanes && lanesDiffer_) ||
          (!taint.isEntire && (mixes || source.isLossy || source.crossesLanes)) || !enter(write))
        continue;
      taint.origin.isSure &= !source.isLossy;
      Inputs free = freeFor(write) & freeFor(load);
      if (taint.isEntire && source.guards.empty() && write.scope != tile::Scope::Global)
        flood(write, taint, lanesDiffer_ || !taint.origin.isEntire ? free : freeFor(write), fresh);
      else if (!mixes)
        spreadThroughScalars(uses_, footprints_, source, taint.cells, write, places_, free,
                             [&](const Element &element, size_t cell, bool isSure) {
                               return reach(write, element, taint, cell, isSure, fresh);
                             });
    }
  }

  void spreadRegions(const Use &from, Taint taint, const Use &write, Taint &fresh) {
    if (!enter(write) || (from.isOpenEnded && !taint.isEntire))
      return;
    // Zeros in the other operand would cancel integers.
    taint.origin.isSure &= !isa<tile::CallOp>(from.op()) && (taint.isEntire || !clearOf(from.op()) ||
                                                             isFloat(tile::bufferTypeOf(from.buffer).getDType()));
    if (taint.isEntire && write.scope != tile::Scope::Global)
      flood(write, taint, freeFor(write) & freeFor(from), fresh);
    else if (write.extents.empty())
      fresh.cells |= taint.cells;
    else if (!write.isOpenEnded)
      spreadOverRegions(footprints_, from, taint.cells, write, places_,
                        [&](const Element &element, size_t cell, bool isSure) {
                          return reach(write, element, taint, cell, isSure, fresh);
                        });
    if (!fresh.origin.use && fresh.cells.any())
      fresh.origin = taint.origin;
  }

  void visitStep(Operation *op) override {
    ArrayRef<Use> own = uses_.inside(op);
    for (const Use &use : own)
      for (Value offset : (use.placeInputs & ~variableInputs) != 0 ? use.offsets : ValueRange())
        if (steers(offset, op))
          return;
    SmallVector<std::pair<const Use *, Taint>, 1> taints;
    for (const Use &use : own)
      if (std::optional<Taint> taint = read(use))
        taints.emplace_back(&use, std::move(*taint));
    if (isa<tile::LoadOp>(op) && taints.empty())
      loaded_.erase(op);
    else if (isa<tile::LoadOp>(op))
      loaded_[op] = taints.front().second;
    for (const Use &write : own) {
      if (!write.writes)
        continue;
      Taint fresh{Cells(footprints_.sizeOf(write.root))};
      if (write.scope == tile::Scope::Global || !fresh.cells.empty()) {
        for (auto &[from, taint] : taints)
          spreadRegions(*from, taint, write, fresh);
        if (!loaded_.empty() && writtenValueOf(op))
          spreadScalars(write, fresh);
      }
      if (!fresh.origin.use)
        clean(write, ~Inputs{0});
      else if (write.scope == tile::Scope::Global)
        conclude(fresh.origin, op);
      else if (enter(write))
        replace(write, footprints_.of(write, places_, freeFor(write)).may, &fresh);
    }
  }

  void conclude(const UnwrittenRead &origin, Operation *result) {
    found_ = origin;
    found_->result = result;
  }

  /// Garbage that decides a branch or an index need go no further.
  bool steers(Value value, Operation *op) {
    for (const Source &source : loaded_.empty() ? SmallVector<Source>() : sourcesOf(value)) {
      auto loaded = loaded_.find(source.load);
      if (loaded == loaded_.end() || !loaded->second.isEntire || !source.guards.empty() || source.crossesLanes ||
          isMasked(op) || source.load->getBlock() != op->getBlock() || (source.isLossy && isa<scf::IfOp>(op)))
        continue;
      conclude(loaded->second.origin, op);
      found_->isSure = false;
      return true;
    }
    return false;
  }

  void visitCondition(scf::IfOp branch) override {
    if (branch.getNumResults() == 0)
      steers(branch.getCondition(), branch);
  }

  void leave(Operation *op) override {
    for (const Use &use : loaded_.empty() ? ArrayRef<Use>() : uses_.inside(op))
      loaded_.erase(use.op());
  }

  bool needsSteps(Operation *loop) const override {
    return !loaded_.empty() ||
           llvm::any_of(uses_.inside(loop), [&](const Use &use) { return use.reads && holdsGarbage(use.root); });
  }

  void skip(Operation *loop) override {
    for (const Use &use : uses_.inside(loop))
      if (Value clear = clearOf(use.op());
          use.writes && (!use.isUpdate || (clear && !clear.getDefiningOp<arith::ConstantOp>())))
        clean(use, ~Inputs{0});
  }

  const Rehearsal &rehearsal_;
  Cells unwritten_;
  DenseMap<Value, Taint> tainted_;
  DenseMap<Operation *, Taint> loaded_;
  bool hasPlainWrite_ = false;
  bool hasMaskedWrite_ = false;
  bool lanesDiffer_ = false;
  bool hasRead_ = false;
  std::optional<UnwrittenRead> found_;
};

} // namespace

std::optional<UnwrittenRead> followGarbage(const Uses &uses, Footprints &footprints, const Rehearsal &rehearsal) {
  return Follower(uses, footprints, rehearsal).run();
}

} // namespace tw::checks

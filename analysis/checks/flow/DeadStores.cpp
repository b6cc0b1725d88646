// `dead-store`: follows each write forward, along every path, until it is read or overwritten.
//
// Invariant: a read counts if it may overlap the write, and a later write only if it surely covers it.
#include "analysis/checks/flow/Rules.h"
#include "analysis/checks/flow/Untraced.h"
#include "ir/Holds.h"
#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/Thread.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace tw::checks {
namespace {

/// Uses that are looked at for one launch.
constexpr int64_t maxSteps = 20000;

struct Fate {
  bool isRead = false;
  const Use *overwriter = nullptr;
  /// If only its last iteration's write is read: the loop.
  Operation *loop = nullptr;
};

class Tracker {
public:
  Tracker(const Uses &uses, Boxes &boxes) : uses_(uses), boxes_(boxes) {}

  Fate fateOf(const Use &write) {
    Fate repeated;
    Inputs moving = privateInput;
    for (Operation *op = write.op(); op != uses_.launch(); op = op->getParentOp()) {
      Block *level = op->getBlock();
      Operation *control = level->getParentOp();
      Fate fate = scan(write, level, uses_.inside(op).end(), moving, false);
      if (fate.isRead || fate.overwriter)
        return fate.isRead && repeated.loop ? repeated : fate;
      if (isa<scf::WhileOp>(control) && llvm::any_of(uses_.inside(control), [&](const Use &use) {
            return use.root == write.root && use.reads && !use.isIn(level);
          }))
        return {true};
      if (!isa<scf::ForOp, scf::WhileOp, tile::ParallelOp>(control) || !boxes_.mayExceed(control, 1))
        continue;
      moving |= uses_.variablesOf(control) | dataInput;
      Fate next = scan(write, level, uses_.inside(control).begin(), moving, true);
      if (next.isRead)
        return repeated.loop ? repeated : next;
      if (next.overwriter && !repeated.loop && isa<scf::ForOp>(control) && differsByIteration(write, control))
        repeated = {false, next.overwriter, control};
    }
    if (write.scope == tile::Scope::Global)
      return repeated.loop ? repeated : Fate{true};
    return {};
  }

private:
  /// A write under a test keeps the last match, which is an idiom. An update under one is not.
  bool differsByIteration(const Use &write, Operation *loop) const {
    Value value = writtenValueOf(write.op());
    return (write.isUpdate || !isConditional(write.op(), &loop->getRegion(0).front())) &&
           (!value || (uses_.inputsOf(value) & (uses_.variablesOf(loop) | dataInput | privateInput)) != 0);
  }

  /// Whether a read serves only to update the same place.
  bool onlyUpdates(const Use &read) const {
    if (read.isUpdate || !isa<tile::LoadOp>(read.op()))
      return read.isUpdate && read.op()->use_empty();
    return llvm::all_of(sinksOf(read.op()->getResult(0)), [&](OpOperand *sink) {
      return isa<tile::StoreOp>(sink->getOwner()) && sink->getOperandNumber() == 0 &&
             uses_.inside(sink->getOwner()).front().root == read.root &&
             uses_.isSamePlace(uses_.inside(sink->getOwner()).front(), read);
    });
  }

  /// Looks at the uses in `level` from `first` on. In a later iteration an update only hands the value on, and is
  /// judged by itself.
  Fate scan(const Use &write, Block *level, const Use *first, Inputs moving, bool isLaterIteration) {
    const Uses::List &list = uses_.of(write.root);
    Fate fate;
    bool isHandedOn = false;
    for (const Use *use : llvm::make_range(llvm::lower_bound(list, first), list.end())) {
      Operation *statement = level->findAncestorOpInBlock(*use->op());
      if (!statement || (fate.overwriter && !fate.overwriter->isIn(statement)))
        break;
      if (++steps_ > maxSteps)
        return {true};
      if (!boxes_.mayOverlap(write, *use))
        continue;
      bool isFresh = fate.overwriter && use->op()->getBlock() == fate.overwriter->op()->getBlock() &&
                     uses_.isSamePlace(*fate.overwriter, *use);
      bool handsOn = isLaterIteration && write.scope != tile::Scope::Global && use->reads && onlyUpdates(*use);
      if (use->reads && !isFresh && !handsOn)
        return {true};
      isHandedOn |= handsOn;
      if (!fate.overwriter && !isHandedOn && boxes_.overwrites(*use, level, write, moving, false))
        fate.overwriter = use;
    }
    return fate;
  }

  const Uses &uses_;
  Boxes &boxes_;
  int64_t steps_ = 0;
};

/// Whether something may read a buffer at a time that the order of the program does not show.
bool isReadAtAnyTime(const Uses &uses, const Uses::List &list) {
  if (llvm::any_of(list, [](const Use *use) {
        return isa<tile::AddressOp, tile::AtomicOp>(use->op()) || (isa<tile::PeerCopyOp>(use->op()) && use->writes);
      }))
    return true;
  if (isOverlaid(*list.front()))
    return true;
  if (list.front()->scope != tile::Scope::Shared && list.front()->scope != tile::Scope::Tmem)
    return false;
  return llvm::any_of(list,
                      [&](const Use *use) { return ir::threadsOf(use->op()) != ir::threadsOf(list.front()->op()); }) &&
         ir::synchronizesByHand(uses.launch());
}

/// A macro that returns a buffer leaves it to each caller whether to use it.
bool isReturnedByMacro(const Use &write, Context &context) {
  const syntax::Node *node = ir::originOf(write.location()).calls.empty() ? nullptr : context.nodeAt(write.location());
  const syntax::Node *macro = node;
  while (macro && !macro->is(syntax::Kind::Def))
    macro = syntax::parentOf(*macro);
  if (!macro)
    return false;
  const syntax::Node &statement = *syntax::statementOf(*node);
  auto mentions = [](const syntax::Node &part, StringRef name) {
    bool isFound = false;
    syntax::walk(
        part, [&](const syntax::Node &each) { return !(isFound |= each.is(syntax::Kind::Name) && each.text == name); });
    return isFound;
  };
  // A lone result is what the macro is called for.
  const syntax::Node &last = *(*macro)[3].children.back();
  return last.is(syntax::Kind::Return) && last.children[0] && last[0].is(syntax::Kind::Tuple) &&
         llvm::any_of(last[0].children, [&](const syntax::Node *item) {
           return item->is(syntax::Kind::Name) && mentions(statement, item->text);
         });
}

void reportRepeated(const Use &write, const Fate &fate, Context &context) {
  const Use &overwriter = *fate.overwriter;
  StringRef name = facts::nameOf(write.buffer);
  bool isOwn = &overwriter == &write || !write.isUpdate;
  Diagnostic &finding = context.report(
      Code::DeadStore, Severity::Warning, (isOwn ? write : overwriter).location(),
      isOwn
          ? llvm::formatv(
                "each iteration overwrites what the one before wrote to `{0}`, unread\nOnly the last iteration counts.",
                name)
                .str()
          : llvm::formatv("this wipes what earlier iterations accumulated in `{0}`\nNothing reads it in between, so "
                          "only the last iteration counts.",
                          name)
                .str());
  relate(finding, fate.loop->getLoc(), "this is the loop");
  if (!isOwn)
    relate(finding, write.location(), "it is accumulated here");
  const syntax::Node *node = context.nodeAt(overwriter.location());
  const syntax::Node *header = context.nodeAt(fate.loop->getLoc());
  const syntax::Node *loop = header ? syntax::statementOf(*header) : nullptr;
  if (!node || !loop || !loop->contains(*node) || !node->is(syntax::Kind::Call))
    return;
  auto serial = cast<scf::ForOp>(fate.loop);
  StringRef index = ir::givenName(serial.getInductionVar());
  if (isa<tile::GemmOp>(overwriter.op()) && !index.empty() &&
      context.indices.rangeOf(serial.getLowerBound()).isWithin(0, 0))
    finding.fixes.push_back({llvm::formatv("clear only when `{0} == 0`", index),
                             {syntax::setArgument(*node, 6, "clear_accum", index + " == 0")}});
  else if (!isOwn && isa<tile::FillOp>(overwriter.op()))
    finding.fixes.push_back(
        {"move this before the loop",
         {syntax::insertBefore(*loop, node->source()), syntax::remove(*syntax::statementOf(*node))}});
}

void report(const Uses &uses, const Use &write, const Fate &fate, Context &context) {
  if (fate.loop)
    return reportRepeated(write, fate, context);
  StringRef name = facts::nameOf(write.buffer);
  Diagnostic &finding =
      context.report(Code::DeadStore, Severity::Warning, write.location(),
                     llvm::formatv("what this writes to `{0}` is {1}", name,
                                   fate.overwriter ? "overwritten before anything reads it" : "never read"));
  if (fate.overwriter)
    return relate(finding, fate.overwriter->location(), "it is overwritten here");
  // The source of a staging copy may have been stored in place of its destination.
  if (isa<tile::CopyOp>(write.op()))
    for (const Use *use : uses.of(uses.inside(write.op()).front().root))
      if (use > &write && use->reads && use->scope != tile::Scope::Global)
        return relate(finding, use->location(), llvm::formatv("this reads `{0}` instead", facts::nameOf(use->buffer)));
}

} // namespace

void checkDeadStores(const Uses &uses, Boxes &boxes, Context &context) {
  Tracker tracker(uses, boxes);
  SmallVector<std::pair<const Use *, Fate>> dead;
  for (const auto &[root, list] : uses.byRoot()) {
    if (!isAuthored(*list.front()) || isReadAtAnyTime(uses, list))
      continue;
    for (const Use *use : list)
      if (use->writes && !writesConstant(*use) && !isa<tile::CallOp>(use->op()))
        if (Fate fate = tracker.fateOf(*use); !fate.isRead)
          dead.emplace_back(use, fate);
  }
  if (dead.empty())
    return;
  // A line of a macro or of a loop over a list is needed if any of its copies is.
  std::set<SourceRange> needed;
  for (const Use &use : uses.all())
    if (use.writes && !llvm::is_contained(llvm::make_first_range(dead), &use))
      needed.insert(ir::originOf(use.location()).range);
  bool isWatched = ir::holdsAny<thread::GridSyncOp, thread::ClusterArriveOp, scf::WhileOp>(uses.launch());
  DenseSet<Value> reported;
  for (auto &[write, fate] : llvm::reverse(dead))
    if (!(isWatched && write->scope == tile::Scope::Global) &&
        needed.insert(ir::originOf(write->location()).range).second && reported.insert(write->root).second &&
        (fate.overwriter || !isReturnedByMacro(*write, context)) &&
        !isNamedInUntracedCode(uses, *write, fate.loop ? nullptr : fate.overwriter, context))
      report(uses, *write, fate, context);
}

} // namespace tw::checks

#include "passes/Conflicts.h"

#include "facts/Formula.h"
#include "facts/Ownership.h"
#include "ir/Location.h"
#include "ir/Roles.h"
#include "passes/Reduction.h"
#include "passes/Rewrite.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using tw::layout::Coordinates;
using tw::layout::Layout;

namespace tw::passes {
namespace {

constexpr int64_t maxTouches = 1 << 17;

const Layout &layoutOf(tile::AllocOp fragment) { return fragment.getLayoutAttr().getValue(); }

/// The first thread of the widest role that uses a fragment.
int64_t firstThreadOf(tile::AllocOp fragment) {
  int64_t first = INT64_MAX;
  for (Operation *user : fragment->getUsers())
    if (!isa<tile::RegionOp>(user))
      first = std::min(first, ir::threadsOf(user).first);
    else
      for (Operation *op : user->getUsers())
        first = std::min(first, ir::threadsOf(op).first);
  return first == INT64_MAX ? 0 : first;
}

struct Touch {
  int64_t thread; ///< In the block.
  int64_t slot;   ///< Of the loop.
  Coordinates element;
};

/// Visits the elements that each thread touches, as far as no data decides them, until `visit` gives false. The serial
/// loops around the access advance together.
void forEachTouch(const facts::Access &access, const Layout &held, function_ref<bool(const Touch &)> visit) {
  auto loop = access.op()->getParentOfType<tile::ParallelOp>();
  if (loop && !loop.getLayoutAttr())
    return;
  ir::ThreadRange threads = ir::threadsOf(access.op());
  Layout iterations = loop ? loop.getLayoutAttr().getValue() : Layout({}, threads.count);
  facts::Formula formula;
  auto add = [&](Value value) { return formula.add(value); };
  auto indices = llvm::map_to_vector(facts::elementOf(access), add);
  auto variables = llvm::map_to_vector(loop ? ValueRange(loop.getBody()->getArguments()) : ValueRange(), add);
  facts::Indices facts;
  SmallVector<std::tuple<facts::Formula::Slot, facts::Range, int64_t>> serials;
  int64_t trips = 1;
  for (facts::Formula::Slot slot = 0; slot < formula.size(); ++slot)
    if (Value input = formula.inputAt(slot); input && scf::getForInductionVarOwner(input))
      if (facts::Range range = facts.rangeOf(input); range.isWithin(0, INT32_MAX)) {
        serials.emplace_back(slot, range, facts.alignmentOf(input));
        trips = std::max(trips, (range.high - range.low) / facts.alignmentOf(input) + 1);
      }
  for (unsigned axis : {0, 1, 2})
    formula.set(formula.blockIndex(axis), 0);

  int64_t slots = iterations.slots();
  for (int64_t step = 0; step < std::min(trips * slots * iterations.threads(), maxTouches); ++step) {
    int64_t thread = step % iterations.threads();
    Touch touch{threads.first + thread, step / iterations.threads() % slots};
    Coordinates iteration = iterations.elementAt(thread, touch.slot);
    for (auto [variable, coordinate] : llvm::zip_equal(variables, iteration))
      formula.set(variable, coordinate);
    for (auto [variable, range, stride] : serials)
      formula.set(variable, std::min(range.low + step / iterations.threads() / slots * stride, range.high));
    formula.set(formula.threadIndex(), touch.thread);
    formula.evaluate();
    for (facts::Formula::Slot index : indices) {
      if (!formula[index])
        return;
      touch.element.push_back(formula[index].value_or(0));
    }
    if (iterations.contains(iteration) && held.contains(touch.element) && !visit(touch))
      return;
  }
}

std::string formatElement(ArrayRef<int64_t> element) {
  return llvm::formatv("[{0}]", llvm::make_range(element.begin(), element.end()));
}

/// The fragment that a tile was made for: the first write to the tile copies it.
tile::AllocOp fragmentMovedThrough(ArrayRef<facts::Access> accessesOfTile) {
  return facts::allocOf(accessesOfTile.front().op()->getOperand(0).getDefiningOp<tile::LoadOp>().getBuffer());
}

Conflict conflictOf(const facts::Access &access, const Placement &fragment, const Layout &held) {
  Conflict conflict{.origin = ir::originOf(access.op()->getLoc())};
  if (tile::AllocOp partner = partnerOf(access); partner && !partner.getName().contains('.'))
    std::tie(conflict.partner, conflict.partnerOrigin) =
        std::pair(partner.getName().str(), ir::originOf(partner.getLoc()));
  conflict.needs.resize(llvm::product_of(fragment.shape, int64_t{1}));
  forEachTouch(access, held, [&](const Touch &touch) {
    Conflict::Need &need = conflict.needs[positionOf(touch.element, fragment.shape)];
    bool isMismatch = !held.holds(touch.thread - fragment.firstThread, touch.element);
    if (need.thread < 0 || (isMismatch && !need.isMismatch))
      need = {static_cast<int32_t>(touch.thread), isMismatch};
    return true;
  });
  return conflict;
}

/// A fragment's conflict as its partner sees it.
Conflict mirrored(Conflict conflict, const Placement &fragment, const Layout &held) {
  std::tie(conflict.partner, conflict.partnerOrigin) = std::pair(fragment.name, fragment.origin);
  for (int64_t thread = held.threads(); thread-- > 0;)
    for (int64_t slot = 0; slot < held.slots(); ++slot)
      if (Coordinates element = held.elementAt(thread, slot); held.contains(element))
        conflict.needs[positionOf(element, fragment.shape)].thread =
            static_cast<int32_t>(fragment.firstThread + thread);
  return conflict;
}

/// Of the accesses that were pointed at a tile, the one with the most mismatches stands for the conflict.
void addConflict(tile::AllocOp moved, const DenseMap<Operation *, size_t> &places, std::vector<Placement> &placements) {
  constexpr size_t maxTried = 4;
  SmallVector<facts::Access> accesses = facts::accessesOf(moved->getParentOp());
  llvm::erase_if(accesses, [&](const facts::Access &access) { return access.root != moved.getResult(); });
  tile::AllocOp fragment = fragmentMovedThrough(accesses);
  auto place = places.find(fragment);
  if (place == places.end() || belongsToReducer(fragment))
    return;
  Placement &placement = placements[place->second];
  auto mismatchesOf = [](const Conflict &conflict) {
    return llvm::count_if(conflict.needs, [](Conflict::Need need) { return need.isMismatch; });
  };
  std::optional<Conflict> worst;
  for (const facts::Access &access : ArrayRef(accesses).drop_front().take_front(maxTried))
    if (facts::elementOf(access).size() == placement.shape.size())
      if (Conflict conflict = conflictOf(access, placement, layoutOf(fragment));
          !worst || mismatchesOf(conflict) > mismatchesOf(*worst))
        worst = std::move(conflict);
  if (!worst)
    return;
  placement.conflicts.push_back(*worst);
  for (Placement &other : placements)
    if (other.name == worst->partner && other.origin == worst->partnerOrigin && other.shape == placement.shape)
      other.conflicts.push_back(mirrored(*worst, placement, layoutOf(fragment)));
}

} // namespace

tile::AllocOp partnerOf(const facts::Access &access) {
  auto loop = access.op()->getParentOfType<tile::ParallelOp>();
  if (!loop || !loop.getLayoutAttr() || !llvm::equal(access.indices(), loop.getBody()->getArguments()))
    return {};
  for (const facts::Access &other : facts::accessesOf(loop))
    if (other.scope == tile::Scope::Fragment && other.root != access.root &&
        llvm::equal(other.indices(), access.indices()) &&
        facts::allocOf(other.root).getLayoutAttr() == loop.getLayoutAttr())
      return facts::allocOf(other.root);
  return {};
}

std::string describeConflict(const facts::Access &access) {
  tile::AllocOp fragment = facts::allocOf(access.root);
  const Layout &held = layoutOf(fragment);
  StringRef name = authorsName(fragment);
  int64_t first = firstThreadOf(fragment);
  std::optional<Touch> stray;
  std::optional<Touch> leader;
  std::string registers;
  forEachTouch(access, held, [&](const Touch &touch) {
    if (!held.holds(touch.thread - first, touch.element))
      stray = touch;
    else if (!leader || leader->slot != touch.slot || leader->thread >= touch.thread)
      leader = touch;
    else if (registers.empty() && held.slotOf(leader->element) != held.slotOf(touch.element))
      registers = llvm::formatv("threads {0} and {1} need `{2}{3}` and `{2}{4}` at once, from different registers",
                                leader->thread, touch.thread, name, formatElement(leader->element),
                                formatElement(touch.element));
    return !stray;
  });
  if (stray) {
    std::string element = formatElement(stray->element);
    int64_t holder = first + held.firstHolder(stray->element);
    tile::AllocOp partner = partnerOf(access);
    if (!partner)
      return llvm::formatv("`{0}{1}` is in thread {2} but is needed in thread {3}", name, element, holder,
                           stray->thread);
    auto owner = [](tile::AllocOp alloc) {
      return alloc.getName().ends_with(".operand") ? "the gemm" : ("`" + authorsName(alloc) + "`").str();
    };
    return llvm::formatv("element {0} is in thread {1} for {2} and thread {3} for {4}", element, holder,
                         owner(fragment), stray->thread, owner(partner));
  }
  if (!registers.empty())
    return registers;
  Coordinates origin(held.axes().size(), 0);
  for (int64_t thread = 0; thread < held.threads(); ++thread)
    if (!held.holds(thread, origin))
      return llvm::formatv("`{0}{1}` is in thread {2}, and it is not known before the launch that thread {3} does not "
                           "need it",
                           name, formatElement(origin), first, first + thread);
  return llvm::formatv("threads {0} and {1} both hold `{2}{3}`, but only one of them may write it here", first,
                       first + 1, name, formatElement(origin));
}

std::vector<Placement> placementsOf(ModuleOp module) {
  std::vector<Placement> placements;
  for (auto func : module.getOps<tile::FuncOp>())
    for (auto [index, launch] : llvm::enumerate(func.getOps<tile::LaunchOp>())) {
      DenseMap<Operation *, size_t> places;
      for (auto alloc : launch.getOps<tile::AllocOp>()) {
        if (alloc.getName().contains('.') || alloc->use_empty() || alloc.getArrivals() ||
            alloc.getType().getScope() == tile::Scope::Tmem || !(alloc.getLayoutAttr() || alloc.getOffset()))
          continue;
        places[alloc] = placements.size();
        Placement &placement =
            placements.emplace_back(Placement{alloc.getName().str(), ir::originOf(alloc.getLoc()), index,
                                              Coordinates(alloc.getType().getShape()), alloc.getType().getDType()});
        if (alloc.getType().getScope() != tile::Scope::Shared) {
          placement.holders = layoutOf(alloc);
          placement.firstThread = firstThreadOf(alloc);
          continue;
        }
        placement.tile = sharedLayoutOf(alloc);
        placement.offsetBytes = static_cast<int64_t>(alloc.getOffset().value_or(0));
        placement.slotBytes = slotBytesOf(alloc);
        placement.slots = static_cast<int64_t>(alloc.getSlots().value_or(1));
      }
      for (auto alloc : launch.getOps<tile::AllocOp>())
        if (alloc.getName().ends_with(movedSuffix))
          addConflict(alloc, places, placements);
    }
  llvm::stable_sort(placements, [](const Placement &left, const Placement &right) {
    return std::tie(left.launch, left.origin) < std::tie(right.launch, right.origin);
  });
  for (Placement &placement : placements)
    llvm::stable_sort(placement.conflicts,
                      [](const Conflict &left, const Conflict &right) { return left.origin < right.origin; });
  return placements;
}

} // namespace tw::passes

// Gives every fragment and every static parallel loop a layout. It never fails: where demands conflict, one wins,
// and `convert-layouts` mends the others.
//
// Layouts spread from gemm operands to the loops that cover them, and on to the fragments that those loops touch. When
// nothing more follows, the largest loop left gets the layout that suits its memory accesses, and spreading goes on.
// If that ends in conflicts, it starts again a few times, letting a loop that lost choose first.
#include "ir/LayoutHints.h"
#include "ir/Roles.h"
#include "passes/Contiguity.h"
#include "passes/Derive.h"
#include "passes/PackedRuns.h"
#include "passes/Pass.h"
#include "passes/ReducedRows.h"
#include "passes/Reduction.h"

#include "llvm/ADT/MapVector.h"

#include <deque>
#include <map>

using namespace mlir;
using tw::facts::IndexPattern;
using tw::layout::Layout;

namespace tw::passes {
namespace {

/// Axes are not kept whole in each thread, just to avoid a conversion, if that takes more slots than this.
constexpr int64_t maxWholeSlots = 256;
/// A fragment this small is put in every thread when its readers disagree.
constexpr int64_t maxReplicatedSlots = 32;

struct Loop;

struct Use {
  facts::Access access;
  SmallVector<IndexPattern, 2> patterns;
  Loop *loop;
  bool coversLoop; ///< Every variable of the loop picks part of the element.

  tile::AllocOp fragment() const { return facts::allocOf(access.root); }
  bool writes() const { return facts::replacesElement(access); }
  bool accumulates() const { return isa<tile::AccumulateOp>(access.op()); }
};

struct Loop {
  tile::ParallelOp op;
  LoopWishes wishes;
  int64_t size = 1;
  int64_t threads = 1;
  std::vector<Use> uses;
};

template <typename Op>
const Layout *layoutOf(Op op) {
  return op.getLayoutAttr() ? &op.getLayoutAttr().getValue() : nullptr;
}

template <typename Op>
void assign(Op op, const Layout &layout) {
  op.setLayoutAttr(tile::LayoutAttr::get(op.getContext(), layout));
}

bool coversLoop(ArrayRef<IndexPattern> patterns, ArrayRef<int64_t> shape) {
  SmallVector<layout::Piece> pieces;
  for (const IndexPattern &pattern : patterns)
    llvm::append_range(pieces, pattern.terms);
  llvm::sort(pieces, [](const layout::Piece &left, const layout::Piece &right) { return left.stride < right.stride; });
  SmallVector<int64_t> reach(shape.size(), 1);
  for (const layout::Piece &piece : pieces)
    if (piece.stride <= reach[piece.variable])
      reach[piece.variable] = std::max(reach[piece.variable], piece.stride * piece.extent);
  return llvm::equal(reach, shape, std::greater_equal());
}

/// Whether each iteration takes the next few elements of a row, in a serial loop of its own.
bool stepsByRuns(const facts::Access &access, Value variable) {
  auto run = dyn_cast<scf::ForOp>(access.op()->getParentOp());
  std::optional<APInt> trips = run ? run.getStaticTripCount() : std::nullopt;
  if (!trips || access.indices().empty())
    return false;
  facts::LinearForm column = facts::linearFormOf(access.indices().back());
  return llvm::is_contained(column.terms, std::pair(variable, trips->getSExtValue())) &&
         llvm::is_contained(column.terms, std::pair(run.getInductionVar(), int64_t{1}));
}

bool isPartial(tile::AllocOp fragment) { return fragment->hasAttr(facts::partialAttr); }

Layout everywhere(tile::AllocOp fragment) {
  return Layout::replicated(fragment.getType().getShape(), facts::holderCountOf(fragment));
}

/// What an attempt does differently from the first.
struct Priorities {
  /// These choose their layouts before larger loops do, the last first.
  SmallVector<tile::ParallelOp> leaders;
  /// Every thread is to hold these.
  SmallVector<tile::AllocOp> replicated;
};

struct Outcome {
  SmallVector<std::pair<tile::ParallelOp, tile::AllocOp>> conflicts;
  int64_t movedElements = 0;
  int64_t slots = 0;
};

int64_t elementsOf(tile::AllocOp fragment) { return llvm::product_of(fragment.getType().getShape(), int64_t{1}); }

class Inference {
public:
  Inference(tile::LaunchOp launch, const Gpu &gpu, const Priorities &priorities)
      : launch_(launch), gpu_(gpu), leaders_(priorities.leaders), reduces_(collect<tile::ReduceOp>(launch)) {
    llvm::copy_if(reduces_, std::back_inserter(reducesOfPartials_),
                  [](tile::ReduceOp reduce) { return isPartial(facts::allocOf(reduce.getSource())); });
    for (tile::ParallelOp op : collect<tile::ParallelOp>(launch))
      if (std::optional<SmallVector<int64_t, 4>> shape = op.getStaticShape())
        addLoop(op, *shape);
    for (Loop &loop : loops_) {
      bySize_.push_back(&loop);
      for (const Use &use : loop.uses)
        usesOf_[use.fragment()].push_back(&use);
    }
    llvm::stable_sort(bySize_, [](const Loop *left, const Loop *right) { return left->size > right->size; });
    shareVectorWidths();
    findWholeAxes();
    for (tile::AllocOp fragment : priorities.replicated)
      for (size_t axis = 0; axis < fragment.getType().getRank(); ++axis)
        keepWhole(fragment, axis);
    // A reducer that is updated outside these loops could be updated in any thread.
    for (const facts::Access &access : facts::accessesOf(launch))
      if (auto loop = access.op()->getParentOfType<tile::ParallelOp>();
          isa<tile::AccumulateOp>(access.op()) && (!loop || !loop.getStaticShape()))
        assign(facts::allocOf(access.root), everywhere(facts::allocOf(access.root)));
  }

  Outcome run() {
    while (followReduces() || followCoveringUses() || placeProjections() || seedLargestLoop()) {
    }
    for (auto alloc : launch_.getOps<tile::AllocOp>())
      if (alloc.getType().getScope() == tile::Scope::Fragment && !layoutOf(alloc))
        assign(alloc, everywhere(alloc));
    followReduces();
    Outcome outcome;
    for (auto &[fragment, uses] : usesOf_) {
      const Layout &layout = *layoutOf(fragment);
      outcome.slots += layout.slots();
      for (const Use *use : uses)
        if (!fits(*use, *layoutOf(use->loop->op), layout) && !belongsToReducer(fragment)) {
          outcome.conflicts.emplace_back(use->loop->op, fragment);
          outcome.movedElements += elementsOf(fragment);
        }
    }
    return outcome;
  }

private:
  void addLoop(tile::ParallelOp op, ArrayRef<int64_t> shape) {
    Loop &loop = loops_.emplace_back(Loop{.op = op, .threads = ir::threadsOf(op).count});
    SmallVector<facts::Access> accesses = facts::accessesOf(op);
    int bestVotes = 0;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      loop.wishes.axes.push_back({extent});
      loop.size *= extent;
      // Coalescing global memory matters more than avoiding bank conflicts.
      int votes = 0;
      int64_t vector = 1;
      for (const facts::Access &access : llvm::make_filter_range(accesses, isInMemory)) {
        int64_t elements = contiguityOf(access, op.getBody()->getArgument(axis), facts_).elements;
        // A word of packed elements gives as many 16-bit floats as one store takes.
        if (elements == 0)
          elements = std::min<int64_t>(packedRunOf(access, op.getBody()->getArgument(axis), facts_).steps, 8);
        if (elements != 0 || stepsByRuns(access, op.getBody()->getArgument(axis)))
          votes += access.scope == tile::Scope::Global ? 2 : 1;
        vector = std::max(vector, std::min(elements, widestOf(access, gpu_)));
      }
      if (extent > 1 && votes >= bestVotes) {
        bestVotes = votes;
        loop.wishes.fastestAxis = axis;
        loop.wishes.vector = vector;
      }
    }
    if (auto width = op->getAttrOfType<IntegerAttr>(tile::coalescedWidthAttr))
      loop.wishes.vector = width.getInt();
    for (const facts::Access &access : accesses)
      if (access.scope == tile::Scope::Fragment && !facts::elementOf(access).empty()) {
        SmallVector<IndexPattern, 2> patterns = facts::patternsOf(access, op);
        // In `x[i * 12 + j]`, a masked `j` would run into the next `i`.
        for (const IndexPattern &pattern : patterns)
          for (size_t term = 0; term + 1 < pattern.terms.size(); ++term)
            loop.wishes.axes[pattern.terms[term].variable].isExact = true;
        loop.uses.push_back({access, patterns, &loop, coversLoop(patterns, shape)});
      }
  }

  /// Loops of one size that touch fragments will mostly share a layout, which should suit the widest of them.
  void shareVectorWidths() {
    std::map<int64_t, int64_t> widest;
    auto withFragments = llvm::make_filter_range(loops_, [](const Loop &loop) { return !loop.uses.empty(); });
    for (const Loop &loop : withFragments)
      widest[loop.size] = std::max(widest[loop.size], loop.wishes.vector);
    for (Loop &loop : withFragments)
      if (!loop.op->hasAttr(tile::coalescedWidthAttr))
        loop.wishes.vector = widest[loop.size];
  }

  /// An axis that is indexed by something other than a parallel variable must be whole in each thread. So must the
  /// axes from which it is computed.
  void findWholeAxes() {
    for (const facts::Access &access : facts::accessesOf(launch_))
      if (auto loop = access.op()->getParentOfType<tile::ParallelOp>();
          access.scope == tile::Scope::Fragment && (!loop || (!loop.getStaticShape() && !access.writes)))
        for (size_t axis = 0; axis < facts::elementOf(access).size(); ++axis)
          keepWhole(facts::allocOf(access.root), axis);
    for (const Loop &loop : loops_)
      for (const Use &use : loop.uses)
        for (auto [axis, pattern] : llvm::enumerate(use.patterns))
          if (pattern.terms.empty() && (!pattern.isOpaque || isLookup(use, axis)))
            keepWhole(use.fragment(), axis);
  }

  /// A read of a short axis at an index that cannot be followed.
  static bool isLookup(const Use &use, size_t axis) {
    return !use.writes() && use.fragment().getType().getShape()[axis] <= maxReplicatedSlots;
  }

  void keepWhole(tile::AllocOp fragment, size_t axis) {
    ArrayRef<int64_t> shape = fragment.getType().getShape();
    int64_t slots = 1;
    for (auto [other, extent] : llvm::enumerate(shape))
      slots *= other == axis || wholeAxes_.contains({fragment, other}) ? extent : 1;
    if (shape[axis] == 1 || slots > maxWholeSlots || layoutOf(fragment) || !wholeAxes_.insert({fragment, axis}).second)
      return;
    for (tile::ReduceOp reduce : reduces_)
      if (facts::allocOf(reduce.getDest()) == fragment)
        keepWhole(facts::allocOf(reduce.getSource()), axis);
    for (const Use *write : usesOf_.lookup(fragment)) {
      if (!write->writes())
        continue;
      for (const layout::Piece &term : write->patterns[axis].terms) {
        write->loop->wishes.axes[term.variable].staysInThread = true;
        for (const Use &use : write->loop->uses)
          for (auto [otherAxis, pattern] : llvm::enumerate(use.patterns))
            if (pattern.terms.size() == 1 && pattern.terms[0].variable == term.variable)
              keepWhole(use.fragment(), otherAxis);
      }
    }
  }

  static bool fits(const Use &use, const Layout &loop, const Layout &fragment) {
    return !facts::findMismatch(use.access, use.loop->op, loop, fragment);
  }

  /// A fragment that every thread holds can be read under any layout, so reading it suggests none.
  static const Layout *guideOf(const Use &use) {
    const Layout *layout = layoutOf(use.fragment());
    return layout && (use.writes() || !facts::isEverywhere(*layout)) ? layout : nullptr;
  }

  /// Takes the proposal that leaves the fewest elements to convert; a write costs a round trip.
  void resolve(Loop &loop, ArrayRef<Layout> proposals) {
    auto costOf = [&](const Layout &proposal) {
      int64_t cost = 0;
      for (const Use &use : loop.uses)
        if (const Layout *fragment = layoutOf(use.fragment()); fragment && !fits(use, proposal, *fragment))
          cost += llvm::product_of(fragment->shape(), int64_t{use.writes() ? 2 : 1});
      return cost;
    };
    const Layout *best = &proposals.front();
    int64_t bestCost = proposals.size() == 1 ? 0 : costOf(*best);
    for (const Layout &proposal : proposals.drop_front())
      if (int64_t cost = bestCost == 0 ? 0 : costOf(proposal); cost < bestCost)
        std::tie(best, bestCost) = std::pair(&proposal, cost);
    assign(loop.op, *best);
    for (const Use &use : loop.uses)
      if (use.coversLoop && isReadyToPlace(use.fragment()) && (use.writes() || !hasWholeAxis(use.fragment())))
        place(use.fragment());
  }

  /// A reducer's partial results must suit every update, so they wait for all of them.
  bool isReadyToPlace(tile::AllocOp fragment) const {
    if (layoutOf(fragment))
      return false;
    const SmallVector<const Use *> &uses = usesOf_.find(fragment)->second;
    return llvm::any_of(uses, [](const Use *use) { return layoutOf(use->loop->op); }) &&
           llvm::none_of(uses, [](const Use *use) { return use->accumulates() && !layoutOf(use->loop->op); });
  }

  /// The loops that clear and collect partial results follow them, and never lead.
  bool waitsForReducer(const Loop &loop) const {
    return llvm::any_of(reducesOfPartials_, [&](tile::ReduceOp reduce) {
      tile::AllocOp partial = facts::allocOf(reduce.getSource());
      return !layoutOf(partial) && llvm::any_of(loop.uses, [&](const Use &use) {
        return use.fragment() == facts::allocOf(reduce.getDest()) || (use.fragment() == partial && use.writes());
      });
    });
  }

  bool hasWholeAxis(tile::AllocOp fragment) const {
    return llvm::any_of(llvm::seq(fragment.getType().getRank()),
                        [&](size_t axis) { return wholeAxes_.contains({fragment, axis}); });
  }

  /// From the fragments that the loop touches: writes first, and with `coveringOnly` none that leaves an axis free.
  static std::vector<Layout> proposalsFor(const Loop &loop, bool coveringOnly) {
    std::vector<Layout> proposals;
    for (bool writes : {true, false})
      for (const Use &use : loop.uses)
        if (const Layout *guide = guideOf(use); guide && use.writes() == writes && (use.coversLoop || !coveringOnly))
          if (Layout proposal = deriveLoopLayout(loop.wishes, use.patterns, *guide, writes);
              !llvm::is_contained(proposals, proposal))
            proposals.push_back(proposal);
    return proposals;
  }

  static Layout spreadEvenly(ArrayRef<int64_t> shape, int64_t threads) {
    LoopWishes wishes{.fastestAxis = shape.size() - 1};
    for (int64_t extent : shape)
      wishes.axes.push_back({extent});
    return deriveLoopLayout(wishes, {}, Layout({}, threads), false);
  }

  /// Lays a fragment out for the loops that already have layouts: as its writer has it, else so that all can read it.
  void place(tile::AllocOp fragment) {
    SmallVector<const Use *> uses =
        llvm::filter_to_vector(usesOf_.lookup(fragment), [](const Use *use) { return layoutOf(use->loop->op); });
    auto *writer = llvm::find_if(uses, [](const Use *use) { return use->writes(); });
    const Use *leader = writer == uses.end() ? uses.front() : *writer;
    ArrayRef<int64_t> shape = fragment.getType().getShape();
    SmallVector<layout::Axis, 2> axes = deriveFragmentAxes(shape, leader->patterns, *layoutOf(leader->loop->op));
    for (auto [index, axis] : llvm::enumerate(axes))
      if (wholeAxes_.contains({fragment, index}))
        axis = wholeAxis(axis.extent);
    Layout own(axes, leader->loop->threads);
    // An index that cannot be followed must not make a large fragment whole in every thread.
    if (own.slots() > maxWholeSlots && own.replication() > 1)
      own = spreadEvenly(shape, own.threads());
    bool suitsAll = leader->writes() ||
                    llvm::all_of(uses, [&](const Use *use) { return fits(*use, *layoutOf(use->loop->op), own); });
    Layout whole = everywhere(fragment);
    assign(fragment, suitsAll || (whole.slots() > maxReplicatedSlots && !isPartial(fragment)) ? own : whole);
  }

  bool followReduces() {
    bool changed = false;
    for (tile::ReduceOp reduce : reduces_) {
      const Layout *source = layoutOf(facts::allocOf(reduce.getSource()));
      if (!source || !followed_.insert(reduce).second)
        continue;
      auto picks = llvm::to_vector(llvm::seq<int>(static_cast<int>(source->axes().size())));
      picks[reduce.getAxis()] = -1;
      assign(facts::allocOf(reduce.getDest()), source->project(picks));
      changed = true;
    }
    return changed;
  }

  /// Large loops go first, and a reduction's result is settled before a smaller loop could claim it.
  bool followCoveringUses() {
    bool changed = false;
    for (Loop *loop : bySize_) {
      if (layoutOf(loop->op) || waitsForReducer(*loop) || proposalsFor(*loop, true).empty())
        continue;
      resolve(*loop, proposalsFor(*loop, false));
      followReduces();
      changed = true;
    }
    return changed;
  }

  bool placeProjections() {
    bool changed = false;
    for (tile::AllocOp fragment : llvm::make_first_range(usesOf_))
      if (isReadyToPlace(fragment)) {
        place(fragment);
        changed = true;
      }
    return changed;
  }

  /// Also from the results of reductions whose source the loop covers.
  std::vector<Layout> partialProposalsFor(const Loop &loop) const {
    std::vector<Layout> proposals = proposalsFor(loop, false);
    for (const Use &use : loop.uses)
      for (tile::ReduceOp reduce : reduces_) {
        const Layout *result = layoutOf(facts::allocOf(reduce.getDest()));
        if (!result || facts::allocOf(reduce.getSource()) != use.fragment())
          continue;
        SmallVector<IndexPattern, 2> patterns = use.patterns;
        patterns[reduce.getAxis()] = {};
        proposals.push_back(deriveLoopLayout(loop.wishes, patterns, *result, false));
      }
    return proposals;
  }

  bool seedLargestLoop() {
    while (!leaders_.empty()) {
      Loop &leader = *llvm::find_if(loops_, [op = leaders_.pop_back_val()](const Loop &loop) { return loop.op == op; });
      if (layoutOf(leader.op) || waitsForReducer(leader))
        continue;
      seed(leader, partialProposalsFor(leader));
      return true;
    }
    Loop *chosen = nullptr;
    std::vector<Layout> proposals;
    for (Loop *loop : bySize_) {
      if (layoutOf(loop->op) || waitsForReducer(*loop))
        continue;
      if (chosen && loop->size < chosen->size)
        break;
      proposals = partialProposalsFor(*loop);
      if (!chosen || !proposals.empty())
        chosen = loop;
      if (!proposals.empty() || chosen->uses.empty())
        break;
    }
    if (chosen)
      seed(*chosen, std::move(proposals));
    return chosen != nullptr;
  }

  void seed(Loop &loop, std::vector<Layout> proposals) {
    // Following a small fragment can leave one thread far more than its share, which costs more than converting it.
    Layout free = deriveLoopLayout(loop.wishes, {}, Layout({}, loop.threads), false);
    if (!loop.uses.empty())
      free = withFewerLanesToRow(free, loop.wishes, reduces_);
    llvm::erase_if(proposals,
                   [&](const Layout &layout) { return layout.slots() > std::max<int64_t>(4 * free.slots(), 128); });
    proposals.push_back(free);
    resolve(loop, proposals);
  }

  tile::LaunchOp launch_;
  const Gpu &gpu_;
  SmallVector<tile::ParallelOp> leaders_;
  SmallVector<tile::ReduceOp> reduces_;
  SmallVector<tile::ReduceOp> reducesOfPartials_;
  facts::Indices facts_;
  std::deque<Loop> loops_;
  SmallVector<Loop *> bySize_;
  llvm::MapVector<tile::AllocOp, SmallVector<const Use *>> usesOf_;
  DenseSet<std::pair<Operation *, size_t>> wholeAxes_;
  DenseSet<Operation *> followed_;
};

/// The layouts of a launch's fragments and loops, at one moment.
class Snapshot {
public:
  explicit Snapshot(tile::LaunchOp launch) {
    launch.walk([&](Operation *op) {
      if (isa<tile::AllocOp, tile::ParallelOp>(op))
        attributes_.emplace_back(op, op->getAttr("layout"));
    });
  }

  void restore() const {
    for (auto [op, layout] : attributes_)
      layout ? op->setAttr("layout", layout) : (void)op->removeAttr("layout");
  }

private:
  SmallVector<std::pair<Operation *, Attribute>> attributes_;
};

} // namespace

void inferLayouts(tile::LaunchOp launch, PassContext &context) {
  constexpr size_t maxAttempts = 8;
  Snapshot given(launch);
  Priorities priorities;
  Outcome best = Inference(launch, context.gpu, priorities).run();
  // Fewer conflicts are not worth any number of registers.
  int64_t maxSlots = std::max(best.slots * 3 / 2, best.slots + 64);
  SmallPtrSet<Operation *, maxAttempts> tried;
  while (tried.size() < maxAttempts) {
    Priorities next = priorities;
    size_t before = tried.size();
    for (auto [loop, fragment] : best.conflicts) {
      if (tried.insert(loop).second)
        next.leaders.push_back(loop);
      else if (elementsOf(fragment) <= maxReplicatedSlots && tried.insert(fragment).second)
        next.replicated.push_back(fragment);
      if (tried.size() > before)
        break;
    }
    if (tried.size() == before)
      return;
    Snapshot kept(launch);
    given.restore();
    Outcome outcome = Inference(launch, context.gpu, next).run();
    if (outcome.movedElements < best.movedElements && outcome.slots <= maxSlots)
      std::tie(best, priorities) = std::pair(outcome, next);
    else
      kept.restore();
  }
}

} // namespace tw::passes

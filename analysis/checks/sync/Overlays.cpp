// Finds a write through one overlay of tensor memory into columns that another still needs.
//
// The trace's touches are played on a record of who last wrote each stretch of columns. A buffer that reads what only
// another has written is a second reading of the same bits, and such a pair is left alone.
#include "analysis/checks/sync/Columns.h"
#include "analysis/checks/sync/Reporter.h"
#include "ir/Blackwell.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr int64_t maxComparisons = 200'000;

struct Write {
  Place place;
  Stripe stripe;
};

/// `lost` wrote, `overwrite` wrote over it, and `read` wants the first.
struct Clobber {
  Write lost, overwrite, read;
};

bool areAlike(Value first, Value second) {
  return tile::bufferTypeOf(first).getDType() == tile::bufferTypeOf(second).getDType() &&
         blackwell::overlayColumnOf(first) == blackwell::overlayColumnOf(second);
}

class OverlayChecker {
public:
  OverlayChecker(Reporter &reporter, const Schedule &schedule)
      : reporter_(reporter), schedule_(schedule), trace_(schedule.trace) {}

  bool run() {
    for (Place place : schedule_.touches)
      if (budget_ > 0 && counts(place))
        play(place);
    SmallPtrSet<Operation *, 4> reported;
    for (const Clobber &clobber : clobbers_) {
      Value own = trace_.touchAt(clobber.read.place).view;
      Value other = trace_.touchAt(clobber.overwrite.place).view;
      if (isRead(other) && !rereadings_.contains({own, other}) && !rereadings_.contains({other, own}) &&
          reported.insert(other.getDefiningOp()).second && reported.insert(own.getDefiningOp()).second)
        report(clobber);
    }
    return !reported.empty();
  }

private:
  /// A role's first thread speaks for it.
  bool counts(Place place) const {
    const Touch &touch = trace_.touchAt(place);
    return touch.access.scope == tile::Scope::Tmem && facts::hasViews(facts::allocOf(touch.access.root)) &&
           trace_.strands[place.strand].group->threads[touch.threads.first];
  }

  bool isRead(Value view) const {
    return llvm::any_of(trace_.script.touches,
                        [&](const Touch &touch) { return touch.view == view && touch.access.reads; });
  }

  void play(Place place) {
    const Touch &touch = trace_.touchAt(place);
    std::vector<Write> &writes = writes_[{trace_[place].rank, touch.root}];
    std::optional<SmallVector<Stripe, 2>> stripes = stripesOf(trace_, place);
    if (!stripes && touch.access.writes)
      writes.clear();
    if (!stripes || followsGap(schedule_, place))
      return;
    for (const Stripe &stripe : *stripes) {
      if (touch.access.reads && !trace_[place].overwrites)
        checkRead({place, stripe}, writes);
      if (touch.access.writes)
        writes.push_back({place, stripe});
    }
  }

  /// The latest write before `end` that reaches some of `part`, which it cuts down to that.
  template <typename Accepts>
  std::optional<size_t> findLatest(ArrayRef<Write> writes, size_t end, Stripe &part, Accepts accepts) {
    while (end-- > 0 && --budget_ > 0) {
      const Stripe &stripe = writes[end].stripe;
      if (stripe.meets(part) && accepts(writes[end])) {
        part = {part.lanes & stripe.lanes, std::max(part.beginBit, stripe.beginBit),
                std::min(part.endBit, stripe.endBit)};
        return end;
      }
    }
    return std::nullopt;
  }

  void checkRead(const Write &read, ArrayRef<Write> writes) {
    Value view = trace_.touchAt(read.place).view;
    auto isOwn = [&](const Write &write) { return trace_.touchAt(write.place).view == view; };
    for (int64_t bit = read.stripe.beginBit; bit < read.stripe.endBit; bit += columnBits) {
      Stripe part{read.stripe.lanes, bit, bit + 1};
      std::optional<size_t> last = findLatest(writes, writes.size(), part, [](const Write &) { return true; });
      if (!last || isOwn(writes[*last]))
        continue;
      std::optional<size_t> lost = findLatest(writes, *last, part, isOwn);
      if (!lost) {
        rereadings_.insert({view, trace_.touchAt(writes[*last].place).view});
      } else if (schedule_.precedes(writes[*lost].place, writes[*last].place) &&
                 schedule_.precedes(writes[*last].place, read.place)) {
        clobbers_.push_back({{writes[*lost].place, part}, writes[*last], read});
        return;
      }
    }
  }

  void report(const Clobber &clobber) {
    const Touch &writer = trace_.touchAt(clobber.overwrite.place);
    const Touch &reader = trace_.touchAt(clobber.read.place);
    std::string written = facts::nameOf(writer.view).str();
    std::string needed = facts::nameOf(reader.view).str();
    const Stripe &part = clobber.lost.stripe;
    SmallVector<int64_t, 3> over = commonElement(writer.view, clobber.overwrite.stripe, part);
    SmallVector<int64_t, 3> under = commonElement(reader.view, clobber.read.stripe, part);
    std::string message = llvm::formatv(
        "this writes `{0}` over a part of `{1}` that is still to be read\n"
        "`{0}[{2:$[, ]}]`{3} and `{1}[{4:$[, ]}]`, which is read afterwards{5}, both lie in column {6} of the "
        "allocation.",
        written, needed, llvm::iterator_range(over), reporter_.when(clobber.overwrite.place),
        llvm::iterator_range(under), reporter_.when(clobber.read.place), part.beginBit / columnBits);
    Diagnostic &finding = reporter_.report(
        Code::TmemOverlap, writer.access.op()->getLoc(), message,
        areAlike(writer.view, reader.view) ? "that the two are not meant as two names for the same elements" : "");
    relate(finding, trace_.touchAt(clobber.lost.place).access.op()->getLoc(), "`" + needed + "` gets its values here");
    relate(finding, reader.access.op()->getLoc(), "this reads the bits of `" + written + "` in their place");
    Value overlay = writer.view.getDefiningOp<tile::ViewOp>() ? writer.view : reader.view;
    relate(finding, overlay.getLoc(), "the two share columns");
  }

  Reporter &reporter_;
  const Schedule &schedule_;
  const Trace &trace_;
  std::map<std::pair<int, int>, std::vector<Write>> writes_; ///< By rank and allocation.
  DenseSet<std::pair<Value, Value>> rereadings_;
  std::vector<Clobber> clobbers_;
  int64_t budget_ = maxComparisons;
};

} // namespace

bool reportOverlays(Reporter &reporter, const Schedule &schedule) { return OverlayChecker(reporter, schedule).run(); }

} // namespace tw::checks::sync

// Plays a script through for a few trips of each loop, beside the kernel in its written order.
//
// Happens-before finds races whatever the timing, so one interleaving stands for all. Every trip of a loop takes the
// same steps, so it is enough to go once round all of its rings; loops that may be empty are also played so.
#include "facts/Indices.h"
#include "passes/roles/Values.h"

using namespace mlir;

namespace tw::passes::roles {
namespace {

using Kind = Step::Kind;
/// For each role, and then for the TMA loads of each pipeline: how much of its work is known to be over.
using Clock = SmallVector<int, 16>;

constexpr int64_t maxPlayedStatements = 60'000;

struct Scenario {
  /// No loop runs more often than it takes to use one slot twice.
  bool isBrief = false;
  /// This scope has no trips, in every `period`th trip of the scope around it.
  const Scope *empty = nullptr;
  int period = 1;
};

void join(Clock &into, const Clock &other) {
  into.resize(other.size());
  for (auto [own, theirs] : llvm::zip_equal(into, other))
    own = std::max(own, theirs);
}

bool mayBeEmpty(const Scope &scope) {
  auto loop = dyn_cast<scf::ForOp>(scope.loop->op);
  facts::Indices facts;
  return !loop || !scope.loop->guards.empty() ||
         facts.rangeOf(loop.getLowerBound()).high >= facts.rangeOf(loop.getUpperBound()).low;
}

bool isIn(const Trip &trip, const Scope *scope) {
  return trip.scope == scope || (trip.parent && isIn(*trip.parent, scope));
}

class Rehearsal {
public:
  Rehearsal(const Script &script, Scenario scenario, Separations &areApart)
      : script_(script), scenario_(scenario), areApart_(areApart), actors_(script.roles.size()),
        rings_(script.pipelines.size()) {}

  Objection run() {
    Trip &kernel = trips_.emplace_back(Trip{&script_.scopes.front()});
    if (!addTrips(kernel))
      return "its loops and pipelines are too deep to check";
    // What an accumulator holds after no trips at all is not defined, whichever slot it has.
    auto ignores = [&](const Touch &touch) {
      return scenario_.empty && touch.access.scope == tile::Scope::Tmem && script_.slotsOf(touch.access.root) > 1;
    };
    Values written(areApart_, nullptr, ignores);
    runAsWritten(kernel, written);
    Values scheduled(areApart_, &written, ignores);
    for (auto [role, actor] : llvm::enumerate(actors_)) {
      actor.clock.resize(actors_.size() + rings_.size());
      actor.clock[role] = 1;
      actor.cycles.resize(rings_.size());
      for (const Step &step : kernel.scope->steps[role])
        addCues(role, step, kernel);
    }
    for (bool moved = true; moved && !objection_;) {
      moved = false;
      for (auto [role, actor] : llvm::enumerate(actors_))
        for (; actor.next < actor.cues.size() && !objection_ && take(role, scheduled); ++actor.next)
          moved = true;
    }
    return objection_ ? objection_ : checkEnd();
  }

private:
  struct Cue {
    const Step *step;
    const Trip *trip;
  };
  struct Actor {
    std::vector<Cue> cues;
    size_t next = 0;
    Clock clock;
    /// How often it has handed each pipeline on.
    SmallVector<int> cycles;
    int lastIssue = 0;
  };
  struct Phase {
    size_t arrivals = 0;
    Clock clock;
  };
  struct Ring {
    DenseMap<int, Phase> full, empty;
  };
  struct Use {
    const Statement *statement;
    const Touch *touch;
    size_t agent;
    int time;
  };

  int64_t countTrips(const Scope &scope, const Trip &around) const {
    if (&scope == scenario_.empty && (around.index + 1) % scenario_.period == 0)
      return 0;
    int64_t trips = 0;
    for (const Pipeline &pipeline : script_.pipelines)
      if (pipeline.scope == &scope)
        trips = scenario_.isBrief ? std::max(trips, pipeline.depth) : trips + pipeline.depth;
    int lag = 0;
    for (unsigned role = 0; role < actors_.size(); ++role)
      lag = std::max(lag, scope.lagOf(role));
    trips = std::max<int64_t>(trips + lag + (scenario_.isBrief ? 1 : 2), 2);
    auto loop = dyn_cast<scf::ForOp>(scope.loop->op);
    std::optional<APInt> fixed = loop ? loop.getStaticTripCount() : std::nullopt;
    return fixed ? static_cast<int64_t>(fixed->getLimitedValue(trips)) : trips;
  }

  bool addTrips(Trip &trip) {
    played_ += std::ssize(trip.scope->statements) + 1;
    for (const Statement *statement : trip.scope->statements)
      for (int64_t index = 0, count = statement->scope ? countTrips(*statement->scope, trip) : -1; index <= count;
           ++index) {
        Trip &inner =
            trips_.emplace_back(Trip{statement->scope, &trip, static_cast<int>(index), guardsOf(*statement, trip)});
        trip.inner[statement->scope].push_back(&inner);
        if (played_ > maxPlayedStatements || (index < count && !addTrips(inner)))
          return false;
      }
    return true;
  }

  /// A scope's loop counts as a statement at the start of each trip, and at its end.
  void runAsWritten(const Trip &trip, Values &values) const {
    for (const Statement *statement : trip.scope->statements) {
      SmallVector<int64_t> slots(statement->touches.size());
      if (!statement->scope) {
        values.run(*statement, trip, 0, slots);
        continue;
      }
      ArrayRef<const Trip *> inner = trip.inner.at(statement->scope);
      for (const Trip *each : inner) {
        values.run(*statement, *each, 0, slots);
        if (each != inner.back())
          runAsWritten(*each, values);
      }
    }
  }

  void addCues(unsigned role, const Step &step, const Trip &trip) {
    const Scope *scope = step.statement ? step.statement->scope : nullptr;
    if (!scope)
      return actors_[role].cues.push_back({&step, &trip});
    ArrayRef<const Trip *> inner = trip.inner.at(scope);
    auto count = static_cast<int>(inner.size()) - 1;
    for (int round = 0, last = count + scope->lagOf(role); round <= last; ++round) {
      if (round <= count)
        actors_[role].cues.push_back({&step, inner[round]});
      for (const Step &each : scope->steps[role])
        if (round >= each.lag && round - each.lag < count)
          addCues(role, each, *inner[round - each.lag]);
    }
  }

  /// Returns false if the role has to wait.
  bool take(unsigned role, Values &values) {
    Actor &actor = actors_[role];
    const Step &step = *actor.cues[actor.next].step;
    if (step.statement) {
      perform(role, step, *actor.cues[actor.next].trip, values);
      return true;
    }
    const Pipeline &pipeline = script_.pipelines[*step.pipeline];
    Ring &ring = rings_[*step.pipeline];
    int &cycle = actor.cycles[*step.pipeline];
    if (step.kind == Kind::Commit || step.kind == Kind::Release) {
      Phase &phase = (step.kind == Kind::Commit ? ring.full : ring.empty)[cycle++];
      ++phase.arrivals;
      join(phase.clock, actor.clock);
      ++actor.clock[role];
      return true;
    }
    bool waits = step.kind == Kind::Wait;
    if (!waits && cycle < pipeline.depth)
      return true;
    const Phase &phase = waits ? ring.full[cycle] : ring.empty[cycle - static_cast<int>(pipeline.depth)];
    if (phase.arrivals != (waits ? pipeline.producers : pipeline.consumers).size())
      return false;
    join(actor.clock, phase.clock);
    if (waits)
      actor.clock[actors_.size() + *step.pipeline] = cycle + 1;
    return true;
  }

  void perform(unsigned role, const Step &step, const Trip &trip, Values &values) {
    Actor &actor = actors_[role];
    const Statement &statement = *step.statement;
    SmallVector<int64_t> slots;
    for (const Touch &touch : statement.touches) {
      int64_t &slot = slots.emplace_back(isPrivate(touch.access.scope) ? role : 0);
      if (isPrivate(touch.access.scope) || touch.access.scope == tile::Scope::Global)
        continue;
      for (unsigned pipeline : script_.holders.lookup(touch.access.root))
        slot = slot * script_.pipelines[pipeline].depth + actor.cycles[pipeline] % script_.pipelines[pipeline].depth;
      checkOrder(actor, slot,
                 step.pipeline
                     ? Use{&statement, &touch, actors_.size() + *step.pipeline, actor.cycles[*step.pipeline] + 1}
                     : Use{&statement, &touch, role, actor.clock[role]});
      if (script_.roles[role].onlyIssues)
        actor.lastIssue = actor.clock[role];
      // Where a loop leaves its ring depends on its trips, and these are not all played. So outside that loop, a slot
      // holds only what was put there since the last hand-over.
      for (unsigned index : script_.holders.lookup(touch.access.root))
        if (const Pipeline &pipeline = script_.pipelines[index]; pipeline.depth > 1 && !isIn(trip, pipeline.scope))
          slot = static_cast<int64_t>(static_cast<size_t>(llvm::hash_combine(slot, actor.cycles[index])) >> 2);
    }
    Values::Cause cause = values.run(statement, trip, role, slots);
    if (!cause.statement || objection_ || !(statement.isObservable || statement.scope))
      return;
    StringRef name = facts::nameOf(cause.touch->access.operand->get());
    objection_ = llvm::formatv(cause.touch->reads ? "{0} would not find in `{1}` what the written order leaves there"
                                                  : "{0} would write `{1}` out of the written order",
                               cause.statement->label(), name);
  }

  void checkOrder(const Actor &actor, int64_t slot, const Use &use) {
    SmallVector<Use> &uses = uses_[{use.touch->access.root, slot}];
    for (const Use &earlier : uses)
      if (!objection_ && actor.clock[earlier.agent] < earlier.time &&
          (earlier.touch->access.writes || use.touch->access.writes) && !areApart_(*earlier.touch, *use.touch))
        objection_ =
            llvm::formatv("no hand-over orders {0} and {1}, which both touch `{2}`", earlier.statement->label(),
                          use.statement->label(), facts::nameOf(use.touch->access.operand->get()));
    llvm::erase_if(uses, [&](const Use &other) { return other.touch == use.touch && other.agent == use.agent; });
    uses.push_back(use);
  }

  Objection checkEnd() const {
    SmallVector<std::string> waits;
    for (auto [role, actor] : llvm::zip_equal(script_.roles, actors_))
      if (actor.next < actor.cues.size())
        waits.push_back(llvm::formatv("`{0}` for `{1}`", role.name,
                                      script_.pipelines[*actor.cues[actor.next].step->pipeline].name));
    if (!waits.empty())
      return llvm::formatv("roles would wait for ever: {0}", llvm::make_range(waits.begin(), waits.end()));
    for (size_t role = 0; role < actors_.size(); ++role)
      if (llvm::none_of(actors_,
                        [&](const Actor &other) {
                          return &other != &actors_[role] && other.clock[role] >= actors_[role].lastIssue;
                        }) &&
          actors_[role].lastIssue != 0)
        return llvm::formatv("no role waits for the last gemm of `{0}`", script_.roles[role].name);
    return std::nullopt;
  }

  const Script &script_;
  Scenario scenario_;
  Separations &areApart_;
  std::deque<Trip> trips_;
  int64_t played_ = 0;
  std::vector<Actor> actors_;
  std::vector<Ring> rings_;
  /// The last of each kind of access to each slot.
  DenseMap<std::pair<mlir::Value, int64_t>, SmallVector<Use>> uses_;
  Objection objection_;
};

} // namespace

Objection rehearse(const Script &script) {
  SmallVector<Scenario> scenarios = {{}};
  for (const Scope &scope : llvm::drop_begin(script.scopes)) {
    if (mayBeEmpty(scope))
      scenarios.push_back({true, &scope, 1});
    if (mayBeEmpty(scope) && scope.loop->home->loop)
      scenarios.push_back({true, &scope, 2});
  }
  Separations areApart;
  for (const Scenario &scenario : scenarios)
    if (Objection objection = Rehearsal(script, scenario, areApart).run())
      return scenario.empty ? llvm::formatv("if `{0}` has no trips, {1}", scenario.empty->name, *objection).str()
                            : objection;
  return std::nullopt;
}

} // namespace tw::passes::roles

// What each group of threads does in one block, or in one cluster, in its own order.
//
// Invariant: a strand depends on no other, since shared data is unknown. Where it cannot tell what comes next, or has
// run too long, it is cut. The middle of a long loop keeps its synchronisation and loses its accesses.
#pragma once

#include "analysis/checks/sync/Script.h"

namespace tw::checks::sync {

constexpr int namedBarrierCount = 16;
/// The target of a `Meet` among the threads of a role, which the compiler gives an id of their own.
constexpr int roleBarrier = -1;

struct Event {
  enum class Kind : uint8_t {
    Touch,  ///< `target` is the touch, and `amount` counts its earlier times.
    Signal, ///< `amount` threads arrive at the mbarrier `target`, and it expects `bytes` more.
    Await,  ///< For the parity `amount` of the mbarrier `target`; `ordinal` counts the strand's earlier waits for it.
    Meet,   ///< At the named barrier `target`, which counts `amount` threads.
    ClusterArrive,
    ClusterWait,
    Retire, ///< A wait for a queue.
  };

  Kind kind;
  mlir::Operation *op;
  int lap;
  int rank; ///< The block whose memory or barrier it is.
  int target = 0;
  int amount = 0;
  int bytes = 0;
  int ordinal = 0;
  /// For a touch: where its box and the script's state start among the strand's numbers.
  int box = 0, state = 0;
  /// For an asynchronous touch: the places of the `Retire` that ends it and of the `Signal` that tells of its end.
  int retired = -1, signalled = -1;
  bool overwrites = false; ///< For an accumulator's touch: the gemm may clear it.
};

/// One trip of a loop.
struct Lap {
  int outer;
  mlir::Operation *loop;
  int64_t value; ///< Of its variable, or for a `while`, the number of earlier trips.
};

struct Strand {
  const Group *group;
  int rank;
  std::array<int64_t, 3> block;
  bool isCut = false;
  std::vector<Event> events;
  std::vector<Lap> laps;
  std::vector<facts::Range> boxes;
  std::vector<std::optional<int64_t>> states;
  /// The places of each touch's events.
  std::vector<llvm::SmallVector<int, 4>> timesOf;
  /// The places of the signals that tell of the end of its products.
  std::vector<int> commits;
  /// Where it first lacks a write to tensor memory that it may make.
  std::optional<int> firstGap;
};

struct Place {
  int strand;
  int event;
};

struct Trace {
  const Script &script;
  int64_t guess; ///< What each run-time size is taken to be.
  int ranks = 1;
  std::vector<Strand> strands;

  const Event &operator[](Place place) const { return strands[place.strand].events[place.event]; }
  const Touch &touchAt(Place place) const { return script.touches[(*this)[place].target]; }
  bool isWhole() const {
    return llvm::none_of(strands, [](const Strand &strand) { return strand.isCut; });
  }
  /// Visits the events of one kind, strand by strand.
  void forEach(Event::Kind kind, llvm::function_ref<void(Place, const Event &)> visit) const;
};

enum class Corner : uint8_t { First, Last };

Trace trace(const Script &script, Corner corner, int64_t guess);

} // namespace tw::checks::sync

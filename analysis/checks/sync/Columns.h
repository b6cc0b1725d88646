// The lanes and columns of tensor memory that a touch reaches, whichever buffer or overlay it goes through.
#pragma once

#include "analysis/checks/sync/Schedule.h"

namespace tw::checks::sync {

constexpr int64_t columnBits = 32;

using LaneSet = std::bitset<tmemLanes>;

/// Part of one matrix of a buffer. Its bits count along the lanes, from the allocation's first column.
struct Stripe {
  LaneSet lanes;
  int64_t beginBit, endBit;
  llvm::SmallVector<int64_t, 3> corner; ///< Its first element.

  bool meets(const Stripe &other) const {
    return beginBit < other.endBit && other.beginBit < endBit && (lanes & other.lanes).any();
  }
};

/// Nothing if the trace does not know where the touch starts.
std::optional<llvm::SmallVector<Stripe, 2>> stripesOf(const Trace &trace, Place place);

/// Whether a write to tensor memory that the trace lacks may have come before.
bool followsGap(const Schedule &schedule, Place place);

/// An element of `view`, which `stripe` is of, that lies in `other` too. The two must meet.
llvm::SmallVector<int64_t, 3> commonElement(mlir::Value view, const Stripe &stripe, const Stripe &other);

} // namespace tw::checks::sync

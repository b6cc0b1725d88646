// The `order` and `stage` that an author gave a loop's statements, applied to the steps that those became.
#pragma once

#include "passes/schedule/Graph.h"

namespace tw::passes::schedule {

struct Asked {
  StepSet late;
  /// Each step's place in the author's order; -1 for a step that no statement of theirs made.
  std::vector<int64_t> ranks;
  /// Why no schedule can be made of it; else empty.
  std::string obstacle;
};

/// Nothing if the author gave no lists.
std::optional<Asked> askedOf(const Graph &graph);

} // namespace tw::passes::schedule

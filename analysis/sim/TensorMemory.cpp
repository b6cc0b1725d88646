#include "analysis/sim/TensorMemory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {

void TensorMemory::reset() {
  allocations_.clear();
  histories_.clear();
}

std::optional<int> TensorMemory::allocate(int columns, Poison poison, uint32_t site) {
  int first = (allocations_.empty() ? tmemColumns : allocations_.begin()->first) - columns;
  if (first < 0)
    return std::nullopt;
  if (allocations_.empty())
    cells.reset(offsetOf(tmemLanes, 0), poison);
  histories_.resize(size_t{tmemLanes / bandLanes} * tmemColumns);
  allocations_[first] = {columns, site};
  return first;
}

bool TensorMemory::free(Patch patch) {
  auto found = allocations_.find(patch.column);
  if (patch.lane != 0 || found == allocations_.end() || found->second.columns != patch.columns)
    return false;
  allocations_.erase(found);
  return true;
}

bool TensorMemory::isAllocated(Patch patch) const {
  return patch.lane + patch.lanes <= tmemLanes && llvm::any_of(allocations_, [&](const auto &entry) {
           return entry.first <= patch.column && patch.column + patch.columns <= entry.first + entry.second.columns;
         });
}

std::optional<uint32_t> TensorMemory::findLeak() const {
  return allocations_.empty() ? std::nullopt : std::optional(allocations_.begin()->second.site);
}

std::string TensorMemory::describe(Patch cell) const {
  auto after = allocations_.upper_bound(cell.column);
  return llvm::formatv("lane {0}, column {1} of tensor memory", cell.lane,
                       cell.column - (after == allocations_.begin() ? 0 : std::prev(after)->first));
}

std::optional<TensorMemory::Conflict> TensorMemory::add(Patch patch, const Mark &mark,
                                                        llvm::function_ref<bool(const Mark &)> isOrdered) {
  for (int lane = patch.lane; lane < patch.lane + patch.lanes; lane += bandLanes) {
    for (int column = patch.column; column < patch.column + patch.columns; ++column) {
      History &history = histories_[lane / bandLanes * tmemColumns + column];
      for (const Mark &earlier : history)
        if ((earlier.writes() || mark.writes()) && !isOrdered(earlier))
          return Conflict{earlier, {lane, column}};
      llvm::erase_if(history, [&](const Mark &earlier) {
        return mark.writes() || (!earlier.writes() && earlier.stamp.agent == mark.stamp.agent);
      });
      history.push_back(mark);
    }
  }
  return std::nullopt;
}

} // namespace tw::sim::threads

#include "profiler/Attribution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <numeric>

namespace tw::profiler {
namespace {

struct Reason {
  llvm::StringLiteral name;
  bool isWaiting;
  llvm::StringLiteral words;
};

// The warp stall reasons of the Nsight Compute profiling guide. "dropped" is ours.
constexpr Reason knownReasons[] = {
    {"barrier", true, "a barrier"},
    {"branch_resolving", false, "branching"},
    {"dispatch_stall", false, "dispatch"},
    {"drain", true, "stores to finish"},
    {"dropped", false, "lost by the sampler"},
    {"gmma", false, "tensor cores"},
    {"imc_miss", false, "constant cache"},
    {"lg_throttle", false, "global memory queue full"},
    {"long_scoreboard", true, "global memory or an mbarrier"},
    {"math_pipe_throttle", false, "math units busy"},
    {"membar", true, "a memory fence"},
    {"mio_throttle", false, "shared memory or special-function queue full"},
    {"misc", false, "other"},
    {"no_instructions", false, "instruction fetch"},
    {"not_selected", false, "ready to issue"},
    {"selected", false, "issuing"},
    {"short_scoreboard", false, "shared memory or special-function latency"},
    {"sleeping", true, "a wake-up"},
    {"tex_throttle", false, "texture queue full"},
    {"wait", false, "instruction latency"},
    {"warpgroup_arrive", false, "tensor cores"},
};

const Reason *findReason(llvm::StringRef name) {
  const auto *found = llvm::find_if(knownReasons, [&](const Reason &reason) { return reason.name == name; });
  return found == std::end(knownReasons) ? nullptr : found;
}

SourceLine lineOf(const SourceRange &range) { return {range.file, range.begin.line}; }

Place placeOf(const cuda::Site &site) {
  Place place{lineOf(site.origin.range), {}, site.role};
  llvm::transform(site.origin.calls, std::back_inserter(place.calls), lineOf);
  return place;
}

} // namespace

void Tally::add(const std::string &reason, int64_t samples) {
  if (samples == 0)
    return;
  const Reason *known = findReason(reason);
  (known && known->isWaiting ? waiting : work) += samples;
  byReason[reason] += samples;
}

Tally &Tally::operator+=(const Tally &other) {
  for (const auto &[reason, samples] : other.byReason)
    add(reason, samples);
  return *this;
}

int64_t Attribution::total() const {
  int64_t sum = unattributed.total();
  for (const Tally &tally : llvm::make_second_range(places))
    sum += tally.total();
  return sum;
}

Attribution attribute(const Samples &samples, const cuda::LineTable &table, llvm::ArrayRef<cuda::Site> sites) {
  Attribution result;
  result.unattributed.add("dropped", samples.dropped);
  for (const InstructionSamples &instruction : samples.instructions) {
    size_t site = table.siteAt(instruction.kernel, instruction.offsetBytes).value_or(sites.size());
    bool hasLine = site < sites.size() && sites[site].origin.range.isKnown();
    for (const auto &[reason, count] : instruction.byReason)
      (hasLine ? result.places[placeOf(sites[site])] : result.unattributed).add(reason, count);
  }
  return result;
}

std::string describeReason(llvm::StringRef reason) {
  const Reason *known = findReason(reason);
  return known ? known->words.str() : reason.str();
}

// The largest remainders are rounded up.
std::vector<int> apportion(llvm::ArrayRef<int64_t> counts) {
  constexpr int whole = 1000;
  int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  std::vector<int> shares(counts.size());
  if (total == 0)
    return shares;
  for (auto [share, count] : llvm::zip(shares, counts))
    share = static_cast<int>(count * whole / total);
  auto order = llvm::to_vector(llvm::seq<size_t>(counts.size()));
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return counts[index] * whole % total; });
  for (size_t index : llvm::ArrayRef(order).take_front(whole - std::accumulate(shares.begin(), shares.end(), 0)))
    ++shares[index];
  return shares;
}

TimeSummary summarize(llvm::ArrayRef<LaunchTimes> launches) {
  std::vector<int64_t> passes(launches.empty() ? 0 : launches.front().nanoseconds.size());
  for (const LaunchTimes &launch : launches)
    for (auto [sum, nanoseconds] : llvm::zip(passes, launch.nanoseconds))
      sum += nanoseconds;
  if (passes.empty())
    return {};
  llvm::sort(passes);
  int64_t median = std::midpoint(passes[(passes.size() - 1) / 2], passes[passes.size() / 2]);
  return {median, passes.front(), passes.back(), std::ssize(passes)};
}

} // namespace tw::profiler

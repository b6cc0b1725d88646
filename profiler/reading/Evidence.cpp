#include "profiler/reading/Evidence.h"

#include "profiler/ProfileWords.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::profiler {
namespace {

/// Past this share of a peak, the machine cannot have done all that was counted: some of it was optimised away.
constexpr double mostPlausibleShare = 1.25;

/// A warp that has left its role waits for the others on the launch's own line.
bool isIdle(const Place &place, const Profile &profile) {
  return place.role == addedProducer ||
         llvm::any_of(profile.launches, [&](const LaunchShape &launch) { return launch.line == place.line; });
}

} // namespace

Evidence::Evidence(const Profile &profile, const analysis::KernelReport &report, const work::Work &work)
    : profile(profile), report(report), work(work),
      nanoseconds(static_cast<double>(std::max<int64_t>(summarize(profile.timing.launches).medianNanoseconds, 1))) {
  for (const auto &[place, tally] : profile.samples.places) {
    for (const auto &[reason, count] : tally.byReason) {
      Tally one;
      one.add(reason, count);
      if (one.waiting > 0 && isIdle(place, profile))
        continue;
      lines[place.line] += one;
      all += one;
    }
  }

  const Device &device = profile.device;
  if (const std::optional<Roofline> &roofline = profile.roofline; roofline && roofline->isExact) {
    if (roofline->peakTeraflops > 0)
      (work.usesTensorCores ? tensorCores : alus) = roofline->teraflops / roofline->peakTeraflops;
    // A warm cache may serve all of it.
    if (roofline->peakGigabytesPerSecond > 0 && profile.cache == Cache::Flushed)
      dram = roofline->gigabytesPerSecond / roofline->peakGigabytesPerSecond;
    for (std::optional<double> *share : {&tensorCores, &alus, &dram})
      if (*share > mostPlausibleShare)
        share->reset();
  }
  if (const std::optional<Counters> &counters = profile.counters) {
    isTensorShareMeasured = counters->tensorPipeShare > 0;
    if (isTensorShareMeasured)
      tensorCores = counters->tensorPipeShare;
    isDramShareMeasured = device.dramGigabytesPerSecond > 0;
    if (isDramShareMeasured)
      dram = static_cast<double>(counters->dramReadBytes + counters->dramWrittenBytes) / nanoseconds /
             device.dramGigabytesPerSecond;
  }

  int megahertz = profile.timing.conditions.smMegahertz;
  smCycles = nanoseconds * (megahertz > 0 ? megahertz : device.maxSmMegahertz) / 1000 * device.smCount;
  if (smCycles > 0 && !profile.traffic.empty()) {
    // An SM's shared memory serves one wavefront in a cycle.
    sharedMemory = 0;
    for (const PlaceTraffic &each : profile.traffic)
      *sharedMemory += static_cast<double>(each.traffic.wavefronts) / smCycles;
  }
}

double Evidence::shareOf(const Tally &tally, llvm::ArrayRef<llvm::StringLiteral> reasons) const {
  int64_t count = 0;
  for (const auto &[reason, samples] : tally.byReason)
    count += reasons.empty() || llvm::is_contained(reasons, reason) ? samples : 0;
  return count == 0 ? 0 : static_cast<double>(count) / static_cast<double>(all.total());
}

double Evidence::shareAt(const SourceLine &line, llvm::ArrayRef<llvm::StringLiteral> reasons) const {
  auto found = lines.find(line);
  return found == lines.end() ? 0 : shareOf(found->second, reasons);
}

const work::Item *Evidence::itemAt(const SourceLine &line, work::Kind kind) const {
  const work::Item *found = nullptr;
  for (const work::Item &item : work.items)
    if (item.kind == kind && item.origin.range.begin.line == line.line && item.origin.range.file == line.path &&
        (!found || item.flops + item.bytes > found->flops + found->bytes))
      found = &item;
  return found;
}

const Diagnostic *Evidence::findingAt(const SourceLine &line, Code code) const {
  auto found = llvm::find_if(report.diagnostics, [&](const Diagnostic &finding) {
    return finding.code == code && lineOf(finding.range) == line;
  });
  return !isOurs() || found == report.diagnostics.end() ? nullptr : &*found;
}

const passes::Note *Evidence::noteAt(const SourceLine &line, passes::Note::Kind kind) const {
  auto found = llvm::find_if(
      report.notes, [&](const passes::Note &note) { return note.kind == kind && lineOf(note.origin.range) == line; });
  return !isOurs() || found == report.notes.end() ? nullptr : &*found;
}

const LaunchShape *Evidence::mainLaunch() const {
  const LaunchShape *main = nullptr;
  int64_t longest = -1;
  for (const LaunchTimes &times : profile.timing.launches) {
    auto shape = llvm::find_if(profile.launches, [&](const LaunchShape &each) { return each.kernel == times.kernel; });
    if (int64_t time = summarize(times).medianNanoseconds; shape != profile.launches.end() && time > longest)
      std::tie(main, longest) = std::pair(&*shape, time);
  }
  return main;
}

std::string sentence(std::string words) {
  words.front() = llvm::toUpper(words.front());
  return words + ".";
}

std::string percent(double share) { return words::percent(share, 0); }

} // namespace tw::profiler

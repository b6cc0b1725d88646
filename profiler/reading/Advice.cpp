// The changes most worth trying. Each rule puts a price on its advice: the share of the time that is at stake.
#include "profiler/reading/Evidence.h"
#include "support/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace tw::profiler {
namespace {

using work::Item;
using work::Kind;

constexpr size_t mostAdvice = 3;
constexpr double leastStake = 0.03;
/// Next to nothing is to be had from scheduling once a unit is this busy.
constexpr double saturatedShare = 0.9;

double ratio(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

class Adviser {
public:
  Adviser(const Evidence &evidence, Bound bound) : evidence_(evidence), profile_(evidence.profile), bound_(bound) {
    double busiest = std::max(evidence.tensorCores.value_or(0), evidence.dram.value_or(0));
    slack_ = std::max(1 - busiest / saturatedShare, 0.0);
  }

  std::vector<Advice> run() {
    adviseOnTraffic();
    adviseOnGrid();
    adviseOnSpills();
    adviseOnDram();
    adviseOnGemms();
    adviseOnLoads();
    for (const auto &[line, tally] : evidence_.lines) {
      adviseOnBarriers(line, tally);
      adviseOnArithmetic(line, tally);
    }
    std::ranges::stable_sort(offers_, std::greater(), &Offer::stake);
    std::vector<Advice> advice;
    std::set<SourceLine> advised;
    for (Offer &offer : offers_)
      if (offer.stake >= leastStake && advice.size() < mostAdvice && advised.insert(offer.advice.line).second)
        advice.push_back(std::move(offer.advice));
    return advice;
  }

private:
  struct Offer {
    double stake;
    Advice advice;
  };

  void offer(double stake, const SourceLine &line, std::string change, std::string evidence) {
    if (line.line > 0)
      offers_.push_back({stake, {line, std::move(change), std::move(evidence)}});
  }

  std::string fixOr(const SourceLine &line, Code code, const char *otherwise) const {
    const Diagnostic *finding = evidence_.findingAt(line, code);
    return finding && !finding->fixes.empty() ? sentence(finding->fixes.front().title) : otherwise;
  }

  static std::string sampled(double share, const llvm::Twine &where) {
    return (percent(share) + " of the busy warps' samples " + where + ".").str();
  }

  /// The samples of whoever waits for global memory, on the line that they wait for.
  std::map<SourceLine, double> awaitedShares() const {
    std::map<SourceLine, SourceLine> awaited;
    for (const WaitLink &link : profile_.waits)
      if (link.place.role != addedProducer &&
          (evidence_.itemAt(link.awaited, Kind::Copy) || evidence_.itemAt(link.awaited, Kind::Load)))
        awaited.try_emplace(link.place.line, link.awaited);
    std::map<SourceLine, double> shares;
    for (const auto &[line, tally] : evidence_.lines) {
      bool isOwn = !awaited.contains(line) || evidence_.itemAt(line, Kind::Atomic);
      shares[isOwn ? line : awaited[line]] += evidence_.shareOf(tally, memoryReasons);
    }
    return shares;
  }

  void adviseOnTraffic() {
    std::map<SourceLine, Traffic> lines;
    int64_t allSectors = 0;
    for (const auto &[place, traffic] : profile_.traffic) {
      add(lines[place.line], traffic);
      allSectors += traffic.sectors;
    }
    std::map<SourceLine, double> awaited = awaitedShares();
    for (const auto &[line, traffic] : lines) {
      if (int64_t excess = traffic.wavefronts - traffic.idealWavefronts;
          traffic.idealWavefronts > 0 && 2 * excess >= traffic.idealWavefronts) {
        double ofCycles = evidence_.smCycles > 0 ? static_cast<double>(excess) / evidence_.smCycles : 0;
        offer(std::max(ofCycles, evidence_.shareAt(line, queueReasons)), line,
              fixOr(line, Code::BankConflict, "Pad the rows of this line's shared tile, or swizzle it."),
              llvm::formatv("Bank conflicts make it take {0:F1} times the wavefronts that it needs.",
                            ratio(traffic.wavefronts, traffic.idealWavefronts)));
      }
      if (int64_t excess = traffic.sectors - traffic.idealSectors;
          traffic.idealSectors > 0 && excess >= traffic.idealSectors) {
        double memory = std::max(evidence_.shareOf(evidence_.all, memoryReasons), evidence_.dram.value_or(0));
        offer(std::max(memory * ratio(excess, allSectors), awaited[line]), line,
              "Give neighbouring threads neighbouring elements, or copy whole rows through a shared tile.",
              llvm::formatv("It touches {0:F1} times the sectors that it needs, {1} of all the kernel's.",
                            ratio(traffic.sectors, traffic.idealSectors), percent(ratio(traffic.sectors, allSectors))));
      }
    }
  }

  void adviseOnGrid() {
    const LaunchShape *launch = evidence_.mainLaunch();
    int64_t sms = profile_.device.smCount;
    if (!launch || launch->blocks <= 0 || sms <= 0)
      return;
    int64_t rounds = llvm::divideCeilSigned(launch->blocks, sms);
    double idle = 1 - ratio(launch->blocks, rounds * sms);
    if (rounds == 1)
      offer(std::min(idle, slack_) * (bound_ == Bound::Size ? 2 : 1), launch->line,
            "Launch more blocks: take smaller tiles, or split the longest loop among blocks.",
            llvm::formatv("{0} leave {1} of {2} SMs idle.", formatCount(launch->blocks, "block"), sms - launch->blocks,
                          sms));
    else
      offer(std::min(idle, slack_), launch->line, "Choose tiles whose number is just under a multiple of the SMs.",
            llvm::formatv("Of {0} blocks on {1} SMs, the last round has only {2}.", launch->blocks, sms,
                          launch->blocks - (rounds - 1) * sms));
    if (bound_ == Bound::Size)
      offer(slack_, launch->line, "Do more in one launch: batch calls, or fuse this kernel with its neighbour.",
            llvm::formatv("It runs for {0:F1} µs.", evidence_.nanoseconds / 1000));
  }

  void adviseOnSpills() {
    const LaunchShape *launch = evidence_.mainLaunch();
    if (!launch || launch->spillBytes == 0)
      return;
    auto finding = llvm::find_if(evidence_.report.diagnostics,
                                 [](const Diagnostic &each) { return each.code == Code::RegisterSpill; });
    SourceLine line = finding == evidence_.report.diagnostics.end() ? launch->line : lineOf(finding->range);
    // Spills are local memory, so they stall as global memory does. A few words stay in the L1 cache.
    constexpr double costlySpillBytes = 256;
    double memory = evidence_.shareOf(evidence_.all, memoryReasons);
    offer(std::min(static_cast<double>(launch->spillBytes) / costlySpillBytes, 1.0) * slack_, line,
          fixOr(line, Code::RegisterSpill, "Hold less in registers: take a smaller tile, or more threads."),
          "ptxas spills " + formatBytes(launch->spillBytes) + " a thread" +
              (memory > 0 ? ", and " + sampled(memory, "wait for memory") : "."));
  }

  const Item *largest(double Item::*amount) const {
    auto found = std::ranges::max_element(evidence_.work.items, {}, amount);
    return found == evidence_.work.items.end() || (*found).*amount == 0 ? nullptr : &*found;
  }

  void adviseOnDram() {
    const Item *item = largest(&Item::bytes);
    if (!item || bound_ != Bound::Dram)
      return;
    SourceLine line = lineOf(item->origin.range);
    const work::Work &work = evidence_.work;
    if (profile_.counters && work.isBounded) {
      auto moved = static_cast<double>(profile_.counters->dramReadBytes);
      if (moved > 1.5 * work.bytes)
        offer(1 - work.bytes / moved, line,
              "Read " + item->tensor + " fewer times: take larger tiles, or order the blocks with T.use_swizzle.",
              llvm::formatv("It reads {0:F1} times as many bytes from DRAM as the kernel uses.", moved / work.bytes));
    }
    offer(2 * leastStake, line,
          llvm::formatv("Move fewer bytes: {0}fuse this kernel with the one that {1} {2}.",
                        bitsOf(item->dtype) > 8 ? "take a narrower type than " + tw::nameOf(item->dtype).str() + ", or "
                                                : "",
                        item->kind == Kind::Store ? "reads" : "writes", item->tensor),
          "DRAM is at " + percent(evidence_.dram.value_or(0)) + " of its peak, and no line asks for more bytes.");
  }

  void adviseOnGemms() {
    const Item *gemm = largest(&Item::flops);
    if (!gemm || gemm->kind != Kind::Gemm)
      return;
    SourceLine line = lineOf(gemm->origin.range);
    std::string busy = evidence_.tensorCores ? "The tensor cores are at " + percent(*evidence_.tensorCores) + "."
                                             : sampled(evidence_.shareAt(line), "are on this line");
    const passes::Note *note = evidence_.noteAt(line, passes::Note::Kind::Gemm);
    if (note && evidence_.report.gpu->hasWgmma() && !llvm::StringRef(note->summary).starts_with("wgmma"))
      offer(evidence_.shareAt(line) * slack_, line,
            "Shape this gemm for wgmma, which is the faster instruction. It takes mma: " + note->detail + ".", busy);
    if (bound_ == Bound::TensorCores && slack_ < 0.15)
      offer(leastStake, line,
            bitsOf(gemm->dtype) > 8 ? "Multiply less, or in a narrower type: half the bits run twice as fast."
                                    : "Multiply less: skip the tiles that are masked or padded.",
            busy);
    else if (evidence_.all.total() > 0)
      offer(evidence_.shareAt(line) * slack_ / 2, line,
            "Give the tensor cores more at a time: a larger tile, or more warp groups on each SM.", busy);
  }

  std::string changeForCopy(const SourceLine &line, const Item &copy) const {
    const passes::Note *note = evidence_.noteAt(line, passes::Note::Kind::Copy);
    if (note && evidence_.report.gpu->hasTma() && !llvm::StringRef(note->summary).starts_with("TMA") &&
        copy.stages > 1 && !note->detail.empty())
      return "Let TMA take this copy. It is " + note->summary + ": " + note->detail + ".";
    if (!copy.loop.isKnown())
      return changeForLoad();
    if (copy.stages < 2)
      return llvm::formatv("Run this copy ahead: make line {0} T.Pipelined with num_stages of 2 or more.",
                           copy.loop.begin.line);
    return llvm::formatv("Fetch further ahead or less often: num_stages={0} on line {1}, or a larger output tile.",
                         copy.stages + 1, copy.loop.begin.line);
  }

  std::string changeForLoad() const {
    std::string change = "Keep more loads in flight: a wider tile for each block, loaded whole before its first use";
    const LaunchShape *launch = evidence_.mainLaunch();
    if (launch && launch->blocks > launch->blocksPerSm * profile_.device.smCount &&
        (launch->occupancyLimit == "shared" || launch->occupancyLimit == "registers"))
      change += llvm::formatv(", or more than {0} on an SM, which {1}", formatCount(launch->blocksPerSm, "block"),
                              launch->occupancyLimit == "shared" ? "shared memory limits" : "registers limit");
    return change + ".";
  }

  // A waiting warp costs time only as far as the units stand idle, and a cause that was counted outranks it.
  void adviseOnLoads() {
    for (const auto &[line, share] : awaitedShares()) {
      double stake = share * slack_ * 0.9;
      if (const Item *atomic = evidence_.itemAt(line, Kind::Atomic))
        offer(evidence_.shareAt(line) * slack_, line,
              "Sum inside the block first, so that fewer atomics reach " + atomic->tensor + ".",
              sampled(evidence_.shareAt(line), "are on this line"));
      else if (const Item *copy = evidence_.itemAt(line, Kind::Copy))
        offer(stake, line, changeForCopy(line, *copy), sampled(share, "wait for this copy"));
      else if (evidence_.itemAt(line, Kind::Load))
        offer(stake, line, changeForLoad(), sampled(share, "wait for this load"));
      else if (evidence_.itemAt(line, Kind::Store))
        offer(stake, line, "Store whole rows of a tile at once, through shared memory if need be.",
              sampled(share, "wait for this store"));
    }
  }

  void adviseOnBarriers(const SourceLine &line, const Tally &tally) {
    double whole = evidence_.shareOf(tally), waiting = evidence_.shareOf(tally, barrierReasons);
    if (evidence_.findingAt(line, Code::LayoutConflict))
      offer(whole * slack_, line,
            fixOr(line, Code::LayoutConflict, "Make the layouts agree, so that no trip through shared memory is made."),
            sampled(whole, "are on this line, which moves a fragment between threads"));
    else if (evidence_.itemAt(line, Kind::Reduction))
      offer(whole * slack_ * 0.9, line, "Reduce less often: keep partial results in each thread, and reduce them once.",
            sampled(whole, "are in this reduction"));
    else
      offer(waiting * slack_ / 2, line, "Do more between barriers, or spread the work before this one over all warps.",
            sampled(waiting, "wait at this line's barrier"));
  }

  void adviseOnArithmetic(const SourceLine &line, const Tally &tally) {
    if (evidence_.itemAt(line, Kind::Gemm))
      return;
    double share = ratio(tally.work, evidence_.all.total()) - evidence_.shareOf(tally, tensorReasons);
    const Item *function = evidence_.itemAt(line, Kind::Function);
    const Item *arithmetic = function ? function : evidence_.itemAt(line, Kind::Arithmetic);
    std::string change = "Do less on this line: move what does not change out of its loop.";
    if (arithmetic && arithmetic->dtype == DType::Float64)
      change = "Compute this line in float32.";
    else if (function && function->isOneInstruction)
      change = "Call this function on fewer elements, or give the SM other warps to run meanwhile.";
    else if (function)
      change = "Make this line's functions cheaper: T.exp2 for T.exp, one reciprocal for many divisions, or fast math.";
    else if (evidence_.usesSharedMemory() && evidence_.shareOf(tally, queueReasons) > share / 2)
      change = "Reach shared memory less often here: keep what is used again in a fragment.";
    offer(share * slack_ * 0.8, line, change, sampled(share, "work on this line"));
  }

  const Evidence &evidence_;
  const Profile &profile_;
  Bound bound_;
  double slack_; ///< The share of the time that could go before a unit is saturated.
  std::vector<Offer> offers_;
};

} // namespace

std::vector<Advice> advise(const Evidence &evidence, Bound bound) { return Adviser(evidence, bound).run(); }

} // namespace tw::profiler

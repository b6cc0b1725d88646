// How a block words what it finds.
#include "analysis/sim/Machine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim {
namespace {

using Kind = RaceDetector::Kind;

const char *nounOf(Kind kind) {
  if (kind == Kind::Atomic)
    return "atomic update";
  return kind == Kind::Read ? "read" : "write";
}

} // namespace

const char *verbOf(Kind kind) {
  if (kind == Kind::Atomic)
    return "updates";
  return kind == Kind::Read ? "reads" : "writes";
}

std::string Machine::mnemonic(uint32_t site) const {
  llvm::StringRef name = routine_.sites[site].mnemonic;
  return llvm::StringSwitch<llvm::StringRef>(name)
      .Cases({"mbarrier_signal", "mbarrier_arrive", "signal", "arrive"}, "arrival")
      .Cases({"mbarrier_wait", "await"}, "wait")
      .Cases({"named_barrier", "sync"}, "barrier")
      .Cases({"tma_load", "bulk_load"}, "TMA load")
      .Cases({"tma_store", "bulk_store"}, "TMA store")
      .Cases({"load_vector", "get"}, "load")
      .Cases({"store_vector", "set"}, "store")
      .Case("set_max_registers", "request for registers")
      .Case("cp_async", "cp.async")
      .Case("parallel", "parallel loop")
      .Case("blackwell.mma", "tcgen05.mma")
      .Case("blackwell.cp", "tcgen05.cp")
      .Case("blackwell.ld", "tcgen05.ld")
      .Case("blackwell.st", "tcgen05.st")
      .Case("blackwell.alloc", "tcgen05.alloc")
      .Case("blackwell.dealloc", "tcgen05.dealloc")
      .Case("blackwell.scaled_mma", "mma")
      .Cases({"blackwell.mma_commit", "blackwell.commit"}, "arrival")
      .Cases({"blackwell.try_cancel", "blackwell.cancel"}, "request to cancel a cluster")
      .Default(name.substr(name.find('.') + 1))
      .str();
}

std::string Machine::describeIteration(const Team &team, int lane) const {
  std::vector<std::string> parts;
  for (int index = routine_.sites[team.position()].loop; index >= 0; index = routine_.loops[index].parent) {
    const Loop &loop = routine_.loops[index];
    Indices values;
    for (Register counter : loop.counters)
      values.push_back(team.integer(counter, lane));
    // In thread IR, a loop with no name is the compiler's.
    if (!loop.names.front().empty() || !grid_.shape.findsRaces)
      parts.push_back(loop.describe(values));
  }
  return llvm::join(llvm::reverse(parts), ", ");
}

std::string Machine::describePlace(const Team &team, std::optional<int> lane) const {
  std::string place = grid_.describeBlock(team.block());
  if (lane && hasOwnThread(team))
    place += ", thread " + std::to_string(team.firstThread() + *lane);
  std::string iteration = describeIteration(team, lane.value_or(team.lanes().front()));
  return iteration.empty() ? place : place + ", " + iteration;
}

void Machine::fault(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
                    llvm::ArrayRef<RelatedPlace> related) {
  device_.fault(code, routine_.sites[team.position()], message + " (" + describePlace(team, lane) + ")", related);
}

bool Machine::refuse(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
                     llvm::ArrayRef<RelatedPlace> related) {
  fault(code, team, lane, "this " + mnemonic(team.position()) + ' ' + message, related);
  return false;
}

RelatedPlace Machine::related(uint32_t site, const llvm::Twine &message) const {
  return {routine_.sites[site].origin().range, message.str()};
}

void Machine::faultOnSteps(const Team &team) {
  if (const Meter *meter = device_.options.meter; meter != nullptr && meter->isOverdue)
    return fault(Code::StepLimit, team, std::nullopt, "this loop had not finished");
  fault(Code::StepLimit, team, std::nullopt,
        "this has not finished after " + llvm::Twine(device_.options.maxSteps) +
            " steps and may never end; if it is only long, raise --max-steps");
}

bool Machine::report(const Race &race) {
  const auto &[later, earlier] = std::tie(race.later, race.earlier);
  std::string message = llvm::formatv("this {0} of {1} races with {2} {3} by {4}\n", nounOf(later.kind), race.element,
                                      earlier.kind == Kind::Atomic ? "an" : "a", nounOf(earlier.kind), race.rival);
  size_t witness = message.size();
  message += llvm::formatv("{0} {1} it, {2} {3} {4}, and {5}.", later.actor, verbOf(later.kind), earlier.actor,
                           verbOf(earlier.kind),
                           race.otherElement.empty() ? "it" : "the same bytes as " + race.otherElement, race.lack);
  message[witness] = llvm::toUpper(message[witness]);
  std::vector<RelatedPlace> places = {
      related(earlier.site, llvm::Twine("the ") + nounOf(earlier.kind) + " by " + earlier.actor)};
  const Site &site = routine_.sites[later.site];
  if (places.front().range == site.origin().range)
    places.clear();
  if (race.doubt.empty())
    device_.fault(Code::DataRace, site, message, places);
  else
    device_.warn(Code::DataRace, site, message + '\n' + race.doubt, places);
  return !race.doubt.empty();
}

void Machine::warnOfUnwritten(const Team &team, int lane, Poison poison, const llvm::Twine &use) {
  const Site &site = routine_.sites[team.position()];
  const Device::PoisonSource &source = device_.sourceOf(poison);
  if (device_.hasWarned(Code::UninitializedRead, source.reader.value_or(site)))
    return;
  if (!source.reader)
    return device_.warn(Code::UninitializedRead, site,
                        "a value that " + use + " comes from a part of " + source.memory +
                            " that nothing had written (" + describePlace(team, lane) + ")");
  device_.warn(Code::UninitializedRead, *source.reader,
               "this reads " + source.memory + " where nothing has written it, and the value " + use +
                   "\nThe first such read is of " + source.firstRead + ".",
               related(team.position(), "it " + use + " here (" + describePlace(team, lane) + ")"));
}

void Machine::checkSteering(const Team &team, Register value) {
  for (int lane : team.lanes())
    if (Poison poison = team.get(value, lane).poison)
      return warnOfUnwritten(team, lane, poison,
                             routine_.sites[team.position()].mnemonic == "if" ? "decides a branch"
                                                                              : "decides when a loop ends");
}

void Machine::observeStore(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes) {
  Observations &observations = *device_.options.observations;
  if (device_.options.block) {
    launch::ByteArray &stored =
        observations.stored.try_emplace(parameter, device_.tensor(parameter).size(), 0).first->second;
    std::fill_n(stored.begin() + offset, bytes, 1);
  }
  auto from = [&](int64_t byte) {
    return std::ranges::lower_bound(observations.probes, std::pair<int, int64_t>(parameter, byte), {},
                                    [](const Probe &probe) { return std::pair(probe.parameter, probe.offset); });
  };
  for (Probe &probe : std::ranges::subrange(from(offset), from(offset + bytes)))
    probe.store = {routine_.sites[team.position()].origin().range, index(), describeBlock(),
                   hasOwnThread(team) ? std::optional(team.firstThread() + lane) : std::nullopt,
                   describeIteration(team, lane)};
}

void Machine::checkStored(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes) {
  if (device_.options.observations != nullptr)
    observeStore(team, lane, parameter, offset, bytes);
  Memory &tensor = device_.tensor(parameter);
  Poison poison = tensor.poisonOf(offset, bytes);
  if (poison == 0)
    return;
  for (int64_t byte = offset; byte < offset + bytes; ++byte)
    if (tensor.poison[byte] != 0)
      tensor.bytes[byte] = Memory::garbage;
  warnOfUnwritten(team, lane, poison,
                  "is stored to `" + llvm::Twine(device_.signature.parameters[parameter].name) + "`");
}

} // namespace tw::sim

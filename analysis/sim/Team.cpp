#include "analysis/sim/Team.h"

#include "analysis/sim/Machine.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

namespace tw::sim {
namespace {

/// A team gives way after this many trips round loops, so that one which polls memory does not starve the rest.
constexpr int tripsPerTurn = 10'000;
/// An access to memory takes about this many times as long as arithmetic.
constexpr int stepsPerAccess = 40;

} // namespace

Team::Team(const Routine &routine, int firstThread, int width, llvm::ArrayRef<int64_t> values)
    : routine_(routine), firstThread_(firstThread), width_(width), lanes_(width), bits_(at(routine.registerCount, 0)),
      poison_(bits_.size()), isUniform_(routine.registerCount) {
  std::iota(lanes_.begin(), lanes_.end(), 0);
  for (int lane : lanes_)
    set(threadIdRegister, lane, {static_cast<Bits>(firstThread + lane)});
  for (const Routine::Constant &constant : routine.constants)
    broadcast(constant.target, {constant.bits});
  for (const Routine::ScalarArgument &scalar : routine.scalars)
    broadcast(scalar.target, {normalize(values[scalar.position], scalar.dtype)});
}

void Team::enterBlock(const std::array<int64_t, 3> &block, int64_t blockCount) {
  for (auto [axis, index] : llvm::enumerate(block))
    broadcast(blockIdRegister + axis, {static_cast<Bits>(index)});
  broadcast(blockCountRegister, {static_cast<Bits>(blockCount)});
  position_ = routine_.blockStart;
}

bool Team::resume(Machine &machine) {
  int64_t stepsEach = llvm::divideCeil(width_, warpSize);
  int trips = 0;
  bool hasMoved = false;
  auto goesOn = [&]<typename Kind>(const Kind &instruction) {
    if constexpr (std::is_same_v<Kind, Stop>) {
      return false;
    } else if constexpr (llvm::is_one_of<Kind, tiles::Op, threads::Op>::value) {
      if (!machine.execute(*this) || machine.hasFault())
        return false;
      machine.spend(stepsPerAccess * llvm::divideCeil(lanes_.size(), warpSize));
      ++position_;
    } else if constexpr (std::is_same_v<Kind, Jump>) {
      if (!machine.spend(0))
        machine.faultOnSteps(*this);
      if (machine.hasFault() || ++trips > tripsPerTurn)
        return false;
      position_ = instruction.target;
    } else {
      ++position_;
      step(instruction);
    }
    return true;
  };
  for (; std::visit(goesOn, instruction()); hasMoved = true)
    machine.spend(stepsEach);
  return hasMoved;
}

bool Team::agreesOn(Register source) const {
  return isUniform_[source] != 0 ||
         llvm::all_of(lanes_, [&](int lane) { return integer(source, lane) == integer(source, lanes_.front()); });
}

void Team::broadcast(Register target, Scalar value) {
  std::fill_n(&bits_[at(target, 0)], width_, value.bits);
  std::fill_n(&poison_[at(target, 0)], width_, value.poison);
  isUniform_[target] = 1;
}

// Inactive lanes never read what a pure op defines, so it may overwrite them.
void Team::step(const Compute &compute) {
  auto [a, b, c] = compute.operands;
  bool isUniform = (isUniform_[a] & isUniform_[b] & isUniform_[c]) != 0;
  int first = lanes_.front();
  int count = isUniform ? 1 : lanes_.back() + 1 - first;
  std::array<const Bits *, 3> bits = {&bits_[at(a, first)], &bits_[at(b, first)], &bits_[at(c, first)]};
  std::array<const Poison *, 3> poison = {&poison_[at(a, first)], &poison_[at(b, first)], &poison_[at(c, first)]};
  Poison *joined = &poison_[at(compute.result, first)];
  Poison any = 0;
  for (int lane = 0; lane < count; ++lane)
    any |= joined[lane] = std::max(poison[0][lane], std::max(poison[1][lane], poison[2][lane]));
  if (any != 0 && compute.absorbing)
    for (int lane = 0; lane < count; ++lane)
      for (int side : {0, 1})
        if (poison[side][lane] == 0 && bits[side][lane] == *compute.absorbing)
          joined[lane] = 0;
  compute.function({&bits_[at(compute.result, first)], bits, count, compute.firstType, compute.resultType});
  if (isUniform)
    broadcast(compute.result, get(compute.result, first));
  else
    isUniform_[compute.result] = 0;
}

void Team::step(const Select &select) {
  auto choose = [&](int lane) {
    Scalar condition = get(select.condition, lane);
    Scalar chosen = get(condition.bits != 0 ? select.ifTrue : select.ifFalse, lane);
    return Scalar{chosen.bits, std::max(chosen.poison, condition.poison)};
  };
  if ((isUniform_[select.condition] & isUniform_[select.ifTrue] & isUniform_[select.ifFalse]) != 0)
    return broadcast(select.result, choose(0));
  for (int lane : lanes_)
    set(select.result, lane, choose(lane));
}

void Team::step(const Move &move) {
  auto moved = [&](int lane) {
    Scalar value = get(move.source, lane);
    return Scalar{value.bits, std::max(value.poison, get(move.cause, lane).poison)};
  };
  if (isConverged() && (isUniform_[move.source] & isUniform_[move.cause]) != 0)
    return broadcast(move.result, moved(0));
  for (int lane : lanes_)
    set(move.result, lane, moved(lane));
}

void Team::step(const Fork &) { frames_.push_back({lanes_}); }

void Team::step(const Join &) {
  lanes_ = frames_.back().lanes;
  frames_.pop_back();
}

void Team::filter(llvm::ArrayRef<uint16_t> candidates, Register condition, bool wanted, uint32_t target) {
  size_t count = 0;
  lanes_.resize_for_overwrite(candidates.size());
  for (uint16_t lane : candidates)
    if ((integer(condition, lane) != 0) == wanted)
      lanes_[count++] = lane;
  lanes_.truncate(count);
  if (count == 0)
    position_ = target;
}

void Team::step(const Keep &keep) {
  if (isUniform_[keep.condition] == 0 || integer(keep.condition, 0) == 0)
    filter(lanes_, keep.condition, true, keep.target);
}

void Team::step(const Otherwise &otherwise) {
  filter(frames_.back().lanes, otherwise.condition, false, otherwise.target);
}

void Team::step(const Deal &deal) {
  Frame &frame = frames_.back();
  llvm::SmallVector<uint64_t, 4> extents;
  uint64_t total = 1;
  for (Register extent : deal.extents) {
    extents.push_back(std::max<int64_t>(integer(extent, frame.lanes.front()), 0));
    total = llvm::SaturatingMultiply(total, extents.back());
  }
  llvm::ArrayRef<uint16_t> takers = llvm::ArrayRef(frame.lanes).take_front(total - frame.dealt);
  lanes_.assign(takers.begin(), takers.end());
  if (takers.empty())
    position_ = deal.target;
  for (int lane : takers) {
    uint64_t rest = frame.dealt++;
    for (size_t axis = extents.size(); axis-- > 0; rest /= extents[axis])
      set(deal.indices[axis], lane, {rest % extents[axis]});
  }
}

} // namespace tw::sim

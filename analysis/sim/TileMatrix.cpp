// `tile.gemm`, and the tensor-core instructions that authors write by hand.
#include "analysis/sim/Fragments.h"
#include "analysis/sim/TileMachine.h"

#include "llvm/ADT/Sequence.h"

namespace tw::sim::tiles {
namespace {

/// What a step of the allowance buys.
constexpr int64_t productsPerStep = 64;

FactorType factorTypeOf(DType dtype, std::optional<DType> nibbles) {
  return {nibbles.value_or(dtype), nibbles.has_value()};
}

} // namespace

void TileMachine::execute(Team &team, const MatrixOp &op) {
  std::visit(llvm::makeVisitor([](const GemmFence &) {}, [&](const auto &matrix) { execute(team, matrix); }), op);
}

void TileMachine::execute(Team &team, const Gemm &gemm) {
  llvm::ArrayRef<int64_t> shape = llvm::ArrayRef(gemm.c.extents).take_back(2);
  if (Observations *observations = device_.options.observations)
    observations->roundsToTf32 |= holderOf(dtypeOf(gemm.a)) == DType::Float32;
  for (int lane : performers(team, {&gemm.a, &gemm.b, &gemm.c}, gemm.clear)) {
    if (!spend(static_cast<int64_t>(countOf(gemm.a.extents)) * shape[1] / productsPerStep))
      return faultOnSteps(team);
    Factor a = Factor::ofRows(readBox(team, lane, gemm.a), factorTypeOf(dtypeOf(gemm.a), gemm.nibbles), shape[0],
                              !gemm.transposeA);
    Factor b = Factor::ofRows(readBox(team, lane, gemm.b), factorTypeOf(dtypeOf(gemm.b), gemm.nibbles), shape[1],
                              gemm.transposeB);
    if (gemm.metadata) {
      std::vector<Scalar> words = readBox(team, lane, *gemm.metadata);
      int64_t groupsPerWord = bitsOf(dtypeOf(*gemm.metadata)) / 4;
      int64_t wordsPerLine = std::ssize(words) / shape[0];
      a.scatter([&](int64_t line, int64_t group) {
        int64_t index = group / groupsPerWord;
        Scalar word = words[gemm.transposeMetadata ? index * shape[0] + line : line * wordsPerLine + index];
        return Scalar{word.bits >> (group % groupsPerWord * 4), word.poison};
      });
    }
    std::vector<Scalar> c =
        team.integer(gemm.clear, lane) != 0 ? std::vector<Scalar>(countOf(shape)) : readBox(team, lane, gemm.c);
    multiplyAdd(a, b, dtypeOf(gemm.c), c);
    writeBox(team, lane, gemm.c, c);
  }
}

std::optional<int64_t> TileMachine::locateRun(const Team &team, int lane, const Element &first, int64_t bytes) {
  View view = viewOf(team, first.buffer);
  Indices indices;
  for (Register index : first.indices)
    indices.push_back(team.integer(index, lane));
  std::optional<int64_t> offset = view.offsetOf(indices, lane);
  if (!offset) {
    faultOnBounds(team, lane, view, indices);
    return std::nullopt;
  }
  if (*offset + bytes <= view.memory.size())
    return offset;
  fault(Code::OutOfBounds, team, lane,
        "this instruction takes " + std::to_string(bytes) + " bytes, which run past the end of `" + view.buffer.name +
            "`");
  return std::nullopt;
}

/// A copy of some of a warp's slots, lane by lane.
class TileMachine::HeldSlots {
public:
  HeldSlots(Memory &home, std::vector<int64_t> places, int elementBytes)
      : home_(&home), places_(std::move(places)), elementBytes_(elementBytes) {
    copy_.reset(std::ssize(places_) * elementBytes_, 0);
    for (auto [index, place] : llvm::enumerate(places_))
      copy_.copy(static_cast<int64_t>(index) * elementBytes_, *home_, place, elementBytes_);
  }

  Registers registers() { return {copy_, 0, copy_.size() / warpSize}; }

  void writeBack() {
    for (auto [index, place] : llvm::enumerate(places_))
      home_->copy(place, copy_, static_cast<int64_t>(index) * elementBytes_, elementBytes_);
  }

private:
  Memory *home_;
  std::vector<int64_t> places_;
  int elementBytes_;
  Memory copy_;
};

std::optional<TileMachine::HeldSlots> TileMachine::holdSlots(const Team &team, int firstLane, const Slots &slots,
                                                             int64_t bytes) {
  View view = viewOf(team, slots.first.buffer, firstLane);
  auto refuse = [&](Code code, const std::string &problem) {
    fault(code, team, firstLane, "`" + view.buffer.name + "` " + problem);
    return std::nullopt;
  };
  if (view.threadBytes == 0 && !slots.layout)
    return refuse(Code::Unsupported, "is used both as a tile and as one thread's registers, with no layout given");
  layout::Layout layout = slots.layout.value_or(layout::Layout::replicated(view.sizes, 1));
  int elementBytes = bytesOf(view.buffer.dtype);
  std::vector<int64_t> places;
  for (int lane = firstLane; lane < firstLane + warpSize; ++lane) {
    int64_t first = 0;
    for (auto [index, size] : llvm::zip_equal(slots.first.indices, view.sizes))
      first = first * size + std::clamp<int64_t>(team.integer(index, lane), -1, size);
    for (int64_t slot = first; slot < first + bytes / elementBytes; ++slot) {
      std::optional<int64_t> place;
      if (slot >= 0 && slot < layout.slots())
        place = view.offsetOf(layout.elementAt((lane - slots.firstThread) % layout.threads(), slot), lane);
      if (!place)
        return refuse(Code::OutOfBounds, "has no register " + std::to_string(slot));
      places.push_back(*place);
    }
  }
  return HeldSlots(view.memory, std::move(places), elementBytes);
}

llvm::SmallVector<int> TileMachine::wholeWarps(const Team &team) {
  llvm::SmallVector<int> firstLanes;
  for (llvm::ArrayRef<uint16_t> lanes = team.lanes(); !lanes.empty(); lanes = lanes.drop_front(warpSize)) {
    if (lanes.size() < warpSize || (team.firstThread() + lanes.front()) % warpSize != 0 ||
        lanes[warpSize - 1] != lanes.front() + warpSize - 1) {
      fault(Code::DeviceFault, team, lanes.front(), "a tensor-core instruction needs all 32 lanes of a warp");
      return {};
    }
    firstLanes.push_back(lanes.front());
  }
  return firstLanes;
}

void TileMachine::execute(Team &team, const Mma &mma) {
  auto typeOf = [&](const Slots &slots) { return declarations_.buffers[slots.first.buffer].dtype; };
  if (mma.c.layout && mma.c.layout->replication() > 1)
    return fault(Code::Unsupported, team, std::nullopt, "an mma into a replicated fragment is not simulated");
  MatrixShape shape = MatrixShape::ofMma(typeOf(mma.a), mma.isShallow, false);
  for (int lane : wholeWarps(team)) {
    std::optional<HeldSlots> a = holdSlots(team, lane, mma.a, shape.aBytes());
    std::optional<HeldSlots> b = holdSlots(team, lane, mma.b, shape.bBytes());
    std::optional<HeldSlots> c = holdSlots(team, lane, mma.c, int64_t{shape.accumulators()} * bytesOf(typeOf(mma.c)));
    if (!a || !b || !c)
      return;
    accumulate(readFactor(a->registers(), factorTypeOf(typeOf(mma.a), mma.nibbles), shape.rows, shape.aDepthBytes),
               readFactor(b->registers(), factorTypeOf(typeOf(mma.b), mma.nibbles), shape.columns, shape.bDepthBytes),
               c->registers(), typeOf(mma.c), shape, true);
    c->writeBack();
    spend(shape.rows * shape.columns / 2);
  }
}

void TileMachine::execute(Team &team, const LoadMatrix &load) {
  const Memory &source = viewOf(team, load.source.buffer).memory;
  for (int lane : wholeWarps(team)) {
    std::optional<HeldSlots> dest = holdSlots(team, lane, load.dest, int64_t{load.count} * registerBytes);
    if (!dest)
      return;
    Registers registers = dest->registers();
    for (int giver = 0; giver < static_cast<int>(load.count) * linesPerPiece; ++giver) {
      std::optional<int64_t> row = locateRun(team, lane + giver, load.source, lineBytes);
      if (!row)
        return;
      if (*row % lineBytes != 0)
        return fault(Code::DeviceFault, team, lane + giver,
                     "`ldmatrix` needs rows that start at a multiple of 16 bytes");
      for (int column = 0; column < linesPerPiece; ++column)
        registers.memory.copy(placeOfMatrixElement(registers, giver, column, load.transpose), source,
                              *row + int64_t{column} * 2, 2);
    }
    dest->writeBack();
    spend(int64_t{load.count} * linesPerPiece);
  }
}

} // namespace tw::sim::tiles

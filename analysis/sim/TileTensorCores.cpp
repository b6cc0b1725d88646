// Gemms into tensor memory, gemms with block scales, and what brings those scales.
#include "analysis/sim/Matrix.h"
#include "analysis/sim/TileMachine.h"

namespace tw::sim::tiles {
namespace {

constexpr int64_t productsPerStep = 64;
constexpr int64_t scalesPerWord = 4;
/// Scales move in chunks of 128 words, as 32 lines of 4.
constexpr int64_t chunkWords = 128;
constexpr int64_t chunkLines = 32;
constexpr int64_t lineWords = 4;

enum class ScaleLayout : uint8_t { Lanes, Rows, Chunks };

/// The row-major position, among `size` words in rows of `width`, of the word that has a line's `number`-th four
/// scales.
int64_t positionOfWord(ScaleLayout layout, int64_t size, int64_t width, int64_t lines, int64_t line, int64_t number) {
  if (layout == ScaleLayout::Lanes) {
    int64_t columns = lineWords * llvm::divideCeilSigned(lines, chunkWords);
    return line % chunkLines * width + number % std::max<int64_t>(width / columns, 1) * columns + line / chunkLines;
  }
  int64_t words = std::max<int64_t>(size / lines, 1);
  if (layout == ScaleLayout::Rows)
    return line * words + number % words;
  return number % words * lines + line % chunkLines * (lines / chunkLines) + line / chunkLines;
}

} // namespace

void TileMachine::execute(Team &team, const BlackwellOp &op) {
  std::visit([&](const auto &each) { execute(team, each); }, op);
}

bool TileMachine::leads(const Team &team, Crew crew) {
  return !team.isElsewhere(crew.first) && (team.lanes().front() == crew.first || !team.hasExited(crew.first));
}

llvm::SmallVector<TileMachine *, 2> TileMachine::blocksOf(const Team &team, Crew crew, bool isPair) {
  if (!leads(team, crew))
    return {};
  activity_.changesShared = true;
  if (!isPair)
    return {this};
  TileMachine *peer = peerOf(team, team.lanes().front(), rank_ ^ 1);
  if (peer == nullptr)
    return {};
  return {rank_ % 2 == 0 ? this : peer, rank_ % 2 == 0 ? peer : this};
}

void TileMachine::applyScales(const Team &team, const TensorGemm::Scaling &scaling, const TensorGemm::Scales &scales,
                              Factor &factor) {
  int lane = team.lanes().front();
  std::vector<Scalar> words = readBox(team, lane, scales.words);
  ScaleLayout layout = declarations_.buffers[scales.words.corner.buffer].lanes ? ScaleLayout::Lanes
                       : scaling.isChunked                                     ? ScaleLayout::Chunks
                                                                               : ScaleLayout::Rows;
  int64_t firstK = team.integer(scaling.firstK, lane);
  for (int64_t k = 0, span = 0; k < factor.depth(); k += span) {
    int64_t number = llvm::divideFloorSigned(firstK + k, scales.granularity);
    span = std::min((number + 1) * scales.granularity - firstK, factor.depth()) - k;
    for (int64_t line = 0; line < factor.lines(); ++line) {
      int64_t position = positionOfWord(layout, std::ssize(words), scales.words.extents.back(), factor.lines(), line,
                                        number / scalesPerWord);
      if (number < 0 || position >= std::ssize(words))
        return fault(Code::OutOfBounds, team, std::nullopt,
                     "`" + declarations_.buffers[scales.words.corner.buffer].name + "` has no scale for line " +
                         llvm::Twine(line) + " at k = " + llvm::Twine(firstK + k));
      factor.scale(line, k, span, {words[position].bits >> (number % scalesPerWord * 8), words[position].poison},
                   scaling.isE4m3 ? DType::Float8E4M3 : DType::Float8E8M0);
    }
  }
}

void TileMachine::execute(Team &team, const TensorGemm &gemm) {
  llvm::SmallVector<TileMachine *, 2> blocks = blocksOf(team, gemm.crew, gemm.isPair);
  if (blocks.empty())
    return;
  int lane = team.lanes().front();
  llvm::ArrayRef<int64_t> shape = llvm::ArrayRef(gemm.c.extents).take_back(2);
  if (!spend(static_cast<int64_t>(countOf(gemm.a.extents)) * shape[1] / productsPerStep))
    return faultOnSteps(team);
  if (Observations *observations = device_.options.observations)
    observations->roundsToTf32 |= holderOf(dtypeOf(gemm.a)) == DType::Float32;
  auto readFrom = [&](TileMachine *block, const Box &box, int64_t lines, bool linesAreRows) {
    bool isPacked = gemm.hasNibbles && !isFloat(dtypeOf(box));
    return Factor::ofRows(block->readBox(team, lane, box), {isPacked ? DType::Float4E2M1 : dtypeOf(box), isPacked},
                          lines, linesAreRows);
  };
  Factor wholeB = readFrom(blocks.front(), gemm.b, shape[1] / std::ssize(blocks), gemm.transposeB);
  if (gemm.isPair)
    wholeB = Factor::join(wholeB, readFrom(blocks.back(), gemm.b, shape[1] / 2, gemm.transposeB));
  for (TileMachine *block : blocks) {
    Factor a = readFrom(block, gemm.a, shape[0], !gemm.transposeA);
    Factor b = wholeB;
    if (gemm.scaling) {
      block->applyScales(team, *gemm.scaling, gemm.scaling->a, a);
      block->applyScales(team, *gemm.scaling, gemm.scaling->b, b);
    }
    std::vector<Scalar> c =
        team.integer(gemm.clear, lane) != 0 ? std::vector<Scalar>(countOf(shape)) : block->readBox(team, lane, gemm.c);
    multiplyAdd(a, b, dtypeOf(gemm.c), c);
    block->writeBox(team, lane, gemm.c, c);
  }
}

void TileMachine::execute(Team &team, const TensorCommit &commit) {
  if (!leads(team, commit.crew))
    return;
  int lane = team.lanes().front();
  signal(team, lane, commit.barrier, true, 0);
  if (TileMachine *peer = commit.reachesBoth ? peerOf(team, lane, rank_ ^ 1) : nullptr)
    peer->signal(team, lane, commit.barrier, true, 0);
}

void TileMachine::execute(Team &team, const CopyScales &copy) {
  int lane = team.lanes().front();
  for (TileMachine *block : blocksOf(team, copy.crew, copy.isPair)) {
    std::vector<Scalar> words = block->readBox(team, lane, copy.source);
    Box dest = copy.dest;
    int64_t columns = dest.extents.back() = std::ssize(words) / chunkWords * lineWords;
    std::vector<Scalar> cells(countOf(dest.extents));
    for (int64_t index = 0; index < std::ssize(cells); ++index) {
      auto [row, column] = std::div(index, columns);
      cells[index] = words[column / lineWords * chunkWords + row % chunkLines * lineWords + column % lineWords];
    }
    block->writeBox(team, lane, dest, cells);
  }
}

void TileMachine::execute(Team &team, const TransposeScales &transpose) {
  if (!leads(team, transpose.crew))
    return;
  int lane = team.lanes().front();
  std::vector<Scalar> words = readBox(team, lane, transpose.target);
  std::vector<Scalar> moved = words;
  for (int64_t index = 0; index < std::ssize(words) / chunkWords * chunkWords; ++index) {
    int64_t inChunk = index % chunkWords;
    moved[index - inChunk + inChunk % chunkLines * lineWords + inChunk / chunkLines] = words[index];
  }
  writeBox(team, lane, transpose.target, moved);
}

} // namespace tw::sim::tiles

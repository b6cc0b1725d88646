// The part of each translator that knows the blackwell dialect.
#include "analysis/sim/TranslateHolders.h"
#include "analysis/sim/TranslateMatrix.h"
#include "ir/BlackwellForms.h"
#include "ir/Scalars.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::sim {
namespace {

using threads::MmaKind;
using threads::MoveShape;

std::optional<MmaKind> parseKind(StringRef name) {
  return llvm::StringSwitch<std::optional<MmaKind>>(name)
      .Case("f16", MmaKind::F16)
      .Case("tf32", MmaKind::Tf32)
      .Case("f8f6f4", MmaKind::F8F6F4)
      .Case("i8", MmaKind::I8)
      .Case("mxf8f6f4", MmaKind::MxF8F6F4)
      .Case("mxf4nvf4", MmaKind::MxF4NvF4)
      .Default(std::nullopt);
}

std::optional<MoveShape> parseShape(StringRef name) {
  return llvm::StringSwitch<std::optional<MoveShape>>(name)
      .Case("32x32b", MoveShape::Lanes32Bits32)
      .Case("16x128b", MoveShape::Lanes16Bits128)
      .Case("16x256b", MoveShape::Lanes16Bits256)
      .Default(std::nullopt);
}

} // namespace

std::optional<tiles::LanePlace> lanePlaceOf(Value buffer) {
  constexpr int64_t columnBytes = 4;
  tile::BufferType type = tile::bufferTypeOf(buffer);
  if (type.getScope() != tile::Scope::Tmem)
    return std::nullopt;
  return tiles::LanePlace{blackwell::TmemShape(tile::bufferTypeOf(rootOf(buffer))).columns * columnBytes,
                          blackwell::overlayColumnOf(buffer) * columnBytes,
                          blackwell::TmemShape(type).rowColumns * columnBytes};
}

std::optional<tiles::BlackwellOp> TileMatrixTranslator::convertBlackwell(Operation *op) {
  using namespace tiles;
  auto mbarrierOf = [&](auto signal) { return Mbarrier{numberOf(signal.getBarriers()), use(signal.getIndex())}; };
  auto scalingOf = [&](blackwell::GemmOp gemm) -> std::optional<TensorGemm::Scaling> {
    if (!gemm.getScalesA())
      return std::nullopt;
    return TensorGemm::Scaling{{boxOf(gemm.getScalesA()), gemm.getGranularityA()},
                               {boxOf(gemm.getScalesB()), gemm.getGranularityB()},
                               use(gemm.getKStart()),
                               gemm.getE4m3Scales(),
                               gemm.getChunked()};
  };
  return TypeSwitch<Operation *, std::optional<BlackwellOp>>(op)
      .Case([&](blackwell::GemmOp gemm) {
        return TensorGemm{
            boxOf(gemm.getA()),   boxOf(gemm.getB()),   boxOf(gemm.getC()), use(gemm.getClear()), scalingOf(gemm),
            gemm.getTransposeA(), gemm.getTransposeB(), gemm.getNibbles(),  gemm.getPair(),       crewOf(op)};
      })
      .Case([&](blackwell::CommitOp commit) {
        return TensorCommit{mbarrierOf(commit), commit.getPair(), commit.getBoth(), crewOf(op)};
      })
      .Case([&](blackwell::CopyScalesOp copy) {
        return CopyScales{boxOf(copy.getSource()), boxOf(copy.getDest()), copy.getPair(), crewOf(op)};
      })
      .Case([&](blackwell::TransposeScalesOp transpose) {
        return TransposeScales{boxOf(transpose.getTarget()), crewOf(op)};
      })
      .Case([&](blackwell::CancelOp cancel) {
        return Cancel{boxOf(cancel.getAnswer()).corner, mbarrierOf(cancel), cancel.getMulticast()};
      })
      .Case([&](blackwell::AnswerOp answer) {
        return Answer{define(answer), boxOf(answer.getAnswer()).corner, answer.getAxis()};
      })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<threads::BlackwellOp> ThreadMatrixTranslator::convertBlackwell(Operation *op) {
  using namespace threads;
  using Converted = std::optional<BlackwellOp>;
  return TypeSwitch<Operation *, Converted>(op)
      .Case([&](blackwell::AllocOp alloc) {
        return AllocateColumns{use(alloc.getOffset()), static_cast<int>(alloc.getColumns()), alloc.getPair()};
      })
      .Case([&](blackwell::DeallocOp free) {
        return FreeColumns{use(free.getAddress()), static_cast<int>(free.getColumns()), free.getPair()};
      })
      .Case<blackwell::LdOp, blackwell::StOp>([&](auto move) -> Converted {
        std::optional<MoveShape> shape = parseShape(move.getShape());
        if (!shape)
          return std::nullopt;
        return MoveColumns{isa<blackwell::StOp>(op), slotOf(move), use(move.getAddress()), *shape,
                           static_cast<int>(move.getCount())};
      })
      .Case([](blackwell::WaitOp wait) { return WaitColumns{wait.getStores()}; })
      .Case([](blackwell::FenceOp fence) { return TensorFence{fence.getAfter()}; })
      .Case([&](blackwell::MmaOp mma) -> Converted {
        std::optional<MmaKind> kind = parseKind(mma.getKind());
        // Of the forms of `.ws`, the machine has that of 32 rows, which it knows by bits 24 to 28 of the descriptor.
        bool has32Rows = (ir::constantOf(mma.getInstruction()).value_or(0) >> 24 & 31) == 2;
        if (!kind || has32Rows != mma->hasAttr(blackwell::stationaryAttr))
          return std::nullopt;
        return TensorMma{use(mma.getD()),
                         use(mma.getA()),
                         mma.getA().getType().isInteger(32),
                         use(mma.getB()),
                         use(mma.getInstruction()),
                         use(mma.getAccumulate()),
                         llvm::to_vector<2>(use(mma.getScales())),
                         *kind,
                         static_cast<int>(mma.getScaleVector()),
                         mma.getPair()};
      })
      .Case([&](blackwell::CpOp copy) {
        return TensorCopy{use(copy.getAddress()), use(copy.getDescriptor()), copy.getPair()};
      })
      .Case([&](blackwell::MmaCommitOp commit) {
        return TensorCommit{use(commit.getOffset()), commit.getMulticast(), commit.getPair()};
      })
      .Case([&](blackwell::ScaledMmaOp mma) {
        return ScaledMma{slotOf(mma.getA(), mma.getAIndex()),
                         slotOf(mma.getB(), mma.getBIndex()),
                         slotOf(mma.getC(), mma.getCIndex()),
                         use(mma.getScaleA()),
                         use(mma.getScaleB()),
                         static_cast<int>(mma.getScaleVector())};
      })
      .Case([&](blackwell::TryCancelOp cancel) {
        return TryCancel{use(cancel.getOffset()), use(cancel.getBarrierOffset()), cancel.getMulticast()};
      })
      .Case([&](blackwell::QueryCancelOp query) {
        return QueryCancel{define(query), use(query.getOffset()), query.getAxis()};
      })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace tw::sim

#include "analysis/work/Work.h"

#include "analysis/work/Census.h"
#include "facts/Accesses.h"
#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "ir/Thread.h"

#include <map>
#include <set>

using namespace mlir;

namespace tw::work {
namespace {

/// Doubt about less than this share of a count leaves it exact, as far as anyone reads it.
constexpr double negligibleShare = 0.01;

double volumeOf(Value region) {
  return static_cast<double>(ShapedType::getNumElements(tile::regionOf(region).getExtents()));
}

DType dtypeOf(Value memory) {
  return (tile::regionOf(memory) ? tile::regionOf(memory).getBufferType() : tile::bufferTypeOf(memory)).getDType();
}

struct Arithmetic {
  Kind kind;
  DType dtype;
  double flops; ///< Each time.
};

// A warp's mma is 16 by 8, over 32 bytes of K.
double flopsForEachLane(tile::MmaOp mma) {
  DType dtype = dtypeOf(mma.getA());
  int depth = (mma.getShallow() ? 128 : 256) / (mma.getNibbles() ? 4 : bitsOf(dtype));
  return 2.0 * (dtype == DType::Float64 ? 8 : 16) * 8 * depth / warpSize;
}

std::optional<Arithmetic> arithmeticOf(Operation *op) {
  if (auto gemm = dyn_cast<tile::GemmOp>(op)) {
    // A sparse gemm multiplies only the half that is kept.
    double products = static_cast<double>(gemm.getM() * gemm.getN() * gemm.getK()) / (gemm.getMetadata() ? 2 : 1);
    return Arithmetic{Kind::Gemm, gemm.getNibbles() ? DType::Int4 : dtypeOf(gemm.getA()), 2 * products};
  }
  if (auto gemm = dyn_cast<blackwell::GemmOp>(op))
    return Arithmetic{Kind::Gemm, dtypeOf(gemm.getA()), volumeOf(gemm.getC()) * gemm.getK() * (gemm.getPair() ? 4 : 2)};
  if (auto mma = dyn_cast<tile::MmaOp>(op))
    return Arithmetic{Kind::Gemm, mma.getNibbles() ? DType::Int4 : dtypeOf(mma.getA()), flopsForEachLane(mma)};
  if (isa<tile::ReduceOp, tile::ScanOp>(op)) {
    DType dtype = dtypeOf(op->getOperand(0));
    return Arithmetic{Kind::Reduction, dtype, isFloat(dtype) ? volumeOf(op->getOperand(0)) : 0};
  }
  if (auto update = dyn_cast<tile::AccumulateOp>(op); update && update.getValue().getType().isFloat())
    return Arithmetic{Kind::Arithmetic, dtypeOf(update.getBuffer()), 1};
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isFloat())
    return std::nullopt;
  DType dtype = op->getResult(0).getType().isF64() ? DType::Float64 : DType::Float32;
  if (isa<math::FmaOp>(op))
    return Arithmetic{Kind::Arithmetic, dtype, 2};
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::MaxNumFOp, arith::MinNumFOp, math::AbsFOp>(op))
    return Arithmetic{Kind::Arithmetic, dtype, 1};
  if (isa<arith::DivFOp, arith::RemFOp, thread::FunctionOp>(op) || isa<math::MathDialect>(op->getDialect()))
    return Arithmetic{Kind::Function, dtype, 1};
  return std::nullopt;
}

/// What is read of one tensor, or what is written.
struct Footprint {
  /// The extents and offsets of each tile, where those could be listed.
  std::set<SmallVector<int64_t, 8>> tiles;
  double bytes = 0;
  double sureBytes = 0;
};

class Counter {
public:
  explicit Counter(const launch::Arguments &arguments) : arguments_(arguments) {}

  void visit(Operation *op) {
    if (op->getNumRegions() > 0)
      return;
    if (std::optional<Arithmetic> arithmetic = arithmeticOf(op))
      addArithmetic(op, *arithmetic);
    for (const facts::Access &access : facts::accessesOf(op))
      if (access.scope == tile::Scope::Global)
        addAccess(access);
    // Foreign code may do anything with the memory that it is given.
    if (isa<tile::CallOp, tile::AddressOp>(op) && !facts::accessesOf(op).empty())
      work_.isBounded = false;
  }

  Work finish() {
    work_.usesTensorCores = onTensorCores_.total.times > 0;
    const Flops &flops = work_.usesTensorCores ? onTensorCores_ : onAlus_;
    work_.flops = flops.total.times;
    work_.isBounded &= flops.total.isBounded;
    if (!flops.byType.empty())
      work_.dtype = llvm::max_element(flops.byType, llvm::less_second())->first;
    double sureBytes = 0;
    for (const auto &[key, footprint] : footprints_) {
      auto size = static_cast<double>(arguments_.tensors[key.first].bytes.size());
      work_.bytes += std::min(footprint.bytes, size);
      sureBytes += std::min(footprint.sureBytes, size);
    }
    work_.isExact = flops.total.doubtful <= negligibleShare * work_.flops &&
                    work_.bytes - sureBytes <= negligibleShare * work_.bytes;
    return std::move(work_);
  }

private:
  struct Flops {
    Count total;
    std::map<DType, double> byType;
  };

  Count countOf(Operation *op) {
    auto [count, isNew] = counts_.try_emplace({op->getBlock(), ir::isCollective(op)});
    if (isNew)
      count->second = Census(op, arguments_).count();
    return count->second;
  }

  Item &addItem(Operation *op, Kind kind, DType dtype) {
    Item &item = work_.items.emplace_back(Item{kind, ir::originOf(op->getLoc()), dtype});
    if (auto loop = op->getParentOfType<scf::ForOp>()) {
      item.loop = ir::originOf(loop.getLoc()).range;
      if (auto stages = loop->getAttrOfType<IntegerAttr>(tile::stagesAttr))
        item.stages = static_cast<int>(stages.getInt());
    }
    return item;
  }

  void addArithmetic(Operation *op, const Arithmetic &arithmetic) {
    Count count = countOf(op);
    Item &item = addItem(op, arithmetic.kind, arithmetic.dtype);
    item.isOneInstruction = isa<math::Exp2Op, math::RsqrtOp>(op);
    double flops = item.flops = count.times * arithmetic.flops;
    Flops &sum = arithmetic.kind == Kind::Gemm ? onTensorCores_ : onAlus_;
    sum.total.times += flops;
    sum.total.doubtful += count.doubtful * arithmetic.flops;
    sum.total.isBounded &= count.isBounded;
    sum.byType[arithmetic.kind == Kind::Gemm || arithmetic.dtype == DType::Float64 ? arithmetic.dtype
                                                                                   : DType::Float32] += flops;
    if (arithmetic.kind == Kind::Gemm)
      work_.sumsInFloat32 |= dtypeOf(op->getOperand(2)) == DType::Float32;
  }

  static Kind kindOf(const facts::Access &access) {
    Operation *op = access.op();
    if (isa<tile::AtomicOp>(op))
      return Kind::Atomic;
    if (access.writes)
      return Kind::Store;
    auto isShared = [](const facts::Access &other) { return other.scope == tile::Scope::Shared; };
    return llvm::any_of(facts::accessesOf(op), isShared) ? Kind::Copy : Kind::Load;
  }

  void addAccess(const facts::Access &access) {
    Value memory = access.operand->get();
    tile::RegionOp region = tile::regionOf(memory);
    Count count = countOf(access.op());
    double bytesEach = (region ? volumeOf(memory) : 1) * bitsOf(dtypeOf(memory)) / 8;
    Item &item = addItem(access.op(), kindOf(access), dtypeOf(memory));
    item.bytes = count.times * bytesEach;
    item.tensor = facts::nameOf(memory);

    auto pointer = dyn_cast<BlockArgument>(access.root);
    if (!pointer) { // An address that was computed lies in no tensor that we know.
      work_.isBounded = false;
      return;
    }
    Footprint &footprint = footprints_[{pointer.getArgNumber(), access.writes}];
    double bytes = count.isBounded ? item.bytes : std::numeric_limits<double>::max();
    if (std::optional<double> added = region ? addTiles(access.op(), region, footprint) : std::nullopt)
      bytes = *added;
    footprint.bytes += bytes;
    if (count.isBounded && count.times > 0)
      footprint.sureBytes += bytes * (1 - count.doubtful / count.times);
  }

  /// The bytes of the tiles that the footprint lacked, less what hangs over an edge.
  std::optional<double> addTiles(Operation *op, tile::RegionOp region, Footprint &footprint) {
    auto tensor = region.getBuffer().getDefiningOp<tile::TensorOp>();
    if (!tensor)
      return std::nullopt;
    ArrayRef<int64_t> extents = region.getExtents();
    SmallVector<Value> watched(region.getOffsets());
    llvm::append_range(watched, tensor.getSizes());
    double elements = 0;
    bool areListed = Census(op, arguments_, watched).forEachValue([&](ArrayRef<int64_t> values) {
      SmallVector<int64_t, 8> tile(extents);
      llvm::append_range(tile, values.take_front(extents.size()));
      if (!footprint.tiles.insert(std::move(tile)).second)
        return;
      double inside = 1;
      for (auto [offset, extent, size] : llvm::zip(values, extents, values.drop_front(extents.size())))
        inside *=
            static_cast<double>(std::clamp<int64_t>(offset + extent, 0, size) - std::clamp<int64_t>(offset, 0, size));
      elements += inside;
    });
    return areListed ? std::optional(elements * bitsOf(region.getBufferType().getDType()) / 8) : std::nullopt;
  }

  const launch::Arguments &arguments_;
  Work work_;
  Flops onTensorCores_, onAlus_;
  std::map<std::pair<Block *, bool>, Count> counts_;
  /// By parameter, and by whether it is what is written.
  std::map<std::pair<unsigned, bool>, Footprint> footprints_;
};

} // namespace

Work countWork(const ir::Program &tileProgram, const launch::Arguments &arguments) {
  Counter counter(arguments);
  tileProgram.module().walk([&](tile::LaunchOp launch) { launch.walk([&](Operation *op) { counter.visit(op); }); });
  return counter.finish();
}

} // namespace tw::work

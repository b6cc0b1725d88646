#include "passes/blackwell/Gaps.h"

#include "ir/BlackwellForms.h"
#include "ir/Scalars.h"
#include "layout/Matrix.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// Of sixteen elements.
constexpr int64_t runBytes = 8;

/// `pack-sub-bytes` has made bytes of the fp4 operands, and any other is fp8.
bool isPacked(Value operand) { return !isFloat(typeOfMemory(operand).getDType()); }

/// Whether the instruction for packed fp4 is the one to take. It is the only one with a scale for 16 elements.
bool staysPacked(blackwell::GemmOp gemm) {
  if (!gemm.getScalesA() || !isPacked(gemm.getA()) || !isPacked(gemm.getB()))
    return false;
  return gemm.getE4m3Scales() || (gemm.getGranularityA() == 32 && gemm.getGranularityB() == 32 &&
                                  gemm.getK() % layout::instructionKBytes == 0 &&
                                  facts::Indices().alignmentOf(gemm.getKStart()) >= 2 * layout::instructionKBytes);
}

bool coversRuns(tile::RegionOp region) {
  return region.getExtents().back() % runBytes == 0 &&
         facts::Indices().alignmentOf(region.getOffsets().back()) >= runBytes;
}

Value spread(ir::Builder &builder, Value byte) {
  Int index(builder, byte);
  return index / runBytes * (2 * runBytes) + index % runBytes;
}

Value rescale(ir::Builder &builder, Value count, bool doubles) {
  Int number(builder, count);
  return doubles ? Value(number * 2) : builder.createOrFold<arith::FloorDivSIOp>(count, number.like(2));
}

/// The same bytes of a tensor, counted in elements of fp4 or else in bytes.
Value recount(ir::Builder &builder, tile::RegionOp region, bool inElements) {
  auto tensor = region.getBuffer().getDefiningOp<tile::TensorOp>();
  auto scaled = [&](int64_t count) { return inElements ? count * 2 : count / 2; };
  SmallVector<Value> offsets(region.getOffsets());
  SmallVector<int64_t> extents(region.getExtents());
  offsets.back() = rescale(builder, offsets.back(), inElements);
  extents.back() = scaled(extents.back());
  ir::Builder host(tensor.getLoc(), tensor);
  SmallVector<int64_t> shape(tensor.getType().getShape());
  SmallVector<Value> sizes(tensor.getSizes());
  SmallVector<Value> strides(tensor.getStrides());
  shape.back() = ShapedType::isDynamic(shape.back()) ? shape.back() : scaled(shape.back());
  sizes.back() = rescale(host, sizes.back(), inElements);
  for (Value &stride : llvm::drop_end(strides))
    stride = rescale(host, stride, inElements);
  auto type = tile::BufferType::get(host.getContext(), shape,
                                    inElements ? DType::Float4E2M1 : holderOf(DType::Float4E2M1), tile::Scope::Global);
  Value twin = tile::TensorOp::create(host, type, tensor.getPointer(), sizes, strides, tensor.getName());
  return tile::RegionOp::create(builder, twin, offsets, extents);
}

/// A copy or a fill, byte by byte.
void writeOut(Operation *op, tile::RegionOp dest) {
  ir::Builder builder(op->getLoc(), op);
  createParallel(builder, dest.getSqueezedShape(), [&](ValueRange at) {
    auto fill = dyn_cast<tile::FillOp>(op);
    storeToRegion(builder, fill ? fill.getValue() : loadFromRegion(builder, tile::regionOf(op->getOperand(0)), at),
                  dest, at);
  });
  op->erase();
}

class GapOpener {
public:
  GapOpener(tile::AllocOp alloc, PassContext &context) : alloc_(alloc), context_(context) {}

  void run() {
    tile::BufferType type = alloc_.getType();
    if (facts::hasViews(alloc_) || type.getShape().back() % runBytes != 0)
      return refuse(alloc_, "a view, an address, or a row that is not a multiple of 16 elements");
    for (Operation *op : regionUsers())
      prepare(op);
    if (context_.failed)
      return;
    for (Operation *user : llvm::to_vector(alloc_->getUsers())) {
      ir::Builder builder(user->getLoc(), user);
      OpOperand &last = user->getOpOperands().back();
      auto region = dyn_cast<tile::RegionOp>(user);
      last.set(region ? Value(Int(builder, last.get()) * 2) : spread(builder, last.get()));
      if (region) {
        SmallVector<int64_t> extents(region.getExtents());
        extents.back() *= 2;
        region.setExtents(extents);
      }
    }
    SmallVector<int64_t> shape(type.getShape());
    shape.back() *= 2;
    alloc_.getResult().setType(tile::BufferType::get(type.getContext(), shape, DType::Float4E2M1, type.getScope()));
  }

private:
  SetVector<Operation *> regionUsers() {
    SetVector<Operation *> users;
    for (Operation *region : llvm::make_filter_range(alloc_->getUsers(), llvm::IsaPred<tile::RegionOp>))
      users.insert_range(region->getUsers());
    return users;
  }

  void refuse(Operation *op, StringRef what) {
    if (!context_.failed)
      context_.fail(Code::Unsupported, op->getLoc(),
                    llvm::formatv("`{0}` has gaps between its fp4 elements for tcgen05, so {1} is not supported",
                                  alloc_.getName(), what));
  }

  void prepare(Operation *op) {
    bool isAligned = llvm::all_of(facts::accessesOf(op), [&](const facts::Access &access) {
      return access.root != alloc_.getResult() || coversRuns(tile::regionOf(access.operand->get()));
    });
    auto copy = dyn_cast<tile::CopyOp>(op);
    bool loads =
        (copy || isa<tile::TmaLoadOp>(op)) && typeOfMemory(op->getOperand(0)).getScope() == tile::Scope::Global;
    if (copy && copy.getAsync()) {
      refuse(op, "`T.async_copy`");
    } else if (isAligned && loads) {
      ir::Builder builder(op->getLoc(), op);
      op->setOperand(0, recount(builder, tile::regionOf(op->getOperand(0)), true));
    } else if (copy || isa<tile::FillOp>(op)) {
      writeOut(op, tile::regionOf(op->getOperand(1)));
    } else if (!isAligned || !isa<blackwell::GemmOp>(op)) {
      refuse(op, "this operation on it");
    }
  }

  tile::AllocOp alloc_;
  PassContext &context_;
};

} // namespace

void openGaps(tile::LaunchOp launch, PassContext &context) {
  for (tile::AllocOp alloc : collect<tile::AllocOp>(launch))
    if (alloc->hasAttr(blackwell::unpackedAttr) && facts::hasViews(alloc))
      return (void)context.fail(Code::Unsupported, alloc.getLoc(),
                                "the address of a tile of float4_e2m1_unpacked is not supported");
  if (!context.gpu.hasTmem())
    return;
  // A tile that one gemm needs with gaps has them in its other gemms too, and so then has their other operand.
  for (bool isLeft = true; isLeft;) {
    isLeft = false;
    for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
      if (context.failed || !gemm.getNibbles() || staysPacked(gemm))
        continue;
      for (unsigned operand : {0, 1})
        if (!context.failed && isPacked(gemm->getOperand(operand)))
          GapOpener(facts::allocOf(gemm->getOperand(operand)), context).run();
      gemm.setNibbles(false);
      gemm.setE4m3Scales(false);
      isLeft = true;
    }
  }
}

void expandCopiesWithGaps(tile::LaunchOp launch) {
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch)) {
    tile::BufferType from = typeOfMemory(copy.getSource());
    if (from.getScope() != tile::Scope::Global || !isSubByte(from.getDType()))
      continue;
    ir::Builder builder(copy.getLoc(), copy);
    tile::RegionOp source = tile::regionOf(recount(builder, tile::regionOf(copy.getSource()), false));
    SmallVector<int64_t> shape(source.getSqueezedShape());
    shape.back() /= runBytes;
    shape.push_back(runBytes);
    tile::ParallelOp loop = createParallel(builder, shape, [&](ValueRange at) {
      auto withRunsOf = [&](int64_t bytes) {
        SmallVector<Value> element(at.drop_back());
        element.back() = Int(builder, element.back()) * bytes + Int(builder, at.back());
        return element;
      };
      Value byte = loadFromRegion(builder, source, withRunsOf(runBytes));
      storeToRegion(builder, byte, tile::regionOf(copy.getDest()), withRunsOf(2 * runBytes));
    });
    if (Attribute why = copy->getAttr(attrs::why))
      loop->setAttr(attrs::why, why);
    copy.erase();
  }
}

} // namespace tw::passes

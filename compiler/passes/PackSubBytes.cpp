#include "passes/PackSubBytes.h"

#include "facts/Aliasing.h"
#include "ir/Blackwell.h"
#include "ir/Scalars.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

bool holdsNibbles(Value value) {
  auto type = dyn_cast<tile::BufferType>(value.getType());
  return type && isSubByte(type.getDType());
}

DType dtypeOf(Value buffer) { return tile::bufferTypeOf(buffer).getDType(); }
tile::Scope scopeOf(Value buffer) { return tile::bufferTypeOf(buffer).getScope(); }
Value bufferOf(Value region) { return tile::regionOf(region).getBuffer(); }

Value shiftBy(ir::Builder &builder, Value parity) {
  return builder.createOrFold<arith::TruncIOp>(builder.getI8Type(), Int(builder, parity) * 4);
}

Value parityOf(ir::Builder &builder, Value index) { return Int(builder, index) & 1; }

/// Rounds down, so that a negative index stays out of bounds.
Value halved(ir::Builder &builder, Value index) {
  facts::LinearForm form = facts::linearFormOf(index);
  bool isExact = llvm::all_of(form.terms, [](const auto &term) { return term.second % 2 == 0; });
  Int whole(builder, index);
  if (!isExact)
    return builder.createOrFold<arith::FloorDivSIOp>(index, whole.like(2));
  Int half = whole.like(form.constant >> 1);
  for (auto [value, scale] : form.terms)
    half = half + Int(builder, value).resize(index.getType().getIntOrFloatBitWidth()) * (scale / 2);
  return half;
}

Value lowNibble(ir::Builder &builder, Value byte) {
  return builder.createOrFold<arith::AndIOp>(byte, ir::createInt(builder, builder.getLoc(), 15, 8));
}

Value joined(ir::Builder &builder, Value low, Value high) {
  Value four = ir::createInt(builder, builder.getLoc(), 4, 8);
  return builder.createOrFold<arith::OrIOp>(lowNibble(builder, low), builder.createOrFold<arith::ShLIOp>(high, four));
}

/// Whether `value` stays the same as `variable` changes.
bool isIndependent(Value value, Value variable) {
  Region *loop = variable.getParentRegion();
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (!op || !loop->isAncestor(op->getParentRegion()))
      continue;
    auto load = dyn_cast<tile::LoadOp>(op);
    bool isSteady = load && llvm::none_of(facts::accessesOf(loop->getParentOp()), [&](const facts::Access &access) {
                      return access.writes && facts::mayAlias(access, facts::accessesOf(load).front());
                    });
    if (op->getNumRegions() != 0 || (!isSteady && !isMemoryEffectFree(op)))
      return false;
    sources.insert_range(op->getOperands());
  }
  return !sources.contains(variable);
}

class Packer {
public:
  Packer(tile::FuncOp func, PassContext &context) : func_(func), context_(context) {}

  void run() {
    choose();
    if (packed_.empty())
      return;
    llvm::for_each(collect<tile::FillOp>(func_), [&](tile::FillOp fill) { prepare(fill); });
    llvm::for_each(collect<tile::CopyOp>(func_), [&](tile::CopyOp copy) { prepare(copy); });
    SmallVector<Operation *> loops;
    func_.walk([&](Operation *op) {
      if (isa<tile::ParallelOp, scf::ForOp>(op))
        loops.push_back(op);
    });
    llvm::for_each(loops, [&](Operation *loop) { pairIterations(loop); });
    for (Value buffer : packed_)
      if (!context_.failed)
        pack(buffer);
  }

private:
  void refuse(Operation *op, Value buffer, const Twine &what) {
    if (!context_.failed)
      context_.fail(Code::Unsupported, op->getLoc(),
                    ("`" + facts::nameOf(buffer) + "` holds two " + nameOf(dtypeOf(buffer)) +
                     " elements in each byte, so " + what + " is not supported")
                        .str());
  }

  bool isEven(Value index) { return facts::Indices().alignmentOf(index) % 2 == 0; }

  bool coversBytes(Value value) {
    tile::RegionOp region = tile::regionOf(value);
    return !region.getExtents().empty() && region.getExtents().back() % 2 == 0 && isEven(region.getOffsets().back());
  }

  bool movesBytes(tile::CopyOp copy) {
    return dtypeOf(bufferOf(copy.getSource())) == dtypeOf(bufferOf(copy.getDest())) &&
           llvm::all_of(copy->getOperands(),
                        [&](Value region) { return packed_.contains(bufferOf(region)) && coversBytes(region); });
  }

  /// The ops that use a buffer, directly or through a region.
  static SmallVector<OpOperand *> usesOf(Value buffer) {
    SmallVector<OpOperand *> uses;
    for (OpOperand &use : buffer.getUses()) {
      if (!isa<tile::RegionOp>(use.getOwner()))
        uses.push_back(&use);
      else
        llvm::append_range(uses, llvm::make_pointer_range(use.getOwner()->getUses()));
    }
    return uses;
  }

  static bool needsBytes(OpOperand *use) {
    auto copy = dyn_cast<tile::CopyOp>(use->getOwner());
    return copy ? copy.getAsync()
                : !isa<tile::LoadOp, tile::StoreOp, tile::FillOp, tile::ReduceOp, tile::ScanOp>(use->getOwner());
  }

  void choose() {
    SmallVector<Value> free;
    func_.walk([&](Operation *op) {
      if (op->getNumResults() != 1 || !holdsNibbles(op->getResult(0)))
        return;
      Value buffer = op->getResult(0);
      if (!isa<tile::AllocOp>(op) || llvm::any_of(usesOf(buffer), needsBytes))
        packed_.insert(buffer);
      else if (ArrayRef<int64_t> shape = tile::bufferTypeOf(buffer).getShape();
               !shape.empty() && shape.back() % 2 == 0 && !op->hasAttr("layout"))
        free.push_back(buffer);
    });
    // Registers are filled from shared tiles.
    std::ranges::stable_partition(free, [](Value buffer) { return scopeOf(buffer) == tile::Scope::Shared; });
    for (Value buffer : free) {
      packed_.insert(buffer);
      bool isFilledByBytes = llvm::all_of(usesOf(buffer), [&](OpOperand *use) {
        auto copy = dyn_cast<tile::CopyOp>(use->getOwner());
        return copy ? use != &copy.getDestMutable() || movesBytes(copy) : isa<tile::LoadOp>(use->getOwner());
      });
      if (!isFilledByBytes)
        packed_.remove(buffer);
    }
  }

  static void forEachElement(Operation *op, tile::RegionOp dest, bool isPrivate,
                             function_ref<Value(ir::Builder &, ValueRange)> element) {
    ir::Builder builder(op->getLoc(), op);
    auto body = [&](ValueRange at) { storeToRegion(builder, element(builder, at), dest, at); };
    if (isPrivate)
      createSerialNest(builder, dest.getSqueezedShape(), body);
    else
      createParallel(builder, dest.getSqueezedShape(), body);
    op->erase();
  }

  void prepare(tile::FillOp fill) {
    Value buffer = bufferOf(fill.getDest());
    if (!packed_.contains(buffer))
      return;
    ir::Builder builder(fill.getLoc(), fill);
    if (coversBytes(fill.getDest()))
      fill.getValueMutable().set(joined(builder, fill.getValue(), fill.getValue()));
    else
      forEachElement(fill, tile::regionOf(fill.getDest()), scopeOf(buffer) == tile::Scope::Local,
                     [&](ir::Builder &, ValueRange) { return fill.getValue(); });
  }

  /// Leaves a copy only if it moves whole bytes, or touches no packed buffer.
  void prepare(tile::CopyOp copy) {
    Value from = bufferOf(copy.getSource());
    Value to = bufferOf(copy.getDest());
    if ((!packed_.contains(from) && !packed_.contains(to)) || movesBytes(copy))
      return;
    if (copy.getAsync())
      return refuse(copy, packed_.contains(to) ? to : from, "an asynchronous copy that converts or splits bytes");
    tile::RegionOp source = tile::regionOf(copy.getSource());
    bool isPrivate = scopeOf(from) == tile::Scope::Local || scopeOf(to) == tile::Scope::Local;
    // Neighbours in a fragment may lie in two threads, and a copy within a buffer reads all before it writes.
    if (!isPrivate && packed_.contains(to) && (scopeOf(from) == tile::Scope::Fragment || from == to)) {
      ir::Builder builder(copy.getLoc(), copy);
      Value staged = wholeOf(builder, createBuffer(builder, facts::nameOf(to) + ".unpacked", source.getSqueezedShape(),
                                                   dtypeOf(to), tile::Scope::Shared));
      prepare(tile::CopyOp::create(builder, source, staged, false));
      source = tile::regionOf(staged);
    }
    forEachElement(copy, tile::regionOf(copy.getDest()), isPrivate, [&](ir::Builder &builder, ValueRange at) {
      return ir::createCast(builder, builder.getLoc(), loadFromRegion(builder, source, at),
                            source.getBufferType().getDType(), dtypeOf(to));
    });
  }

  /// Whether iterations `2n` and `2n + 1` write the halves of one byte here, and nothing in the loop can tell when.
  bool writesPairs(tile::StoreOp store, Value variable) {
    if (!packed_.contains(store.getBuffer()) || wholeStores_.contains(store) || store.getIndices().empty())
      return false;
    Operation *loop = variable.getParentRegion()->getParentOp();
    // The store moves to the end of the second iteration, and only those of a parallel loop are independent.
    auto isRival = [&](const facts::Access &access) {
      return access.op() != store && facts::mayAlias(access, facts::accessesOf(store).front()) &&
             (isa<scf::ForOp>(loop) || store->isBeforeInBlock(store->getBlock()->findAncestorOpInBlock(*access.op())));
    };
    if (llvm::any_of(facts::accessesOf(loop), isRival))
      return false;
    facts::LinearForm form = facts::linearFormOf(store.getIndices().back());
    auto isFixed = [&](Value value) { return isIndependent(value, variable); };
    return form.constant % 2 == 0 && llvm::is_contained(form.terms, std::pair<Value, int64_t>(variable, 1)) &&
           llvm::all_of(form.terms,
                        [&](const auto &term) {
                          return term.first == variable ||
                                 (isFixed(term.first) && (term.second % 2 == 0 || isEven(term.first)));
                        }) &&
           llvm::all_of(store.getIndices().drop_back(), isFixed);
  }

  /// Makes each iteration do two neighbours, if some store then writes whole bytes.
  void pairIterations(Operation *loop) {
    auto serial = dyn_cast<scf::ForOp>(loop);
    Block &body = loop->getRegion(0).front();
    if (body.getNumArguments() == 0 || loop->hasAttr("layout") ||
        (serial && (ir::constantOf(serial.getLowerBound()) != 0 || ir::constantOf(serial.getStep()) != 1)))
      return;
    OpOperand &extent = serial ? serial.getUpperBoundMutable() : loop->getOpOperands().back();
    Value variable = body.getArguments().back();
    auto stores = llvm::filter_to_vector(body.getOps<tile::StoreOp>(),
                                         [&](tile::StoreOp store) { return writesPairs(store, variable); });
    if (stores.empty() || !isEven(extent.get()))
      return;
    ir::Builder builder(loop->getLoc(), loop);
    extent.set(halved(builder, extent.get()));
    SmallVector<Operation *> work(
        llvm::make_pointer_range(serial ? body.without_terminator() : llvm::make_range(body.begin(), body.end())));
    builder.setInsertionPointToStart(&body);
    std::array<IRMapping, 2> halves;
    for (auto [half, mapping] : llvm::enumerate(halves)) {
      mapping.map(variable, Value(Int(builder, variable) * 2 + static_cast<int64_t>(half)));
      for (Operation *op : work)
        if (!llvm::is_contained(stores, op))
          builder.clone(*op, mapping);
    }
    for (const IRMapping &mapping : halves)
      for (auto [original, copy] : mapping.getOperationMap())
        if (wholeStores_.contains(original))
          wholeStores_.insert(copy);
    for (tile::StoreOp store : stores) {
      Value byte =
          joined(builder, halves[0].lookupOrDefault(store.getValue()), halves[1].lookupOrDefault(store.getValue()));
      auto whole = cast<tile::StoreOp>(builder.clone(*store, halves[0]));
      whole.getValueMutable().set(byte);
      wholeStores_.insert(whole);
    }
    for (Operation *op : llvm::reverse(work)) {
      op->walk([&](Operation *inner) { wholeStores_.erase(inner); });
      op->erase();
    }
  }

  void pack(Value buffer) {
    tile::BufferType type = tile::bufferTypeOf(buffer);
    Operation *definition = buffer.getDefiningOp();
    SmallVector<int64_t> shape(type.getShape());
    if (shape.empty() || (shape.size() > 1 && !ShapedType::isDynamic(shape.back()) && shape.back() % 2 != 0))
      return refuse(definition, buffer, "a row of odd length");
    if (definition->hasAttr("layout"))
      return refuse(definition, buffer, "a layout of its own");
    if (!ShapedType::isDynamic(shape.back()))
      shape.back() = llvm::divideCeilSigned(shape.back(), 2);
    if (auto tensor = dyn_cast<tile::TensorOp>(definition))
      packTensor(tensor);
    for (Operation *user : llvm::to_vector(buffer.getUsers()))
      TypeSwitch<Operation *>(user)
          .Case<tile::LoadOp, tile::StoreOp, tile::RegionOp>([&](auto op) { rewrite(op); })
          .Case<tile::ViewOp, tile::SlotOp>([](auto) {})
          .Default([&](Operation *op) { refuse(op, buffer, "this operation on it"); });
    buffer.setType(tile::BufferType::get(type.getContext(), shape, holderOf(type.getDType()), type.getScope()));
  }

  void packTensor(tile::TensorOp tensor) {
    ir::Builder builder(tensor.getLoc(), tensor);
    if (ir::constantOf(tensor.getStrides().back()) != 1)
      return refuse(tensor, tensor, "a stride along its last axis");
    OpOperand &length = *std::prev(tensor.getSizesMutable().end());
    length.set(halved(builder, Int(builder, length.get()) + 1));
    for (OpOperand &stride : llvm::drop_end(tensor.getStridesMutable())) {
      if (ir::constantOf(stride.get()).value_or(0) % 2 != 0)
        return refuse(tensor, tensor, "an odd stride");
      stride.set(halved(builder, stride.get()));
    }
  }

  static SmallVector<Value> byteIndices(ir::Builder &builder, ValueRange indices) {
    SmallVector<Value> result(indices);
    result.back() = halved(builder, indices.back());
    return result;
  }

  static void rewrite(tile::LoadOp load) {
    ir::Builder builder(load.getLoc(), load);
    Value byte = tile::LoadOp::create(builder, load.getBuffer(), byteIndices(builder, load.getIndices()));
    Value bits =
        builder.createOrFold<arith::ShRUIOp>(byte, shiftBy(builder, parityOf(builder, load.getIndices().back())));
    DType dtype = dtypeOf(load.getBuffer()) == DType::Int4 ? DType::Int4 : DType::UInt4;
    load.replaceAllUsesWith(ir::createCast(builder, load.getLoc(), bits, DType::UInt8, dtype));
    load.erase();
  }

  void rewrite(tile::StoreOp store) {
    ir::Builder builder(store.getLoc(), store);
    Value buffer = store.getBuffer();
    SmallVector<Value> indices = byteIndices(builder, store.getIndices());
    if (wholeStores_.erase(store))
      return store.getIndicesMutable().assign(indices);
    if (scopeOf(buffer) == tile::Scope::Fragment)
      return refuse(store, buffer, "storing one element alone");
    Value shift = shiftBy(builder, parityOf(builder, store.getIndices().back()));
    Value kept = builder.createOrFold<arith::ShRUIOp>(ir::createInt(builder, store.getLoc(), 0xf0, 8), shift);
    Value bits = builder.createOrFold<arith::ShLIOp>(lowNibble(builder, store.getValue()), shift);
    if (scopeOf(buffer) == tile::Scope::Local) {
      Value old = arith::AndIOp::create(builder, tile::LoadOp::create(builder, buffer, indices), kept);
      tile::StoreOp::create(builder, arith::OrIOp::create(builder, old, bits), buffer, indices);
    } else {
      tile::AtomicOp::create(builder, kept.getType(), tile::Combiner::BitAnd, kept, buffer, indices);
      tile::AtomicOp::create(builder, bits.getType(), tile::Combiner::BitOr, bits, buffer, indices);
    }
    store.erase();
  }

  void rewrite(tile::RegionOp region) {
    for (OpOperand &use : region->getUses()) {
      Operation *user = use.getOwner();
      bool isPointer = isa<tile::AddressOp, tile::CallOp>(user) || region.getExtents().back() == 1;
      if (isa<tile::ReduceOp, tile::ScanOp>(user))
        return refuse(user, region.getBuffer(), "reducing or scanning it without a copy to another dtype");
      if (!isPointer && !coversBytes(region))
        return refuse(user, region.getBuffer(), "a slice that may start or end within a byte");
      if (auto scaled = dyn_cast<blackwell::GemmOp>(user)) {
        if (&use == &scaled.getAMutable() ? scaled.getTransposeA() : !scaled.getTransposeB())
          return refuse(user, region.getBuffer(), "a gemm operand whose last axis is not K");
        scaled.setNibbles(true);
      }
      if (auto gemm = dyn_cast<tile::GemmOp>(user)) {
        if (gemm.getTransposeA() || !gemm.getTransposeB())
          return refuse(user, region.getBuffer(), "a gemm operand whose last axis is not K");
        gemm.setNibbles(isUnsigned(dtypeOf(region.getBuffer())) ? tile::Nibbles::Unsigned : tile::Nibbles::Signed);
      }
    }
    ir::Builder builder(region.getLoc(), region);
    SmallVector<int64_t> extents(region.getExtents());
    extents.back() = llvm::divideCeilSigned(extents.back(), 2);
    region.setExtents(extents);
    region.getOffsetsMutable().assign(byteIndices(builder, region.getOffsets()));
  }

  tile::FuncOp func_;
  PassContext &context_;
  SetVector<Value> packed_;
  DenseSet<Operation *> wholeStores_; ///< Their value is a byte: the element at their indices, and the next.
};

} // namespace

void packSubBytes(ModuleOp module, PassContext &context) {
  for (auto func : module.getOps<tile::FuncOp>())
    Packer(func, context).run();
}

llvm::Expected<ir::Program> withPackedBytes(const ir::Program &tileProgram, const Gpu &gpu) {
  ir::Program program = tileProgram.clone();
  PassContext context{gpu};
  packSubBytes(program.module(), context);
  if (context.failed)
    return llvm::createStringError(context.diagnostics.back().message);
  return program;
}

} // namespace tw::passes

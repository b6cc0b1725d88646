// Hands a loop of atomic sums over a box of a tensor to TMA, which adds a shared tile while the threads go on.
#include "facts/Aliasing.h"
#include "facts/Uniformity.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"
#include "passes/Tma.h"
#include "passes/schedule/Offsets.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

using namespace schedule;

constexpr int64_t leastBytes = 2048;
constexpr size_t maxRank = 5;

bool isPlainSum(Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  return atomic && atomic.getCombiner() == tile::Combiner::Sum && atomic.getOrder() == tile::Order::Relaxed &&
         atomic->use_empty();
}

/// Whether anything in the launch could tell another block, or another role, that the sums are done.
bool maySignal(tile::LaunchOp launch) {
  return launch.getCluster() || ir::holds(*launch, [](Operation *op) {
           auto atomic = dyn_cast<tile::AtomicOp>(op);
           return isa<tile::CallOp, tile::AddressOp, thread::CallOp, thread::GridSyncOp, tile::RoleOp, tile::AwaitOp,
                      scf::WhileOp>(op) ||
                  (atomic && (atomic.getOrder() != tile::Order::Relaxed || !atomic->use_empty()));
         });
}

/// Whether a condition fails only where the atomic lies past the end of its tensor, and so does nothing anyway.
bool onlyTestsBounds(Value condition, tile::AtomicOp atomic) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return onlyTestsBounds(both.getLhs(), atomic) && onlyTestsBounds(both.getRhs(), atomic);
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  auto tensor = atomic.getBuffer().getDefiningOp<tile::TensorOp>();
  if (!test || !tensor || test.getPredicate() != arith::CmpIPredicate::slt)
    return false;
  facts::LinearForm limit = facts::linearFormOf(test.getRhs());
  return llvm::any_of(llvm::zip_equal(atomic.getIndices(), tensor.getSizes()), [&](auto axis) {
    facts::LinearForm size = facts::linearFormOf(std::get<1>(axis));
    return std::get<0>(axis) == test.getLhs() && size.constant == limit.constant && size.terms == limit.terms;
  });
}

void dropBoundsTest(tile::AtomicOp atomic) {
  auto branch = dyn_cast<scf::IfOp>(atomic->getParentOp());
  if (!branch || branch.elseBlock() || !isa<tile::ParallelOp>(branch->getParentOp()) ||
      !onlyTestsBounds(branch.getCondition(), atomic))
    return;
  ValueRange variables = branch->getBlock()->getArguments();
  auto canRunAnyway = [&](Operation &op) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (load)
      return load.getBuffer().getType().getScope() == tile::Scope::Global ||
             (llvm::equal(load.getIndices(), variables) &&
              load.getBuffer().getType().getScope() == tile::Scope::Fragment);
    return &op == atomic || isPure(&op);
  };
  if (!llvm::all_of(branch.thenBlock()->without_terminator(), canRunAnyway))
    return;
  branch->getBlock()->getOperations().splice(branch->getIterator(), branch.thenBlock()->getOperations(),
                                             branch.thenBlock()->begin(), branch.thenYield()->getIterator());
  branch.erase();
}

class TileReducer {
public:
  TileReducer(tile::AtomicOp atomic, tile::ParallelOp loop, PassContext &context)
      : atomic_(atomic), loop_(loop), launch_(loop->getParentOfType<tile::LaunchOp>()), context_(context),
        builder_(atomic.getLoc(), loop), tensor_(atomic.getBuffer().getDefiningOp<tile::TensorOp>()) {}

  void run() {
    if (!findBox())
      return;
    tile::AllocOp tile = sourceTile();
    bool isStaged = !tile;
    if (isStaged && (context_.ambition != Ambition::Full || !hasRoom()))
      return refuse("a shared tile for it would cost a block on each SM");
    if (isStaged)
      tile = createTile();
    auto store = tile::TmaStoreOp::create(builder_, wholeOf(builder_, tile), createDest(), false, tile::Combiner::Sum);
    if (Obstacle obstacle = TmaCopy(store).obstacle(context_); !obstacle.reason.empty()) {
      tile::RegionOp source = tile::regionOf(store.getSource());
      store.erase();
      source.erase();
      if (isStaged)
        tile.erase();
      return refuse(obstacle.reason);
    }
    guardStart(store);
    if (isStaged)
      stageInto(tile, store);
    else
      loop_.erase();
    commitToTma(store, context_, "it adds the whole tile, while the threads go on");
    context_.hasLowerRung |= isStaged;
  }

private:
  void refuse(const std::string &reason) {
    context_.note(Note::Kind::Copy, atomic_.getLoc(), "atomics by the threads", "not TMA: " + reason);
  }

  DType dtype() { return tensor_.getType().getDType(); }
  int64_t bytes() { return llvm::product_of(extents_, int64_t{bytesOf(dtype())}); }

  bool findBox() {
    if (!tensor_ || !llvm::is_contained({DType::Float32, DType::Float16, DType::BFloat16}, dtype()))
      return false;
    facts::Uniformity uniformity(launch_);
    auto differs = [&](Value part) {
      return !loop_->isAncestor(part.getParentBlock()->getParentOp()) && !uniformity.isUniform(part);
    };
    for (Value index : atomic_.getIndices()) {
      std::optional<Offsets> offsets = Offsets::of(index, loop_);
      if (!offsets || facts::dependsOn(index, differs))
        return false;
      offsets_.push_back(*offsets);
      extents_.push_back(offsets->largest() + 1);
    }
    facts::Access own = facts::accessesOf(atomic_).front();
    return fillsBox(offsets_) && bytes() >= leastBytes && !uniformity.divergentAncestor(loop_) &&
           llvm::all_of(facts::accessesOf(launch_), [&](const facts::Access &access) {
             return !facts::mayAlias(access, own) || isSum(access.op());
           });
  }

  static bool isSum(Operation *op) {
    auto store = dyn_cast<tile::TmaStoreOp>(op);
    return store ? store.getCombiner() == tile::Combiner::Sum : isPlainSum(op);
  }

  /// The shared buffer that the loop does nothing but add, element for element; else null.
  tile::AllocOp sourceTile() {
    auto load = atomic_.getValue().getDefiningOp<tile::LoadOp>();
    auto tile = load ? load.getBuffer().getDefiningOp<tile::AllocOp>() : tile::AllocOp();
    if (!tile || tile.getType().getScope() != tile::Scope::Shared || tile.getSlots() || facts::hasViews(tile) ||
        facts::accessesOf(loop_).size() != 2 || !llvm::equal(load.getIndices(), loop_.getBody()->getArguments()) ||
        tile.getType().getShape() != ArrayRef(*loop_.getStaticShape()) ||
        tile.getType().getShape() != ArrayRef(tile::squeeze(extents_)))
      return {};
    size_t variable = 0;
    for (auto [offsets, extent] : llvm::zip_equal(offsets_, extents_))
      if (extent != 1 && !llvm::equal(offsets.tables[variable++], llvm::seq(extent)))
        return {};
    return tile;
  }

  bool hasRoom() {
    int64_t before = planSharedMemory(launch_).totalBytes;
    // After the last loop, the tile can lie over that loop's buffers.
    bool overlays = loop_->getParentOp() == launch_;
    constexpr int64_t barrierBytes = 256;
    int64_t after = (overlays ? std::max(before, bytes()) : before + bytes()) + barrierBytes;
    auto blocks = [&](int64_t sharedBytes) {
      return computeOccupancy(context_.gpu, static_cast<int>(launch_.getThreads()), sharedBytes, 0).blocksPerSm;
    };
    return blocks(after) >= std::clamp<int>(blocks(before), 1, launch_.getMinBlocks().value_or(2));
  }

  /// A tensor map has at most five axes, so one that the box covers from end to end joins the axis before it.
  void joinAxes() {
    while (extents_.size() > maxRank) {
      size_t inner = extents_.size() - 2;
      auto constant = [](ValueRange values, size_t axis) { return ir::constantOf(values[axis]).value_or(0); };
      int64_t size = constant(tensor_.getSizes(), inner);
      int64_t outer = constant(tensor_.getSizes(), inner - 1);
      int64_t stride = constant(tensor_.getStrides(), inner);
      if (size != extents_[inner] || ir::constantOf(starts_[inner]) != 0 || outer == 0 || stride == 0 ||
          constant(tensor_.getStrides(), inner - 1) != size * stride ||
          !facts::Indices().rangeOf(starts_[inner - 1]).isWithin(0, INT32_MAX / size))
        return;
      SmallVector<Value> sizes(tensor_.getSizes());
      SmallVector<Value> strides(tensor_.getStrides());
      SmallVector<int64_t> shape(tensor_.getType().getShape());
      ir::Builder host(tensor_.getLoc(), launch_);
      sizes[inner] = Int(host, shape[inner] = outer * size, 64);
      starts_[inner] = Int(builder_, starts_[inner - 1]) * size;
      extents_[inner] *= extents_[inner - 1];
      auto dropOuter = [&](auto &...lists) { (lists.erase(lists.begin() + inner - 1), ...); };
      dropOuter(sizes, strides, shape, starts_, extents_);
      tensor_ =
          tile::TensorOp::create(host, tile::BufferType::get(host.getContext(), shape, dtype(), tile::Scope::Global),
                                 tensor_.getPointer(), sizes, strides, tensor_.getName());
      joined_.push_back(size);
    }
  }

  void findStart() {
    if (!starts_.empty())
      return;
    for (Value index : atomic_.getIndices())
      starts_.push_back(createStart(builder_, index, loop_));
    joinAxes();
  }

  Value createDest() {
    findStart();
    return tile::RegionOp::create(builder_, tensor_, starts_, extents_);
  }

  tile::AllocOp createTile() {
    findStart();
    SmallVector<int64_t, 4> shape = tile::squeeze(extents_);
    tile::AllocOp tile = createBuffer(builder_, tensor_.getName() + ".staged", shape, dtype(), tile::Scope::Shared);
    // An author who permutes a row does it so that a warp's elements lie side by side.
    auto isRow = [](const std::vector<int64_t> &table) { return llvm::equal(table, llvm::seq(std::ssize(table))); };
    if (int64_t panel = layout::SharedLayout::widestPanelBytes(shape, bytesOf(dtype()));
        panel != 0 && llvm::any_of(offsets_.back().tables, isRow))
      tile.setPanelBytes(panel);
    return tile;
  }

  /// TMA cannot start at a negative index, so the threads keep that case.
  void guardStart(tile::TmaStoreOp store) {
    builder_.setInsertionPoint(store);
    Value isInside;
    for (Value start : starts_)
      if (facts::Indices().rangeOf(start).low < 0)
        isInside = ir::createAnd(builder_, isInside, Int(builder_, start).like(-1) < Int(builder_, start));
    if (!isInside)
      return;
    auto branch = scf::IfOp::create(builder_, isInside, true);
    store->moveBefore(branch.thenYield());
    builder_.setInsertionPoint(branch.elseYield());
    builder_.clone(*loop_);
  }

  void stageInto(tile::AllocOp tile, tile::TmaStoreOp store) {
    loop_->moveBefore(store);
    builder_.setInsertionPoint(atomic_);
    SmallVector<Int> place;
    for (Value index : atomic_.getIndices())
      place.push_back(createOffset(builder_, index, loop_));
    for (int64_t size : joined_) {
      auto *outer = place.end() - 3;
      outer[1] = outer[0] * size + outer[1];
      place.erase(outer);
    }
    SmallVector<Value> indices;
    for (auto [index, extent] : llvm::zip_equal(place, extents_))
      if (extent != 1)
        indices.push_back(index);
    tile::StoreOp::create(builder_, atomic_.getValue(), tile, indices);
    atomic_.erase();
  }

  tile::AtomicOp atomic_;
  tile::ParallelOp loop_;
  tile::LaunchOp launch_;
  PassContext &context_;
  ir::Builder builder_;
  tile::TensorOp tensor_;
  SmallVector<Offsets> offsets_;
  SmallVector<int64_t> extents_;
  SmallVector<Value> starts_;
  /// The size of each axis that has joined the one before it.
  SmallVector<int64_t> joined_;
};

} // namespace

void reduceTiles(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasTma() || !context.tuning.choice("tma-reduce").value_or(1) ||
      !ir::holdsAny<tile::GemmOp>(launch) ||
      launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_tma_lower") || maySignal(launch))
    return;
  for (tile::AtomicOp atomic : collect<tile::AtomicOp>(launch)) {
    if (isPlainSum(atomic))
      dropBoundsTest(atomic);
    auto loop = dyn_cast<tile::ParallelOp>(atomic->getParentOp());
    auto isOther = [&](const facts::Access &access) { return access.writes && access.op() != atomic; };
    if (loop && isPlainSum(atomic) && llvm::none_of(facts::accessesOf(loop), isOther) &&
        !ir::holdsAny<thread::PrintOp, thread::AssertOp>(loop))
      TileReducer(atomic, loop, context).run();
  }
}

} // namespace tw::passes

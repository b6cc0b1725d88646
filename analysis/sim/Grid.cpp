#include "analysis/sim/Grid.h"

#include "analysis/sim/Machine.h"
#include "support/Text.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::sim {
namespace {

/// When nothing at all has changed for this many rounds, loops that poll never end.
constexpr int roundsBeforeDeadlock = 1000;

BlockIndex unflatten(int64_t index, const auto &sizes) {
  return {index % sizes[0], index / sizes[0] % sizes[1], index / sizes[0] / sizes[1]};
}

} // namespace

Grid::Grid(Device &device, const Routine &routine, const Shape &shape)
    : device(device), routine(routine), shape(shape) {}

Grid::~Grid() = default;

llvm::Error Grid::select() {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (shape.blocks[axis] % shape.cluster[axis] != 0)
      return llvm::createStringError("a grid of " + formatShape(shape.blocks) + " is not whole clusters of " +
                                     formatShape(BlockIndex{shape.cluster[0], shape.cluster[1], shape.cluster[2]}));
    clusters_[axis] = shape.blocks[axis] / shape.cluster[axis];
  }
  end_ = blockCount() / clusterSize();
  const auto &block = device.options.block;
  if (!block)
    return llvm::Error::success();
  if (!std::ranges::equal(*block, shape.blocks, [](int64_t index, int64_t size) { return index >= 0 && index < size; }))
    return llvm::createStringError("there is no block " + formatShape(*block) + " in a grid of " +
                                   formatShape(shape.blocks));
  if (routine.syncsGrid() && end_ > 1)
    return llvm::createStringError("one block cannot run alone, since the launch has a barrier among all its blocks");
  for (size_t axis = 3; axis-- > 0;)
    next_ = next_ * clusters_[axis] + (*block)[axis] / shape.cluster[axis];
  end_ = next_ + 1;
  return llvm::Error::success();
}

BlockIndex Grid::blockOf(int64_t number) const {
  BlockIndex corner = unflatten(number / clusterSize(), clusters_);
  BlockIndex block = unflatten(number % clusterSize(), shape.cluster);
  for (size_t axis = 0; axis < 3; ++axis)
    block[axis] += corner[axis] * shape.cluster[axis];
  return block;
}

std::optional<BlockIndex> Grid::cancel() {
  return next_ == end_ ? std::nullopt : std::optional(blockOf(next_++ * clusterSize()));
}

bool Grid::admit(MakeBlock makeBlock) {
  if (next_ == end_ || (!resident_.empty() && runningBlocks() + clusterSize() > shape.residentBlocks))
    return false;
  Cluster &cluster = *resident_.emplace_back(spare_ ? std::move(spare_) : std::make_unique<Cluster>());
  cluster.ordering = Ordering(shape.findsRaces ? clusterSize() : 0, shape.threads);
  cluster.clusterClocks = cluster.gridClocks = {};
  cluster.number = next_++;
  cluster.acquired = {};
  cluster.productStarts.clear();
  for (int rank = 0; rank < clusterSize(); ++rank) {
    if (rank == std::ssize(cluster.blocks))
      cluster.blocks.push_back(makeBlock(cluster, rank));
    cluster.blocks[rank]->start(blockOf(cluster.number * clusterSize() + rank));
  }
  return true;
}

bool Grid::admitMore(MakeBlock makeBlock) {
  size_t before = resident_.size();
  while (resident_.size() <= 2 * before && admit(makeBlock))
    ;
  return resident_.size() != before;
}

bool Grid::runRound() {
  activity = {};
  hasPolled = false;
  bool hasMoved = false;
  for (std::unique_ptr<Cluster> &cluster : resident_) {
    for (const auto &block : cluster->blocks)
      hasMoved |= block->resume();
    if (device.hasFault || !std::ranges::all_of(cluster->blocks, &Machine::hasStopped))
      continue;
    for (const auto &block : cluster->blocks)
      block->finish();
    spare_ = std::move(cluster);
    hasMoved = true;
  }
  llvm::erase(resident_, nullptr);
  return hasMoved;
}

bool Grid::split() {
  bool hasSplit = false;
  for (const auto &cluster : resident_)
    for (const auto &block : cluster->blocks)
      hasSplit |= block->split();
  return hasSplit;
}

// Splitting comes last where another block might help, since it lets threads fall out of step.
llvm::Error Grid::run(MakeBlock makeBlock) {
  if (llvm::Error error = select())
    return error;
  if (routine.syncsGrid() && blockCount() > shape.residentBlocks)
    device.fault(
        Code::LaunchLimit, routine.launch(),
        llvm::formatv("a barrier among all blocks needs them to run at once, but there are {0} and only {1} fit",
                      blockCount(), shape.residentBlocks));
  for (bool isNeeded = routine.syncsGrid(); isNeeded && !device.hasFault;)
    isNeeded = admitMore(makeBlock);
  int quietRounds = 0;
  int stillRounds = 0;
  while (!device.hasFault && (!resident_.empty() || admit(makeBlock))) {
    bool hasMoved = runRound();
    quietRounds = activity.changesShared ? 0 : quietRounds + (hasPolled ? 1 : 0);
    stillRounds = activity.changesShared || activity.changesOwn || resident_.empty() ? 0 : stillRounds + 1;
    if (device.hasFault || (hasMoved && quietRounds < roundsBeforeHelp))
      continue;
    if ((hasMoved && admitMore(makeBlock)) || split())
      quietRounds = stillRounds = 0;
    else if (!hasMoved || stillRounds > roundsBeforeDeadlock)
      faultOnDeadlock();
  }
  return llvm::Error::success();
}

std::string Grid::describeBlock(const BlockIndex &block) const {
  std::string text = "block " + std::to_string(block[0]);
  for (size_t axis = 1; axis < 3; ++axis)
    if (shape.blocks[axis] > 1 || shape.blocks[2] > 1)
      text += ',' + std::to_string(block[axis]);
  return text;
}

} // namespace tw::sim

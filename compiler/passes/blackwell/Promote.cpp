// Chooses the gemms of a plain kernel that go to tensor memory, and says why the others do not.
//
// A loop that only multiplies shared tiles into a fragment is judged alone. Any other gemm takes fragments to tensor
// memory and back in each trip, with a row for each thread. `mma` cannot use those, so all such gemms go or none does.
#include "passes/blackwell/Promote.h"

#include "facts/AccessesTo.h"
#include "ir/Holds.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Instructions.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;

namespace tw::passes {
namespace {

bool isShared(Value operand) { return typeOfMemory(operand).getScope() == tile::Scope::Shared; }

/// The gemm that an access is the accumulator of, or null.
tile::GemmOp gemmInto(const facts::Access &access) {
  auto gemm = dyn_cast<tile::GemmOp>(access.op());
  return gemm && access.operand == &gemm.getCMutable() ? gemm : nullptr;
}

Stay stayIn(scf::ForOp loop, tile::AllocOp fragment) {
  Stay stay{.fragment = fragment, .loop = loop};
  for (const facts::Access &access : facts::accessesTo(fragment, loop)) {
    if (tile::GemmOp gemm = gemmInto(access))
      stay.gemms.push_back(gemm);
    else
      stay.isVisited = true;
  }
  return stay;
}

Stay runFrom(tile::GemmOp first) {
  Stay run{facts::allocOf(first.getC()), {first}};
  for (Operation *op = first->getNextNode(); op; op = op->getNextNode()) {
    SmallVector<facts::Access> accesses = facts::accessesTo(run.fragment, op);
    if (accesses.empty())
      continue;
    if (accesses.size() > 1 || gemmInto(accesses.front()) != op)
      break;
    run.gemms.push_back(cast<tile::GemmOp>(op));
  }
  run.start = findStart(run);
  return run;
}

/// The longest stay that starts with this gemm and moves the least.
Stay stayOf(tile::GemmOp gemm) {
  tile::AllocOp fragment = facts::allocOf(gemm.getC());
  std::optional<Stay> outermost;
  for (Operation *op = gemm->getParentOp(); isa<scf::ForOp, scf::IfOp>(op); op = op->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(op))
      if (Stay stay = stayIn(loop, fragment); !stay.isVisited)
        outermost = stay;
  if (outermost)
    return *outermost;
  Stay run = runFrom(gemm);
  auto loop = dyn_cast<scf::ForOp>(gemm->getParentOp());
  if (!loop || run.start || matchPattern(gemm.getClear(), m_One()))
    return run;
  Stay stay = stayIn(loop, fragment);
  bool isDirect = llvm::all_of(stay.gemms, [&](tile::GemmOp each) { return each->getParentOp() == loop; });
  return isDirect && stay.gemms.front() == gemm ? stay : run;
}

bool isPlain(const Stay &stay) {
  return stay.loop && !stay.isVisited &&
         llvm::all_of(stay.gemms, [](tile::GemmOp gemm) { return isShared(gemm.getA()); });
}

int64_t columnsFor(const Stay &stay) {
  auto columnsOfMatrix = [](tile::BufferType type) {
    return static_cast<int64_t>(llvm::alignTo(blackwell::TmemShape(type).columns, 32));
  };
  int64_t columns = columnsOfMatrix(tile::AllocOp(stay.fragment).getType());
  for (tile::GemmOp gemm : stay.gemms)
    columns += isShared(gemm.getA()) ? 0 : columnsOfMatrix(typeOfMemory(gemm.getA()));
  return columns;
}

/// Asks the instructions, about a twin that is then erased.
std::string obstacleInInstructions(tile::GemmOp gemm, const Gpu &gpu) {
  ir::Builder builder(gemm.getLoc(), gemm);
  tile::BufferType type = typeOfMemory(gemm.getC());
  blackwell::GemmOp twin = createTwin(
      gemm, createBuffer(builder, facts::nameOf(gemm.getC()), type.getShape(), type.getDType(), tile::Scope::Tmem));
  Tcgen05Mma instruction(twin);
  std::string obstacle = instruction.obstacle(gpu).reason;
  if (twin.getK() % instruction.depth != 0)
    obstacle = llvm::formatv("K is not a multiple of {0}", instruction.depth);
  SmallVector<Value> regions = llvm::filter_to_vector(SmallVector<Value>{twin.getA(), twin.getC()}, isInTmem);
  twin.erase();
  for (Value region : regions) {
    if (obstacle.empty() &&
        Spread::of(tile::regionOf(region), ir::threadsOf(gemm)).value_or(Spread()).threads != ir::threadsOf(gemm))
      obstacle = "the block is not made of warp groups that can share the tile out";
    tile::AllocOp alloc = facts::allocOf(region);
    region.getDefiningOp()->erase();
    alloc.erase();
  }
  return obstacle;
}

std::string obstacleTo(tile::GemmOp gemm, const Gpu &gpu) {
  if (gemm.getMetadata() || gemm.getNibbles() || gemm.getAsync())
    return gemm.getAsync() ? "the kernel waits for it by hand" : "it is sparse, or on 4-bit integers";
  if (!isShared(gemm.getB()))
    return "B is not in shared memory";
  for (Value operand : {gemm.getA(), gemm.getC()})
    if (!isShared(operand) && (!tile::regionOf(operand).isWhole() || typeOfMemory(operand).getRank() != 2 ||
                               facts::allocOf(operand).getLayoutAttr()))
      return llvm::formatv("`{0}` is not one whole matrix with no layout of its own", facts::nameOf(operand));
  if (bitsOf(typeOfMemory(gemm.getC()).getDType()) != 32)
    return "its accumulator does not have 32 bits";
  if (int64_t rows = typeOfMemory(gemm.getC()).getShape().front(); rows != tmemLanes / 2 && rows % tmemLanes != 0)
    return llvm::formatv("M is {0}, not 64 or a multiple of 128", rows);
  return obstacleInInstructions(gemm, gpu);
}

std::string obstacleTo(const Stay &stay, const Gpu &gpu) {
  for (tile::GemmOp gemm : stay.gemms)
    if (std::string obstacle = obstacleTo(gemm, gpu); !obstacle.empty())
      return obstacle;
  return "";
}

/// A thread that has a row would hold all of a fragment that runs along the columns, and reduce with 127 others.
/// Fragments of 64 rows keep the layout of `mma`.
std::string obstacleToRows(tile::LaunchOp launch, ArrayRef<Stay> stays) {
  DenseSet<Value> moved;
  for (const Stay &stay : stays)
    for (tile::GemmOp gemm : stay.gemms)
      for (Value operand : {gemm.getA(), gemm.getC()})
        if (!isShared(operand) && gemm.getM() >= tmemLanes)
          moved.insert(facts::rootOf(operand));
  for (const facts::Access &access : facts::accessesOf(launch)) {
    if (tile::AllocOp alloc = facts::allocOf(access.root); alloc && alloc.getLayoutAttr())
      return llvm::formatv("`{0}` has a layout of its own", alloc.getName());
    if (!moved.contains(access.root))
      continue;
    auto reduce = dyn_cast<tile::ReduceOp>(access.op());
    if ((reduce && reduce.getAxis() == 0) || isa<tile::ScanOp>(access.op()))
      return llvm::formatv("`{0}` is scanned, or reduced across its rows", facts::nameOf(access.root));
    auto loop = access.op()->getParentOfType<tile::ParallelOp>();
    if (!loop && !access.indices().empty())
      return llvm::formatv("`{0}` is indexed outside a `T.Parallel`", facts::nameOf(access.root));
    for (const facts::Access &other : loop ? facts::accessesOf(loop) : SmallVector<facts::Access>())
      if (other.scope == tile::Scope::Fragment && (loop.getLayoutAttr() || other.indices().empty() ||
                                                   other.indices().front() != loop.getBody()->getArgument(0)))
        return llvm::formatv("a loop over `{0}` does not take `{1}` row by row", facts::nameOf(access.root),
                             facts::nameOf(other.root));
  }
  return "";
}

std::string obstacleToAll(tile::LaunchOp launch, ArrayRef<Stay> stays, const PassContext &context) {
  if (context.tuning.choice("tmem") == 1)
    return "`tmem=1` takes only loops that do nothing else with their accumulator";
  if (llvm::none_of(collect<tile::GemmOp>(launch),
                    [](Operation *gemm) { return gemm->getParentOfType<LoopLikeOpInterface>(); }))
    return "no gemm is in a loop";
  int64_t columns = 0;
  for (const Stay &stay : stays) {
    StringRef name = tile::AllocOp(stay.fragment).getName();
    if (std::string obstacle = obstacleTo(stay, context.gpu); !obstacle.empty())
      return llvm::formatv("the gemm into `{0}` cannot go with it: {1}", name, obstacle);
    columns += columnsFor(stay);
  }
  if (columns > tmemColumns)
    return llvm::formatv("the kernel's gemms would need {0} columns of tensor memory", columns);
  return context.ambition == Ambition::Full ? obstacleToRows(launch, stays) : "shared memory is short";
}

std::string obstacleInKernel(tile::LaunchOp launch, const PassContext &context) {
  if (context.tuning.choice("tmem") == 0 || launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_wgmma"))
    return "it is switched off";
  if (!tmemAccessesOf(launch).empty() || !collect<tile::RoleOp>(launch).empty())
    return "the kernel arranges its own roles or tensor memory";
  // A block stalls until its columns are free, which they never would be if their holder were waiting for it.
  auto waitsForOthers = [](Operation *op) {
    return isa<thread::GridSyncOp>(op) || (isa<tile::AtomicOp>(op) && op->getParentOfType<scf::WhileOp>());
  };
  return ir::holds(*launch, waitsForOthers) ? "its blocks wait for one another, so none may wait for columns" : "";
}

} // namespace

void promoteAccumulators(tile::LaunchOp launch, PassContext &context) {
  auto explain = [&](ArrayRef<tile::GemmOp> gemms, const std::string &obstacle) {
    for (tile::GemmOp gemm : gemms)
      context.note(Note::Kind::Gemm, gemm.getLoc(), "not tcgen05", obstacle);
  };
  SmallVector<tile::GemmOp> gemms = collect<tile::GemmOp>(launch);
  if (std::string obstacle = obstacleInKernel(launch, context); !obstacle.empty())
    return explain(gemms, obstacle);
  SmallVector<Stay> stays;
  DenseSet<Operation *> taken;
  for (tile::GemmOp gemm : gemms)
    if (!taken.contains(gemm))
      for (tile::GemmOp each : stays.emplace_back(stayOf(gemm)).gemms)
        taken.insert(each);
  std::string ofAll;
  if (!llvm::all_of(stays, isPlain)) {
    ofAll = obstacleToAll(launch, stays, context);
    context.hasLowerRung |= ofAll.empty();
    if (ofAll.empty())
      return moveToTmem(stays);
  }
  int64_t room = tmemColumns;
  llvm::erase_if(stays, [&](const Stay &stay) {
    std::string obstacle = obstacleTo(stay, context.gpu);
    if (obstacle.empty())
      obstacle = !isPlain(stay) ? ofAll : columnsFor(stay) > room ? "tensor memory has too few columns left" : "";
    if (obstacle.empty())
      room -= columnsFor(stay);
    else
      explain(stay.gemms, obstacle);
    return !obstacle.empty();
  });
  moveToTmem(stays);
}

} // namespace tw::passes

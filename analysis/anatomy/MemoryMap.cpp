#include "analysis/anatomy/Outline.h"
#include "facts/Indices.h"
#include "facts/RegisterLifetimes.h"
#include "ir/BlackwellForms.h"
#include "ir/Location.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "support/Text.h"

#include <map>
#include <set>

using namespace mlir;

namespace tw::anatomy {
namespace {

bool isVariable(Value root) { return tile::bufferTypeOf(root).getRank() == 0; }

/// Adds the columns of its allocation's first slot that an access to tensor memory may reach.
void markColumns(tile::RegionOp region, facts::Indices &indices, std::set<int64_t> &columns) {
  if (tile::AllocOp alloc = facts::allocOf(region); blackwell::foldsOf(alloc) != 1) {
    for (int64_t column = 0; column < std::min<int64_t>(blackwell::slotColumnsOf(alloc), tmemColumns); ++column)
      columns.insert(column);
    return;
  }
  constexpr int64_t columnBits = 32;
  tile::BufferType type = region.getBufferType();
  SmallVector<int64_t, 3> low, high;
  for (auto [offset, extent, size] : llvm::zip_equal(region.getOffsets(), region.getExtents(), type.getShape())) {
    facts::Range starts = indices.rangeOf(offset);
    low.push_back(std::clamp<int64_t>(starts.low, 0, size - 1));
    high.push_back(std::clamp<int64_t>(std::min(starts.high, size) + extent - 1, low.back(), size - 1));
  }
  int64_t rowColumns = blackwell::TmemShape(type).rowColumns;
  int64_t first = blackwell::TmemShape::bitOf(type, low) / columnBits;
  int64_t last = blackwell::TmemShape::bitOf(type, high) / columnBits;
  for (int64_t column = first; column <= std::min<int64_t>(last, first + tmemColumns); ++column)
    if (column % rowColumns >= first % rowColumns && column % rowColumns <= last % rowColumns)
      columns.insert(blackwell::overlayColumnOf(region) + column);
}

class Mapper {
public:
  Mapper(tile::LaunchOp launch, const passes::LaunchSummary &summary) : launch_(launch), summary_(summary) {
    for (const facts::Access &access : facts::accessesOf(launch))
      if (!isa<tile::WaitOp>(access.op()) && (access.scope == tile::Scope::Global || !isVariable(access.root)))
        accesses_.push_back(access);
  }

  MemoryMap run(const Gpu &gpu) {
    constexpr int mostBlocks = 4;
    map_ = {.origin = summary_.origin, .sharedBytes = summary_.sharedBytes, .limitBytes = gpu.maxSharedBytesPerBlock()};
    map_.isPersistent = launch_.getResident().has_value();
    int64_t reserved = gpu.sharedBytesPerSm - map_.limitBytes;
    for (int blocks = 2; blocks <= mostBlocks; ++blocks)
      map_.bytesForMoreBlocks.push_back(static_cast<int64_t>(llvm::alignDown(gpu.sharedBytesPerSm / blocks, 128)) -
                                        reserved);
    findStatements();
    addShared();
    addTotals();
    addTensors();
    for (const Pipeline::Role &role : rolesOf(launch_, summary_))
      addRole(role);
    return std::move(map_);
  }

private:
  /// Where an op stands in the function that holds the launch. Not known if that is not in the launch's body.
  SourceRange placeOf(Operation *op) const {
    Origin origin = ir::originOf(op->getLoc());
    size_t depth = origin.calls.size() - std::min(origin.calls.size(), summary_.origin.calls.size());
    SourceRange place = depth == 0 ? origin.range : origin.calls[depth - 1];
    const SourceRange &own = summary_.origin.range;
    return place.file == own.file && own.begin.line < place.begin.line ? place : SourceRange();
  }

  void findStatements() {
    SmallVector<Operation *> ops =
        llvm::map_to_vector(accesses_, [](const facts::Access &access) { return access.op(); });
    launch_.walk([&](Operation *op) {
      if (isa<scf::ForOp, scf::WhileOp, tile::RoleOp>(op))
        ops.push_back(op);
    });
    // A load on a later line of a statement counts for that statement.
    std::ranges::stable_partition(ops, [](Operation *op) { return !isa<tile::LoadOp>(op); });
    std::map<int, SourceRange> byLine;
    DenseMap<Operation *, int> lines;
    for (Operation *op : ops) {
      SourceRange place = placeOf(op);
      if (!place.isKnown())
        continue;
      if (op->getNumRegions() != 0)
        place.end = place.begin;
      auto after = byLine.upper_bound(place.begin.line);
      bool isWithin =
          isa<tile::LoadOp>(op) && after != byLine.begin() && std::prev(after)->second.end.line >= place.begin.line;
      lines[op] = (isWithin ? std::prev(after) : byLine.try_emplace(place.begin.line, place).first)->first;
    }
    llvm::append_range(map_.statements, llvm::make_second_range(byLine));
    if (map_.statements.empty())
      map_.statements.push_back(summary_.origin.range);
    for (auto [op, line] : lines)
      statements_[op] = countBefore(line);
  }

  int countBefore(int line) const {
    return static_cast<int>(
        llvm::partition_point(map_.statements, [&](const SourceRange &place) { return place.begin.line < line; }) -
        map_.statements.begin());
  }

  std::pair<int, int> statementsBetween(const SourceRange &from, const SourceRange &to) const {
    int last = static_cast<int>(map_.statements.size()) - 1;
    int first = std::min(countBefore(from.begin.line), last);
    return {first, to.isKnown() ? std::max(countBefore(to.begin.line + 1) - 1, first) : last};
  }

  MemoryMap::Buffer describe(tile::AllocOp alloc) const {
    return describe(alloc, alloc.getName(), [&](const facts::Access &access) { return access.root == alloc; });
  }

  MemoryMap::Buffer describe(Value value, StringRef name, function_ref<bool(const facts::Access &)> isOwn) const {
    tile::BufferType type = tile::bufferTypeOf(value);
    MemoryMap::Buffer buffer{name.str(), ir::originOf(value.getLoc()),
                             formatShape(type.getShape()) + " " + nameOf(type.getDType()).str(), name.contains('.')};
    for (const facts::Access &access : accesses_)
      if (auto statement = statements_.find(access.op()); isOwn(access) && statement != statements_.end()) {
        if (access.reads)
          buffer.reads.push_back(statement->second);
        if (access.writes)
          buffer.writes.push_back(statement->second);
      }
    for (std::vector<int> *list : {&buffer.reads, &buffer.writes}) {
      llvm::sort(*list);
      list->erase(llvm::unique(*list), list->end());
    }
    return buffer;
  }

  /// The author's roles run side by side, so a buffer that several of them use is kept for as long as any runs.
  void keepAcrossRoles(tile::AllocOp alloc, int &first, int &last) const {
    auto isInRole = [](Operation *op) {
      auto role = op->getParentOfType<tile::RoleOp>();
      return role && !role->hasAttr(passes::attrs::added);
    };
    std::set<ir::ThreadRange> users;
    bool isUsedInRole = false;
    for (const facts::Access &access : accesses_)
      if (access.root == alloc) {
        users.insert(ir::threadsOf(access.op()));
        isUsedInRole |= isInRole(access.op());
      }
    if (!isUsedInRole || users.size() < 2)
      return;
    for (auto [op, statement] : statements_)
      if (isInRole(op)) {
        first = std::min(first, statement);
        last = std::max(last, statement);
      }
  }

  void addShared() {
    Outline outline = outlineOf(launch_, summary_);
    for (auto alloc : launch_.getOps<tile::AllocOp>()) {
      if (!alloc.getOffset() || alloc.getType().getScope() != tile::Scope::Shared)
        continue;
      MemoryMap::Shared shared{describe(alloc),
                               alloc.getArrivals().has_value(),
                               passes::sharedLayoutOf(alloc).str(),
                               static_cast<int64_t>(*alloc.getOffset()),
                               passes::sharedLayoutOf(alloc).sizeBytes(),
                               passes::slotBytesOf(alloc),
                               static_cast<int64_t>(alloc.getSlots().value_or(1))};
      auto planned = llvm::find_if(summary_.buffers, [&](const passes::SharedBuffer &each) {
        return each.name == shared.buffer.name && each.origin == shared.buffer.origin &&
               each.offsetBytes == shared.offsetBytes;
      });
      assert(planned != summary_.buffers.end() && "the summary lists each buffer that has an offset");
      std::tie(shared.first, shared.last) = statementsBetween(planned->liveFrom, planned->liveTo);
      keepAcrossRoles(alloc, shared.first, shared.last);
      if (Outline::Staged staged = outline.buffers.lookup(alloc);
          staged.isByHand && shared.tileBytes == shared.slotBytes) {
        shared.slots = outline.pipeline.buffers[staged.number].slots;
        shared.slotBytes = shared.tileBytes /= shared.slots;
      }
      if (shared.isBarrier)
        shared.buffer.type = formatCount(std::ssize(*alloc.getArrivals()), "mbarrier");
      map_.shared.push_back(std::move(shared));
    }
    std::ranges::stable_sort(map_.shared, {},
                             [](const MemoryMap::Shared &each) { return std::pair(each.offsetBytes, each.first); });
    for (MemoryMap::Shared &shared : map_.shared)
      for (auto [index, other] : llvm::enumerate(map_.shared))
        if (&other != &shared && other.offsetBytes < shared.endBytes() && shared.offsetBytes < other.endBytes())
          shared.sharesWith.push_back(static_cast<int>(index));
    // A closure's lines stand above its call, which makes a life seem to start too soon.
    for (MemoryMap::Shared &shared : map_.shared)
      for (int other : shared.sharesWith)
        if (!shared.buffer.writes.empty() && map_.shared[other].last < shared.buffer.writes.front() &&
            (shared.buffer.reads.empty() || map_.shared[other].last < shared.buffer.reads.front()))
          shared.first = std::max(shared.first, map_.shared[other].last + 1);
  }

  void addTotals() {
    std::vector<std::pair<int64_t, int64_t>> taken = {{map_.sharedBytes, map_.sharedBytes}};
    for (const MemoryMap::Shared &shared : map_.shared) {
      (shared.isBarrier ? map_.barrierBytes : map_.bufferBytes) += shared.tileBytes * shared.slots;
      for (int64_t start = shared.offsetBytes; start < shared.endBytes(); start += shared.slotBytes)
        taken.emplace_back(start, start + shared.tileBytes);
    }
    llvm::sort(taken);
    int64_t covered = 0;
    for (auto [start, end] : taken) {
      if (start > covered)
        map_.paddingBytes += map_.gaps.emplace_back(MemoryMap::Gap{covered, start - covered}).bytes;
      covered = std::max(covered, end);
    }
    map_.reusedBytes = map_.bufferBytes + map_.barrierBytes + map_.paddingBytes - map_.sharedBytes;
  }

  /// The allocation or overlay through which an access to tensor memory goes.
  Value declarationOf(const facts::Access &access) const {
    Value buffer = access.operand->get();
    auto isListed = [&](const passes::TmemBuffer &each) { return each.origin == ir::originOf(buffer.getLoc()); };
    while (buffer != access.root &&
           !(buffer.getDefiningOp<tile::ViewOp>() && llvm::any_of(summary_.tmemBuffers, isListed)))
      buffer = buffer.getDefiningOp()->getOperand(0);
    return buffer;
  }

  std::vector<MemoryMap::Span> spansOfOverlay(const passes::TmemBuffer &planned, tile::AllocOp alloc,
                                              ArrayRef<facts::Access> uses) {
    facts::Indices indices;
    std::set<int64_t> columns;
    for (const facts::Access &access : uses)
      markColumns(tile::regionOf(access.operand->get()), indices, columns);
    std::vector<MemoryMap::Span> spans;
    for (int64_t slot = 0; slot < planned.slots; ++slot)
      for (int64_t column : columns) {
        column += static_cast<int64_t>(alloc.getOffset().value_or(0)) + slot * blackwell::slotColumnsOf(alloc);
        if (spans.empty() || spans.back().firstColumn + spans.back().columns != column)
          spans.push_back({column, 0});
        ++spans.back().columns;
      }
    return spans;
  }

  void addTensors() {
    map_.tensorColumns = summary_.tmemColumns;
    for (const passes::TmemBuffer &planned : summary_.tmemBuffers) {
      auto isOwn = [&](const facts::Access &access) {
        return access.scope == tile::Scope::Tmem && ir::originOf(declarationOf(access).getLoc()) == planned.origin;
      };
      SmallVector<facts::Access> uses = llvm::filter_to_vector(accesses_, isOwn);
      MemoryMap::Tensor tensor{{planned.name, planned.origin},
                               planned.parent,
                               {{planned.firstColumn, planned.slotColumns * planned.slots}},
                               planned.slots};
      std::tie(tensor.first, tensor.last) = statementsBetween(planned.liveFrom, planned.liveTo);
      if (!uses.empty()) {
        tensor.buffer = describe(declarationOf(uses.front()), planned.name, isOwn);
        keepAcrossRoles(facts::allocOf(uses.front().root), tensor.first, tensor.last);
      }
      auto statements = llvm::to_vector(llvm::concat<int>(tensor.buffer.reads, tensor.buffer.writes));
      if (!planned.parent.empty() && !statements.empty()) {
        tensor.spans = spansOfOverlay(planned, facts::allocOf(uses.front().root), uses);
        tensor.slots = 1;
        tensor.first = std::ranges::min(statements);
        tensor.last = std::ranges::max(statements);
      }
      map_.tensor.push_back(std::move(tensor));
    }
    std::ranges::stable_sort(map_.tensor, {}, [](const MemoryMap::Tensor &each) {
      return std::tuple(!each.parent.empty(), each.spans.front().firstColumn, each.first);
    });
  }

  void addRole(const Pipeline::Role &from) {
    int budget = registerBudget(std::min(summary_.threads, maxThreadsPerBlock),
                                static_cast<int>(launch_.getMinBlocks().value_or(1)));
    MemoryMap::Role role{from.name, from.firstThread, from.threads, from.registers.value_or(budget),
                         from.registers.has_value()};
    std::vector<facts::Interval> spans;
    for (auto [alloc, lifetime] : facts::registerLifetimes(launch_))
      if (!isVariable(alloc) && lifetime.threads.overlaps(threadsOf(from))) {
        role.buffers.push_back({describe(alloc), facts::registersOf(alloc)});
        spans.push_back(lifetime.span);
      }
    role.live.resize(map_.statements.size());
    std::vector<int64_t> most(map_.statements.size());
    int position = 0;
    launch_->walk<WalkOrder::PreOrder>([&](Operation *op) {
      ++position;
      auto statement = statements_.find(op);
      if (statement == statements_.end() || !ir::threadsOf(op).overlaps(threadsOf(from)))
        return;
      std::vector<int> live;
      int64_t registers = 0;
      for (auto [index, span] : llvm::enumerate(spans))
        if (span.overlaps({position, position})) {
          live.push_back(static_cast<int>(index));
          registers += role.buffers[index].registers;
        }
      if (registers > most[statement->second])
        std::tie(most[statement->second], role.live[statement->second]) = std::pair(registers, std::move(live));
    });
    role.peak = *std::ranges::max_element(most);
    map_.roles.push_back(std::move(role));
  }

  tile::LaunchOp launch_;
  const passes::LaunchSummary &summary_;
  SmallVector<facts::Access> accesses_;
  DenseMap<Operation *, int> statements_;
  MemoryMap map_;
};

} // namespace

MemoryMap memoryMapOf(tile::LaunchOp launch, const passes::LaunchSummary &summary, const Gpu &gpu) {
  return Mapper(launch, summary).run(gpu);
}

} // namespace tw::anatomy

#include "analysis/sim/RaceDetector.h"

#include "support/Gpu.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

namespace tw::sim {
namespace {

constexpr size_t shortList = 32;

} // namespace

void RaceDetector::reset(int64_t sharedBytes) {
  chunks_.resize(llvm::divideCeil(sharedBytes, chunkBytes));
  for (Chunk &chunk : chunks_)
    for (Records *records : {&chunk.writes, &chunk.reads, &chunk.atomics})
      records->clear();
}

// Whatever comes after an agent's later access comes after its earlier one too.
void RaceDetector::dropSuperseded(Records &records) {
  llvm::sort(records, [](const Record &left, const Record &right) {
    return std::tie(left.firstAgent, left.bytes, right.tick, left.site) <
           std::tie(right.firstAgent, right.bytes, left.tick, right.site);
  });
  LaneMask covered = 0;
  for (size_t index = 0; index < records.size(); ++index) {
    Record &record = records[index];
    if (index > 0 && (records[index - 1].firstAgent != record.firstAgent || records[index - 1].bytes != record.bytes))
      covered = 0;
    record.lanes &= ~covered;
    covered |= record.lanes;
  }
  llvm::erase_if(records, [](const Record &record) { return record.lanes == 0; });
}

void RaceDetector::append(Records &records, const Access &access, ByteMask bytes) {
  Agent lane = access.stamp.agent % warpSize;
  Record record{access.stamp.agent - lane, LaneMask{1} << lane, access.stamp.tick, access.site, bytes};
  if (!records.empty()) {
    Record &last = records.back();
    if (last.firstAgent == record.firstAgent && last.tick == record.tick && last.site == record.site &&
        (last.bytes == bytes || last.lanes == record.lanes)) {
      last.lanes |= record.lanes;
      last.bytes |= bytes;
      return;
    }
  }
  if (records.size() >= shortList && records.size() == records.capacity()) {
    dropSuperseded(records);
    records.reserve(2 * records.size());
  }
  records.push_back(record);
}

std::optional<RaceDetector::Conflict> RaceDetector::checkOne(Stamp stamp, uint32_t site, Kind kind,
                                                             const Access &access) const {
  if (!ordering_.isBefore(stamp, access.thread))
    return Conflict{.kind = kind, .agent = stamp.agent, .site = site, .tick = stamp.tick};
  // Reads too: on an H100, TMA overwrites what an ldmatrix has yet to read if only an mbarrier lies between them.
  if (ordering_.isAsyncProxy(access.stamp.agent) && !ordering_.isAsyncProxy(stamp.agent) &&
      !ordering_.isFencedBefore(stamp, access.thread))
    return Conflict{kind, stamp.agent, site, true};
  return std::nullopt;
}

std::optional<RaceDetector::Conflict> RaceDetector::checkAll(const Records &records, Kind kind, const Access &access,
                                                             ByteMask bytes) const {
  for (const Record &record : records)
    for (LaneMask lanes = (record.bytes & bytes) != 0 ? record.lanes : 0; lanes != 0; lanes &= lanes - 1)
      if (auto conflict =
              checkOne({record.firstAgent + std::countr_zero(lanes), record.tick}, record.site, kind, access)) {
        conflict->offset =
            access.offset - access.offset % chunkBytes + std::countr_zero<ByteMask>(record.bytes & bytes);
        return conflict;
      }
  return std::nullopt;
}

std::optional<RaceDetector::Conflict> RaceDetector::checkVisible(const Records &writes, const Access &access,
                                                                 ByteMask bytes) const {
  for (const Record &record : writes)
    for (LaneMask lanes = record.lanes; lanes != 0 && (record.bytes & bytes) != 0; lanes &= lanes - 1)
      if (!checkOne({record.firstAgent + std::countr_zero(lanes), record.tick}, record.site, Kind::Write, access))
        bytes &= ~record.bytes;
  return bytes == 0 ? std::nullopt : checkAll(writes, Kind::Write, access, bytes);
}

std::optional<RaceDetector::Conflict> RaceDetector::addWrite(Chunk &chunk, const Access &access, ByteMask bytes) {
  if (auto conflict = checkAll(chunk.atomics, Kind::Atomic, access, bytes))
    return conflict;
  if (auto conflict = checkAll(chunk.writes, Kind::Write, access, bytes)) {
    if (!access.changesNothing || ordering_.isAsyncProxy(access.stamp.agent) || ordering_.isAsyncProxy(conflict->agent))
      return conflict;
  } else {
    if (auto earlierRead = checkAll(chunk.reads, Kind::Read, access, bytes))
      return earlierRead;
    for (Records *records : {&chunk.writes, &chunk.reads, &chunk.atomics}) {
      for (Record &record : *records)
        record.bytes &= ~bytes;
      llvm::erase_if(*records, [](const Record &record) { return record.bytes == 0; });
    }
  }
  append(chunk.writes, access, bytes);
  return std::nullopt;
}

std::optional<RaceDetector::Conflict> RaceDetector::add(const Access &access) {
  Chunk &chunk = chunks_[access.offset / chunkBytes];
  auto bytes = static_cast<ByteMask>(llvm::maskTrailingOnes<uint32_t>(access.bytes) << (access.offset % chunkBytes));
  if (access.kind == Kind::Write)
    return addWrite(chunk, access, bytes);
  bool isRead = access.kind == Kind::Read;
  append(isRead ? chunk.reads : chunk.atomics, access, bytes);
  if (auto conflict =
          isRead ? checkVisible(chunk.writes, access, bytes) : checkAll(chunk.writes, Kind::Write, access, bytes))
    return conflict;
  return isRead ? checkAll(chunk.atomics, Kind::Atomic, access, bytes)
                : checkAll(chunk.reads, Kind::Read, access, bytes);
}

} // namespace tw::sim

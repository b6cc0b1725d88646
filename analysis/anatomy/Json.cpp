#include "analysis/anatomy/Json.h"

#include "analysis/SourceText.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::anatomy {
namespace {

using analysis::validUtf8;
using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

template <class Items, class Write>
Array listOf(const Items &items, Write write) {
  Array list;
  for (const auto &item : items)
    list.push_back(write(item));
  return list;
}

Value placeOf(const SourceRange &range, PlaceWriter place) { return range.isKnown() ? place(range) : nullptr; }

/// Starts the object of something that has a place.
Object at(const Origin &origin, PlaceWriter place, std::initializer_list<Object::KV> fields) {
  Object object(fields);
  object["place"] = placeOf(origin.range, place);
  object["calls"] = listOf(llvm::make_filter_range(origin.calls, std::mem_fn(&SourceRange::isKnown)), place);
  return object;
}

Value fieldJson(const Field &field) {
  return Object{{"bases", field.bases}, {"patternOfRow", field.patternOfRow}, {"patterns", field.patterns}};
}

Value conflictJson(const LayoutSheet::Conflict &conflict, PlaceWriter place) {
  auto anchorJson = [&](const RelatedPlace &anchor) {
    return Object{{"place", place(anchor.range)}, {"message", validUtf8(anchor.message)}};
  };
  return at(conflict.origin, place,
            {{"partner", conflict.partner.empty() ? Value(nullptr) : validUtf8(conflict.partner)},
             {"message", validUtf8(conflict.message)},
             {"anchors", listOf(conflict.anchors, anchorJson)},
             {"witness", conflict.mismatches == 0 ? Value(nullptr) : conflict.witness},
             {"mismatches", conflict.mismatches},
             {"fields", Object{{"thread", fieldJson(conflict.threads)}, {"warp", fieldJson(conflict.warps)}}},
             {"mismatch", fieldJson(conflict.isMismatch)}});
}

Object bufferJson(const MemoryMap::Buffer &buffer, PlaceWriter place, std::initializer_list<Object::KV> fields) {
  Object object = at(buffer.origin, place, fields);
  object["name"] = validUtf8(buffer.name);
  object["type"] = buffer.type;
  object["added"] = buffer.isAdded;
  object["reads"] = buffer.reads;
  object["writes"] = buffer.writes;
  return object;
}

Value roleJson(const MemoryMap::Role &role, PlaceWriter place) {
  auto heldJson = [&](const MemoryMap::Held &held) {
    return bufferJson(held.buffer, place, {{"registers", held.registers}});
  };
  return Object{{"name", role.name},
                {"firstThread", role.firstThread},
                {"threads", role.threads},
                {"limit", role.limit},
                {"limitIsSet", role.isLimitSet},
                {"peak", role.peak},
                {"buffers", listOf(role.buffers, heldJson)},
                {"live", role.live}};
}

Value roleJson(const Pipeline::Role &role, PlaceWriter place) {
  auto stepJson = [&](const Pipeline::Step &step) {
    return at(step.origin, place,
              {{"kind", nameOf(step.kind)},
               {"label", validUtf8(step.label)},
               {"how", step.how},
               {"depth", step.depth},
               {"conditional", step.isConditional},
               {"barrier", step.barrier},
               {"fills", step.fills},
               {"reads", step.reads}});
  };
  return Object{{"name", role.name},
                {"firstThread", role.firstThread},
                {"threads", role.threads},
                {"registers", role.registers},
                {"added", role.isAdded},
                {"oneThread", role.isOneThread},
                {"steps", listOf(role.steps, stepJson)}};
}

Value eventJson(const Pipeline::Event &event) {
  return Object{{"role", event.role},   {"step", event.step},  {"lastStep", event.lastStep}, {"since", event.since},
                {"start", event.start}, {"end", event.end},    {"trip", event.trip},         {"slot", event.slot},
                {"tile", event.tile},   {"cause", event.cause}};
}

Value stayJson(const Pipeline::Stay &stay) {
  return Object{{"buffer", stay.buffer},
                {"slot", stay.slot},
                {"tile", stay.tile},
                {"start", stay.start},
                {"filled", stay.filled},
                {"end", stay.end},
                {"uses", listOf(stay.uses, [](std::pair<int, int> use) { return Array{use.first, use.second}; })}};
}

} // namespace

Object toJson(const LayoutSheet &sheet, PlaceWriter place) {
  Object fields;
  for (const auto &[facet, field] : sheet.fields)
    fields[nameOf(facet)] = fieldJson(field);
  return at(
      sheet.origin, place,
      {{"name", validUtf8(sheet.name)},
       {"launch", sheet.launch},
       {"scope", sheet.isFragment ? "fragment" : "shared"},
       {"shape", sheet.shape},
       {"dtype", sheet.dtype},
       {"description", sheet.description},
       {"replicas", sheet.replicas},
       {"fields", std::move(fields)},
       {"conflicts", listOf(sheet.conflicts, [&](const auto &conflict) { return conflictJson(conflict, place); })},
       {"uses", listOf(sheet.uses,
                       [&](const Use &use) { return Object{{"place", place(use.range)}, {"writes", use.writes}}; })}});
}

Object toJson(const MemoryMap &map, PlaceWriter place) {
  auto sharedJson = [&](const MemoryMap::Shared &shared) {
    return bufferJson(shared.buffer, place,
                      {{"barrier", shared.isBarrier},
                       {"layout", shared.layout},
                       {"offsetBytes", shared.offsetBytes},
                       {"tileBytes", shared.tileBytes},
                       {"slotBytes", shared.slotBytes},
                       {"slots", shared.slots},
                       {"first", shared.first},
                       {"last", shared.last},
                       {"sharesWith", shared.sharesWith}});
  };
  auto spanJson = [](MemoryMap::Span span) {
    return Object{{"firstColumn", span.firstColumn}, {"columns", span.columns}};
  };
  auto tensorJson = [&](const MemoryMap::Tensor &tensor) {
    return bufferJson(tensor.buffer, place,
                      {{"parent", validUtf8(tensor.parent)},
                       {"spans", listOf(tensor.spans, spanJson)},
                       {"slots", tensor.slots},
                       {"first", tensor.first},
                       {"last", tensor.last}});
  };
  auto gapJson = [](MemoryMap::Gap gap) { return Object{{"offsetBytes", gap.offsetBytes}, {"bytes", gap.bytes}}; };
  return at(map.origin, place,
            {{"persistent", map.isPersistent},
             {"sharedBytes", map.sharedBytes},
             {"limitBytes", map.limitBytes},
             {"bytesForMoreBlocks", map.bytesForMoreBlocks},
             {"bufferBytes", map.bufferBytes},
             {"barrierBytes", map.barrierBytes},
             {"paddingBytes", map.paddingBytes},
             {"reusedBytes", map.reusedBytes},
             {"statements", listOf(map.statements, [&](const SourceRange &range) { return placeOf(range, place); })},
             {"shared", listOf(map.shared, sharedJson)},
             {"gaps", listOf(map.gaps, gapJson)},
             {"tensorColumns", map.tensorColumns},
             {"limitColumns", tmemColumns},
             {"tensor", listOf(map.tensor, tensorJson)},
             {"roles", listOf(map.roles, [&](const MemoryMap::Role &role) { return roleJson(role, place); })}});
}

Object toJson(const Pipeline &pipeline, PlaceWriter place) {
  auto barrierJson = [&](const Pipeline::Barrier &barrier) {
    return at(barrier.origin, place,
              {{"name", validUtf8(barrier.name)}, {"slots", barrier.slots}, {"arrivals", barrier.arrivals}});
  };
  auto stagedJson = [&](const Pipeline::Buffer &buffer) {
    return at(buffer.origin, place,
              {{"name", validUtf8(buffer.name)}, {"slots", buffer.slots}, {"slotBytes", buffer.slotBytes}});
  };
  return at(pipeline.origin, place,
            {{"summary", summaryOf(pipeline)},
             {"remarks", remarksOn(pipeline)},
             {"roles", listOf(pipeline.roles, [&](const Pipeline::Role &role) { return roleJson(role, place); })},
             {"barriers", listOf(pipeline.barriers, barrierJson)},
             {"buffers", listOf(pipeline.buffers, stagedJson)},
             {"events", listOf(pipeline.events, eventJson)},
             {"stays", listOf(pipeline.stays, stayJson)},
             {"ticks", pipeline.ticks},
             {"ending", nameOf(pipeline.ending)},
             {"guesses", pipeline.guesses}});
}

} // namespace tw::anatomy

// Hints and settings: block order, blocks per SM and pass configs.
#include "ir/Assumptions.h"
#include "ir/ScheduleHints.h"
#include "language/api/Layouts.h"
#include "python/Mistakes.h"

#include "llvm/Support/CommandLine.h"

namespace tw::language {
namespace {

Value useSwizzle(Call &call) {
  int64_t panel = call.integer("panel_size");
  bool isEnabled = call.flag("enable", true);
  Tracer *tracer = statementTracer(call);
  if (isEnabled && (panel < 1 || panel > INT32_MAX))
    return call.mismatch("panel_size", "a positive int");
  if (tracer && isEnabled)
    tracer->launch->op.setPanel(static_cast<uint32_t>(panel));
  return {};
}

Value annotateMinBlocks(Call &call) {
  int64_t blocks = call.integer("n");
  if (blocks < 1)
    return call.mismatch("n", "a positive int");
  if (Tracer *tracer = activeTracer(call.python); tracer && tracer->launch)
    tracer->launch->op.setMinBlocks(static_cast<uint32_t>(std::min<int64_t>(blocks, INT32_MAX)));
  return {};
}

Value annotateDepths(Call &call) {
  constexpr int64_t maxDepth = 1024;
  auto *depths = call["depth_map"].as<python::Dict>();
  if (!depths)
    return call.mismatch("depth_map", "a dict from buffers to numbers of stages");
  for (auto [key, depth] : depths->entries) {
    auto *buffer = key.as<Buffer>();
    int64_t slots = depth.index().value_or(0);
    if (slots < 1 || slots > maxDepth)
      return call.mismatch("depth_map", "a dict from buffers to numbers from 1 to 1024");
    if (buffer && buffer->lifetime->isOpen)
      if (auto alloc = buffer->value.getDefiningOp<tile::AllocOp>())
        alloc->setAttr(tile::depthAttr, mlir::Builder(alloc).getI64IntegerAttr(slots));
  }
  return {};
}

Value keepRegisters(Call &call, int64_t registers) {
  if (Tracer *tracer = activeTracer(call.python); tracer && tracer->launch)
    tracer->launch->op->setAttr(tile::producerRegistersAttr, tracer->builder.getI64IntegerAttr(registers));
  return {};
}

Value forbidRegisterSplit(Call &call) { return keepRegisters(call, 0); }

Value annotateProducerRegisters(Call &call) {
  constexpr int64_t least = 24;
  return keepRegisters(call, std::clamp<int64_t>(call.integer("reg_count", least), least, 256));
}

Value annotateConfigs(Call &call) {
  if (Tracer *tracer = activeTracer(call.python))
    applyPassConfigs(*tracer, call["configs"], call.nodeOf("configs"), false);
  return {};
}

Value annotateFlags(Call &call) {
  if (Tracer *tracer = activeTracer(call.python))
    applyCompileFlags(*tracer, call["flags"]);
  return {};
}

/// What is assumed of sizes is kept for the checks. No code depends on it.
Value assume(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  auto *test = call["cond"].as<Expr>();
  if (!tracer || !test || test->dtype != DType::Bool || test->taint || test->touchesMemory || test->hasEffects ||
      test->variesByThread || test->variesByBlock)
    return {};
  if (mlir::Operation *op = tracer->emit(test).getDefiningOp())
    op->setAttr(ir::assumedAttr, tracer->builder.getUnitAttr());
  return {};
}

/// For what only steers another compiler's optimisations.
Value ignoreHint(Call &call) { return {}; }

const python::Builtin functions[] = {
    {"use_swizzle", "panel_size, order=, enable=", useSwizzle, demands},
    {"annotate_layout", "layout_map", annotateLayout, demands},
    {"annotate_pass_configs", "configs", annotateConfigs, demands},
    {"annotate_compile_flags", "flags", annotateFlags, demands},
    {"evaluate", "value", [](Call &call) { return call["value"]; }, demands},
    {"func_attr", "attributes", ignoreHint},
    {"assume", "cond=", assume},
    {"annotate_min_blocks_per_sm", "n", annotateMinBlocks, demands},
    {"annotate_l2_hit_ratio", "l2_hit_ratio_map", ignoreHint},
    {"annotate_ws_pipeline_depth", "depth_map", annotateDepths, demands},
    {"no_set_max_nreg", "", forbidRegisterSplit},
    {"disable_warp_group_reg_alloc", "", forbidRegisterSplit},
    {"annotate_producer_reg_dealloc", "reg_count=", annotateProducerRegisters, demands},
    {"annotate_consumer_reg_alloc", "reg_count=", ignoreHint},
    {"prefetch_l1", "*element, **options", ignoreHint},
    {"prefetchu_l1", "*element, **options", ignoreHint},
    {"prefetch_l2", "*element, **options", ignoreHint},
};

} // namespace

ArrayRef<python::Builtin> annotationFunctions() { return functions; }

void applyPassConfigs(Tracer &tracer, Value configs, const Node *node, bool overrides) {
  Interpreter &python = tracer.python;
  auto *entries = configs.as<python::Dict>();
  if (Unknown *inside = python::findUnknown(configs))
    python.demand(inside);
  else if (!entries && !configs.isNone())
    python.fail(Code::BadValue, "`pass_configs` must be a dict, not " + describe(configs), node);
  if (!entries)
    return;
  for (auto [key, value] : entries->entries) {
    StringRef name = key.string().value_or("");
    if (!llvm::is_contained(passConfigKeys(), name))
      python::failMisspelt(python, Code::UnknownApi, "TileLang has no pass config " + python::repr(key), node, name,
                           passConfigKeys());
    else if (name == "tl.device_compile_flags")
      applyCompileFlags(tracer, value);
    else if (value.isBool())
      tracer.setConfig(name, tracer.builder.getBoolAttr(value.asInt() != 0), overrides);
    else if (std::optional<int64_t> number = value.index())
      tracer.setConfig(name, tracer.builder.getI64IntegerAttr(*number), overrides);
    else if (std::optional<StringRef> text = value.string())
      tracer.setConfig(name, tracer.builder.getStringAttr(*text), overrides);
    if (name == "tl.force_let_inline" && value.index().value_or(0) != 0)
      python.unsupported("`tl.force_let_inline`, which can change results, is not supported", node);
  }
}

void applyCompileFlags(Tracer &tracer, Value flags) {
  if (Unknown *inside = python::findUnknown(flags))
    tracer.python.demand(inside);
  constexpr StringRef key = "tl.device_compile_flags";
  auto earlier = mlir::dyn_cast_if_present<mlir::ArrayAttr>(tracer.config(key));
  llvm::SmallVector<mlir::Attribute> words(earlier ? earlier.getValue() : ArrayRef<mlir::Attribute>());
  for (Value flag : flags.as<python::Sequence>() ? flags.as<python::Sequence>()->items : Values{flags}) {
    // One string may hold several flags, quoted as for a shell.
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    llvm::SmallVector<const char *> parts;
    llvm::cl::TokenizeGNUCommandLine(flag.isNone() || flag.isUnknown() ? "" : python::str(flag), saver, parts);
    for (StringRef word : parts) {
      words.push_back(tracer.builder.getStringAttr(word));
      if (word.contains("-use_fast_math"))
        tracer.setConfig("tl.enable_fast_math", tracer.builder.getBoolAttr(true), true);
    }
  }
  if (!words.empty())
    tracer.setConfig(key, tracer.builder.getArrayAttr(words), true);
}

} // namespace tw::language

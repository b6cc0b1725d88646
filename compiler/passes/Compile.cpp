// Runs the pipeline for each variant, down the ladder of ambitions until the kernel fits.
#include "passes/Compile.h"

#include "ir/Location.h"
#include "ir/Thread.h"
#include "passes/Conflicts.h"
#include "passes/Expansion.h"
#include "passes/Pipeline.h"
#include "passes/Steps.h"
#include "passes/Tiles.h"
#include "passes/roles/Follow.h"

#include <chrono>

using namespace mlir;

namespace tw::passes {
namespace {

struct Choice {
  StringRef name;
  int low, high;
};

/// What `Tuning::choices` may hold.
constexpr std::array namedChoices = {
    Choice{"resize", 0, 2},      Choice{"tile-m", 64, 256},
    Choice{"tile-n", 8, 256},    Choice{"tile-k", 8, 512},
    Choice{"interior", 0, 1},    Choice{"early-loads", 0, 1},
    Choice{"exp2-share", 0, 16}, Choice{"overlap", 0, 2},
    Choice{"order", 1, 16},      Choice{"turns", 0, 1},
    Choice{"one-group", 0, 1},   Choice{"skip-masks", 0, 1},
    Choice{"tma-reduce", 0, 1},  Choice{"warp-stores", 0, 1},
    Choice{"pins", 0, 1},        Choice{"split-addresses", 0, 1},
    Choice{"join-blocks", 0, 1}, Choice{"rename", 0, 1},
    Choice{"gathers", 0, 2},     Choice{"producer-registers", 24, 128},
    Choice{"tmem", 0, 2},        Choice{"hand-over", 0, 1},
    Choice{"asked-roles", 0, 1}, Choice{"packed-casts", 0, 1},
    Choice{"read-ahead", 0, 1},
};

struct Attempt {
  ir::Program program;
  PassContext context;
  std::vector<Step> steps; ///< If they were asked for.
  std::vector<Placement> placements;
};

Attempt attempt(const ir::Program &source, PassContext context, const Options &options) {
  Attempt result{source.clone(), std::move(context)};
  ModuleOp module = result.program.module();
  for (const Pass &pass : pipeline()) {
    if (options.beforePass && !options.beforePass(pass.name)) {
      result.context.failed = true;
      break;
    }
    auto start = std::chrono::steady_clock::now();
    pass.run(module, result.context);
    std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (options.verifyEachPass && !result.context.failed)
      if (llvm::Error error = result.program.verify())
        result.context.fail(Code::InternalError, source.module().getBody()->front().getLoc(),
                            llvm::formatv("`{0}` broke the IR: {1}", pass.name, llvm::toString(std::move(error))));
    if (options.afterPass && !result.context.isGeneralVariant)
      result.steps.push_back({pass.name.str(), pass.summary.str(), time.count(), ir::listingOf(result.program)});
    if (options.onPlacement && !result.context.isGeneralVariant && pass.name == "allocate-shared")
      result.placements = placementsOf(module);
    if (result.context.failed)
      break;
  }
  return result;
}

Attempt descend(const ir::Program &source, const Gpu &gpu, const Options &options, bool isGeneral) {
  auto at = [&](Ambition ambition) { return attempt(source, {gpu, options.tuning, ambition, isGeneral}, options); };
  auto isFinal = [](const PassContext &context) {
    return !context.hasLowerRung || llvm::none_of(context.diagnostics, [](const Diagnostic &diagnostic) {
      return diagnostic.code == Code::SharedMemoryLimit;
    });
  };
  for (Ambition ambition : {Ambition::Full, Ambition::NoExtraBuffers})
    if (Attempt result = at(ambition); isFinal(result.context))
      return result;
  return at(Ambition::NoRoles);
}

Attempt compileVariant(const ir::Program &source, const Gpu &gpu, const Options &options, bool isGeneral) {
  Attempt first = descend(source, gpu, options, isGeneral);
  if (!failedInAskedRoles(first.context))
    return first;
  Options plain = options;
  plain.tuning.choices["asked-roles"] = 0;
  Attempt second = descend(source, gpu, plain, isGeneral);
  blameAskedRoles(first.context, second.context);
  return second;
}

Attempt compileForFewBlocks(const ir::Program &source, const Gpu &gpu, const Options &given) {
  Options options{.tuning = given.tuning, .verifyEachPass = given.verifyEachPass, .beforePass = given.beforePass};
  options.tuning.choices["resize"] = 1;
  Attempt result = compileVariant(source, gpu, options, false);
  for (auto kernel : result.program.module().getOps<thread::KernelOp>())
    kernel.setName((kernel.getName() + "_small").str());
  for (launch::Launch &launch : result.context.variant.launches)
    launch.kernel += "_small";
  return result;
}

template <typename Item, typename Same>
void appendNew(std::vector<Item> &items, ArrayRef<Item> more, Same same) {
  for (const Item &item : more)
    if (llvm::none_of(items, [&](const Item &other) { return same(item, other); }))
      items.push_back(item);
}

void markUnusedTensors(const ir::Program &threadProgram, launch::LaunchPlan &plan) {
  std::vector<launch::Parameter> &parameters = plan.signature.parameters;
  for (launch::Parameter &parameter : parameters)
    parameter.isUsed = parameter.kind != launch::Parameter::Kind::Input;
  for (thread::KernelOp kernel : threadProgram.module().getOps<thread::KernelOp>())
    for (auto [parameter, argument] : llvm::zip(parameters, kernel.getBody()->getArguments()))
      parameter.isUsed |= !argument.use_empty();
  for (const launch::Variant &variant : plan.variants)
    for (const launch::Launch &launch : variant.launches)
      for (const launch::TensorMap &map : launch.tensorMaps)
        parameters[map.parameter].isUsed = true;
}

} // namespace

void PassContext::note(Note::Kind kind, Location location, std::string summary, std::string detail) {
  Note note{kind, ir::originOf(location), std::move(summary), std::move(detail)};
  appendNew<Note>(notes, note, [](const Note &left, const Note &right) {
    return left.summary == right.summary && left.origin == right.origin;
  });
}

Diagnostic &PassContext::warn(Code code, Location location, std::string message) {
  return diagnostics.emplace_back(code, ir::originOf(location), std::move(message));
}

Diagnostic &PassContext::fail(Code code, Location location, std::string message) {
  failed = true;
  return warn(code, location, std::move(message));
}

llvm::Error Tuning::set(StringRef assignment) {
  auto [name, text] = assignment.split('=');
  int value = 0;
  auto read = [&](auto &field, int low, int high) -> llvm::Error {
    if (text.getAsInteger(10, value) || value < low || value > high)
      return llvm::createStringError(llvm::formatv("`{0}` takes a number from {1} to {2}", name, low, high));
    field = value;
    return llvm::Error::success();
  };
  if (name == "persistent")
    return read(persistent, 0, 1);
  if (name == "staged-stores")
    return read(stagedStores, 0, 1);
  if (name == "multicast")
    return read(multicast, 0, 1);
  if (name == "stages")
    return read(stages, 1, 32);
  if (name == "tile-group")
    return read(tileGroup, 1, 1024);
  if (name == "blocks-per-sm")
    return read(blocksPerSm, 1, 4);
  std::string names = "persistent, staged-stores, stages, tile-group, blocks-per-sm, multicast";
  for (const Choice &known : namedChoices) {
    if (name == known.name)
      return read(choices[name.str()], known.low, known.high);
    names += ", " + known.name.str();
  }
  return llvm::createStringError(llvm::formatv("no schedule choice is named `{0}`; there are {1}", name, names));
}

std::vector<StringRef> passNames() {
  std::vector<StringRef> names;
  for (const Pass &pass : pipeline())
    names.push_back(pass.name);
  return names;
}

std::vector<Step> recordSteps(const ir::Program &tileProgram, const Gpu &gpu) {
  return compileVariant(tileProgram, gpu, {.afterPass = [](StringRef, const std::string &) {}}, false).steps;
}

Expansion expand(const ir::Program &tileProgram, const Gpu &gpu, const Tuning &tuning) {
  Options options{.tuning = tuning,
                  .beforePass = [](StringRef pass) { return pass != "lower-to-thread"; },
                  .onPlacement = [](const Placement &) {}};
  Attempt result = compileVariant(tileProgram, gpu, options, false);
  return {result.program, std::move(result.context.launches), std::move(result.placements),
          std::move(result.context.diagnostics)};
}

Compilation compile(const ir::Program &tileProgram, const Gpu &gpu, const Options &options) {
  Compilation result;
  llvm::Expected<launch::Signature> signature = tileProgram.signature();
  if (!signature) {
    result.diagnostics.emplace_back(Code::Unsupported, ir::originOf(tileProgram.module().getBody()->front().getLoc()),
                                    llvm::toString(signature.takeError()));
    return result;
  }
  result.plan = {gpu.target.str(), std::move(*signature), {}};
  auto adopt = [&](const PassContext &context) {
    appendNew<Diagnostic>(result.diagnostics, context.diagnostics, [](const Diagnostic &left, const Diagnostic &right) {
      return left.code == right.code && left.range == right.range;
    });
    result.plan.variants.push_back(context.variant);
    return !context.failed;
  };

  Attempt fast = compileVariant(tileProgram, gpu, options, false);
  for (const Step &step : fast.steps)
    options.afterPass(step.name, step.listing.text);
  for (const Placement &placement : fast.placements)
    options.onPlacement(placement);
  result.launches = std::move(fast.context.launches);
  result.notes = std::move(fast.context.notes);
  if (!adopt(fast.context))
    return result;
  auto add = [&](Attempt &&other) {
    Block *kernels = fast.program.module().getBody();
    kernels->getOperations().splice(kernels->end(), other.program.module().getBody()->getOperations());
    return adopt(other.context);
  };
  if (assumesManyBlocks(fast.context.variant) && !add(compileForFewBlocks(tileProgram, gpu, options)))
    return result;
  if (!result.plan.variants.back().preconditions.empty() && !add(compileVariant(tileProgram, gpu, options, true)))
    return result;
  result.threadProgram = fast.program;
  markUnusedTensors(result.threadProgram, result.plan);
  return result;
}

} // namespace tw::passes

// The roles' warps and registers.
#include "passes/roles/Script.h"

using namespace mlir;

namespace tw::passes::roles {
namespace {

constexpr int fewestRegisters = 24;
constexpr int registerUnit = 8;

int64_t numberOf(DictionaryAttr record, StringRef key) { return record.getAs<IntegerAttr>(key).getInt(); }

/// ptxas cannot spill the registers of one instruction, which may be a whole accumulator or slice of tensor memory.
int64_t leastRegistersFor(const Touch &touch, int64_t threads) {
  constexpr int64_t mostInOneInstruction = 128;
  tile::RegionOp region = tile::regionOf(touch.access.operand->get());
  bool isAccumulator = isa<tile::GemmOp>(touch.access.op()) && touch.access.writes;
  bool isMoved = touch.access.scope == tile::Scope::Tmem && isa<tile::CopyOp, tile::FillOp>(touch.access.op());
  if (!isAccumulator && !isMoved)
    return 0;
  int64_t bytes = llvm::product_of(region.getExtents(), int64_t{bytesOf(region.getBufferType().getDType())});
  return std::min(bytes / 4 / threads, mostInOneInstruction) + (isAccumulator ? 32 : 24);
}

/// `most` bounds what any role counts as having.
Objection checkInstructions(const Script &script, int most) {
  for (const Scope &scope : script.scopes)
    for (auto [role, steps] : llvm::zip_equal(script.roles, scope.steps))
      for (const Step &step : steps)
        for (const Touch &touch : step.statement ? ArrayRef(step.statement->touches) : ArrayRef<Touch>())
          if (int64_t least = leastRegistersFor(touch, role.threads.count); least > std::min(role.registers, most))
            return llvm::formatv("{0} needs at least {1} registers, and `{2}` has {3}", step.statement->label(), least,
                                 role.name, std::min(role.registers, most));
  return std::nullopt;
}

/// `setmaxnreg` acts on a whole warp group, so a role's count spreads to all that share one with it.
Objection spreadOverGroups(Script &script) {
  auto groupsOf = [](const Role &role) {
    int64_t first = role.threads.first / warpGroupSize;
    return ir::ThreadRange{first, (role.threads.end() - 1) / warpGroupSize + 1 - first};
  };
  for (size_t round = 0; round < script.roles.size(); ++round)
    for (const Role &from : script.roles)
      for (Role &to : script.roles) {
        if (from.registers == 0 || !groupsOf(from).overlaps(groupsOf(to)))
          continue;
        if (to.registers != 0 && to.registers != from.registers)
          return llvm::formatv("`{0}` and `{1}` share a warp group, but not a number of registers", from.name, to.name);
        to.registers = from.registers;
      }
  return std::nullopt;
}

} // namespace

Objection castRoles(DictionaryAttr asked, Script &script) {
  int64_t warps = numberOf(asked, "warps");
  if (warps < 1 || warps * warpSize > maxThreadsPerBlock || warps * warpSize % warpGroupSize != 0)
    return llvm::formatv("`num_warps` is {0}, not a multiple of 4 from 4 to 32", warps);
  script.threads = static_cast<int>(warps * warpSize);
  for (auto role : asked.getAs<ArrayAttr>("roles").getAsRange<DictionaryAttr>()) {
    int64_t first = numberOf(role, "first");
    Role cast{role.getAs<StringAttr>("name").str(),
              {first * warpSize, (numberOf(role, "end") - first) * warpSize},
              static_cast<int>(numberOf(role, "registers"))};
    if (first < 0 || cast.threads.count < 1 || cast.threads.end() > script.threads)
      return llvm::formatv("the warps of `{0}` are not among the block's {1}", cast.name, warps);
    if (cast.registers != 0 && (cast.registers < fewestRegisters || cast.registers > maxRegistersPerThread + 1 ||
                                cast.registers % registerUnit != 0))
      return llvm::formatv("`{0}` asks for {1} registers, not a multiple of 8 from 24 to 256", cast.name,
                           cast.registers);
    for (const Role &other : script.roles)
      if (other.name == cast.name || other.threads.overlaps(cast.threads))
        return llvm::formatv("`{0}` and `{1}` have a name or warps in common", other.name, cast.name);
    script.roles.push_back(cast);
  }
  if (script.roles.empty())
    return "it has no roles";
  size_t working = script.roles.size();
  for (int64_t thread = 0; thread < script.threads; thread += warpSize) {
    if (llvm::any_of(script.roles, [&](const Role &role) { return role.threads.contains({thread, 1}); }))
      continue;
    if (script.roles.size() == working || script.roles.back().threads.end() != thread || thread % warpGroupSize == 0)
      script.roles.push_back({llvm::formatv("idle from warp {0}", thread / warpSize), {thread, 0}});
    script.roles.back().threads.count += warpSize;
  }
  llvm::sort(script.roles, [](const Role &left, const Role &right) { return left.threads < right.threads; });
  return std::nullopt;
}

Objection splitRegisters(tile::LaunchOp launch, const Gpu &gpu, Script &script) {
  if (!gpu.canMoveRegisters() || llvm::all_of(script.roles, [](const Role &role) { return role.registers == 0; })) {
    for (Role &role : script.roles)
      role.registers = 0;
    return std::nullopt;
  }
  if (Objection objection = spreadOverGroups(script))
    return objection;
  // Warp groups that asked for nothing share what is left, unless they are idle.
  for (auto [role, steps] : llvm::zip_equal(script.roles, script.scopes.front().steps))
    if (role.registers == 0 && steps.empty() && role.threads.count % warpGroupSize == 0 &&
        role.threads.first % warpGroupSize == 0)
      role.registers = fewestRegisters;
  auto blocks = static_cast<int>(launch.getMinBlocks().value_or(1));
  int budget = registerBudget(script.threads, blocks);
  auto pool = script.threads * static_cast<int64_t>(llvm::alignTo(budget, registerUnit));
  int64_t asked = 0;
  int64_t others = 0;
  for (const Role &role : script.roles) {
    asked += role.registers * role.threads.count;
    others += role.registers == 0 ? role.threads.count : 0;
  }
  if (asked + others * fewestRegisters > pool)
    return llvm::formatv("the roles need {0} registers, and the block has {1}", asked + others * fewestRegisters, pool);
  for (Role &role : script.roles)
    if (role.registers == 0)
      role.registers = static_cast<int>(std::min<int64_t>((pool - asked) / others, maxRegistersPerThread)) /
                       registerUnit * registerUnit;
  // A gemm that does not fit the start would make planning settle for fewer blocks, and so for another start.
  return checkInstructions(script, blocks > 1 ? budget : INT_MAX);
}

} // namespace tw::passes::roles

// Holds a kernel's launches to the budgets of pyproject.toml.
#include "cli/gate/Inspection.h"
#include "support/Text.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {

using language::Budget;

bool checkBudgets(analysis::KernelReport &kernel, const language::Configuration &configuration) {
  // Of several that set one limit, the last counts, so an exception follows the rule.
  Budget budget;
  for (const Budget &each : configuration.budgets)
    if ((each.kernel.empty() || each.kernel == kernel.name) && (!each.gpu || each.gpu->target == kernel.gpu->target))
      for (auto limit : {&Budget::sharedBytes, &Budget::registers, &Budget::spillBytes, &Budget::blocksPerSm})
        budget.*limit = each.*limit ? each.*limit : budget.*limit;

  bool isComplete = true;
  for (const analysis::LaunchReport &launch : kernel.launches) {
    auto report = [&](const Budget::Limit &limit, const std::string &message) {
      kernel.diagnostics.emplace_back(Code::OverBudget, launch.summary.origin,
                                      "on " + kernel.gpu->target.str() + " " + message);
      kernel.diagnostics.back().related.push_back({limit.range, "the budget"});
    };
    if (budget.sharedBytes && launch.summary.sharedBytes > budget.sharedBytes->value)
      report(*budget.sharedBytes, llvm::formatv("this launch takes {0} bytes of shared memory, and its budget is {1}",
                                                launch.summary.sharedBytes, budget.sharedBytes->value));
    if (budget.registers && launch.ptxas && launch.registers() > budget.registers->value)
      report(*budget.registers, llvm::formatv("this launch takes {0} registers a thread, and its budget is {1}",
                                              launch.registers(), budget.registers->value));
    if (budget.spillBytes && launch.ptxas && launch.ptxas->spillBytes > budget.spillBytes->value)
      report(*budget.spillBytes, llvm::formatv("this launch spills {0} bytes a thread, and its budget is {1}",
                                               launch.ptxas->spillBytes, budget.spillBytes->value));
    // An estimate of the registers proves nothing, but what does not fit with a few of them cannot fit with more.
    Occupancy occupancy = launch.ptxas || launch.occupancy(*kernel.gpu).limit == "tmem"
                              ? launch.occupancy(*kernel.gpu)
                              : computeOccupancy(*kernel.gpu, launch.summary.threads, launch.summary.sharedBytes, 8);
    if (budget.blocksPerSm && occupancy.blocksPerSm < budget.blocksPerSm->value)
      report(*budget.blocksPerSm,
             llvm::formatv("an SM holds {0} of this launch (limit: {1}), and its budget asks for {2}",
                           formatCount(occupancy.blocksPerSm, "block"), occupancy.limit, budget.blocksPerSm->value));
    isComplete &= launch.ptxas || !(budget.registers || budget.spillBytes || budget.blocksPerSm);
  }
  return isComplete;
}

} // namespace tw::cli

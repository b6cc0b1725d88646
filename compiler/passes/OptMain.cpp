// tl-opt: runs chosen passes on IR text and prints the result.
#include "cuda/Printer.h"
#include "passes/Pipeline.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace cl = llvm::cl;
using namespace tw;

namespace {

int fail(const llvm::Twine &message, int code) {
  llvm::errs() << "tl-opt: " << message << '\n';
  return code;
}

int runPasses(const ir::Program &program, llvm::ArrayRef<const passes::Pass *> chosen, passes::PassContext &context) {
  for (const passes::Pass *pass : chosen) {
    pass->run(program.module(), context);
    for (const Diagnostic &diagnostic : std::exchange(context.diagnostics, {}))
      llvm::errs() << diagnostic.range.file << ':' << diagnostic.range.begin.line << ": " << nameOf(diagnostic.severity)
                   << '[' << nameOf(diagnostic.code) << "] " << diagnostic.message << '\n';
    if (context.failed)
      return 1;
    if (llvm::Error error = program.verify())
      return fail("`" + pass->name + "` broke the IR: " + llvm::toString(std::move(error)), 101);
  }
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::OptionCategory category("tl-opt options");
  cl::opt<std::string> input(cl::Positional, cl::init("-"), cl::desc("<IR file>"), cl::cat(category));
  cl::opt<std::string> target("target", cl::init("sm_90a"), cl::desc("The GPU target"), cl::cat(category));
  cl::list<std::string> choices("schedule", cl::desc("Overrides a choice: name=value"), cl::cat(category));
  cl::opt<std::string> through("through", cl::desc("Runs the pipeline up to this pass first"), cl::cat(category));
  cl::opt<bool> printsCuda("cuda", cl::desc("Prints thread IR as CUDA"), cl::cat(category));
  cl::list<const passes::Pass *> named(cl::desc("Passes, run in the order given; each expects those before it here:"),
                                       cl::cat(category));
  for (const passes::Pass &pass : passes::pipeline())
    named.getParser().addLiteralOption(pass.name, &pass, pass.summary);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &out) { out << "tl-opt " TILEWRIGHT_VERSION "\n"; });
  if (!cl::ParseCommandLineOptions(argc, argv, "Runs Tilewright's passes on IR text\n", &llvm::errs()))
    return 2;

  const Gpu *gpu = findTarget(target);
  if (!gpu)
    return fail("unknown target `" + target + "`", 2);
  passes::PassContext context{*gpu};
  for (const std::string &choice : choices)
    if (llvm::Error error = context.tuning.set(choice))
      return fail(llvm::toString(std::move(error)), 2);
  std::vector<const passes::Pass *> chosen;
  for (const passes::Pass &pass : passes::pipeline())
    if (!through.empty() && (chosen.empty() || chosen.back()->name != through))
      chosen.push_back(&pass);
  if (!through.empty() && chosen.back()->name != through)
    return fail("unknown pass `" + through + "`", 2);
  llvm::append_range(chosen, named);

  auto text = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!text)
    return fail("cannot read `" + input + "`: " + text.getError().message(), 2);
  llvm::Expected<ir::Program> program = ir::Program::parse((*text)->getBuffer(), input);
  if (!program)
    return fail(llvm::toString(program.takeError()), 1);
  if (int code = runPasses(*program, chosen, context))
    return code;
  llvm::outs() << (printsCuda ? cuda::print(*program).text : program->print());
  return 0;
}

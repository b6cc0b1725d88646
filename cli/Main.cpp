#include "analysis/Crash.h"
#include "cli/Anatomy.h"
#include "cli/CommandLine.h"
#include "cli/Completion.h"
#include "cli/Terminal.h"

namespace tw::cli {

namespace {

/// Whether the arguments end in `-- COMMAND`, and not in `-- FILE`.
bool namesProgram(int argc, const char *const *argv) {
  llvm::ArrayRef<const char *> rest =
      llvm::ArrayRef(argv, argc).drop_until([](llvm::StringRef word) { return word == "--"; });
  llvm::StringRef last = argv[argc - 1];
  return rest.size() > 2 || (rest.size() == 2 && !last.ends_with(".py") && !last.ends_with(".tlprofile"));
}

llvm::Expected<ExitCode> run(int argc, const char *const *argv) {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(createCheckCommand());
  commands.push_back(createShowCommand());
  commands.push_back(createLayoutCommand());
  commands.push_back(createMemoryCommand());
  commands.push_back(createPipelineCommand());
  commands.push_back(createIrCommand());
  commands.push_back(createRunCommand());
  commands.push_back(createBuildCommand());
  commands.push_back(namesProgram(argc, argv) ? createProfileProgramCommand() : createProfileCommand());
  commands.push_back(createCompareCommand());
  commands.push_back(createTuneCommand());
  commands.push_back(createSpeedCommand());
  commands.push_back(createRecordCommand());
  commands.push_back(createRecordsCommand());
  commands.push_back(createExplainCommand());
  commands.push_back(createMcpCommand());
  commands.push_back(createDoctorCommand());
  commands.push_back(createCompletionCommand(commands));

  llvm::Expected<Invocation> invocation = parseCommandLine(argc, argv, commands);
  if (!invocation)
    return invocation.takeError();
  return invocation->command ? invocation->command->run(invocation->options) : ExitCode::Clean;
}

llvm::Error flushOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  if (!error || error == std::errc::broken_pipe)
    return llvm::Error::success();
  return fail(ExitCode::BadUsage, "cannot write the output: " + error.message());
}

ExitCode report(llvm::Error error) {
  ExitCode code = ExitCode::BadUsage;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &problem) {
    if (problem.isA<Failure>())
      code = static_cast<const Failure &>(problem).code();
    if (!problem.message().empty())
      printError(problem.message());
  });
  return code;
}

} // namespace
} // namespace tw::cli

int main(int argc, char **argv) {
  using namespace tw::cli;
  tw::analysis::exitOnCrash("tl-analyze", static_cast<int>(ExitCode::InternalFault));
  llvm::Expected<ExitCode> result = run(argc, argv);
  ExitCode code = result ? *result : report(result.takeError());
  if (llvm::Error error = flushOutput())
    code = report(std::move(error));
  return static_cast<int>(code);
}

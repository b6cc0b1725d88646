#include "cli/Launching.h"

#include "cli/Command.h"
#include "cuda/Unavailable.h"
#include "launch/Npy.h"
#include "profiler/Client.h"

#include "llvm/Support/Format.h"

namespace tw::cli {

llvm::Expected<std::vector<launch::Input>> readInputs(llvm::ArrayRef<std::string> paths) {
  std::vector<launch::Input> inputs;
  for (const std::string &path : paths) {
    llvm::Expected<launch::Tensor> tensor = launch::readNpy(path);
    if (!tensor)
      return tensor.takeError();
    inputs.push_back({path, std::move(*tensor)});
  }
  return inputs;
}

std::vector<language::TensorArgument> describeInputs(llvm::ArrayRef<launch::Input> inputs) {
  std::vector<language::TensorArgument> described;
  for (const launch::Input &input : inputs)
    described.push_back({input.tensor.shape, input.tensor.dtype});
  return described;
}

launch::Scalars scalarsOf(const analysis::KernelBuild &kernel) {
  launch::Scalars scalars;
  for (const language::RuntimeValue &given : kernel.runtimeValues) {
    llvm::raw_string_ostream literal(scalars[given.name]);
    if (const auto *integer = std::get_if<int64_t>(&given.value))
      literal << *integer;
    else
      literal << llvm::format("%.17g", std::get<double>(given.value));
  }
  return scalars;
}

llvm::Error gpuFailure(llvm::Error error) {
  ExitCode code = ExitCode::BadUsage;
  if (error.isA<cuda::Unavailable>())
    code = ExitCode::Incomplete;
  else if (error.isA<profiler::KernelFailure>())
    code = ExitCode::Findings;
  return fail(code, llvm::toString(std::move(error)));
}

} // namespace tw::cli

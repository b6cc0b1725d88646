#include "cli/Launching.h"

#include "cli/Command.h"
#include "cli/ReportJson.h"
#include "cuda/Unavailable.h"
#include "launch/Npy.h"
#include "profiler/Guard.h"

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

llvm::Error requireFloatInputs(const launch::Signature &signature) {
  for (const launch::Parameter &parameter : signature.parameters)
    if (parameter.kind == launch::Parameter::Kind::Input && !isFloat(parameter.dtype))
      return fail(ExitCode::BadUsage, "'" + parameter.name + "' is a tensor of " + nameOf(parameter.dtype) +
                                          ", and only floats are made up; pass every input with --in");
  return llvm::Error::success();
}

llvm::Expected<launch::Arguments> makeRandomArguments(const launch::Signature &signature,
                                                      const launch::Scalars &scalars, int seed) {
  if (llvm::Error error = requireFloatInputs(signature))
    return error;
  llvm::Expected<launch::Arguments> arguments = launch::allocateArguments(signature, scalars);
  if (!arguments)
    return arguments;
  std::mt19937_64 random(seed);
  for (auto [parameter, tensor] : llvm::zip(signature.parameters, arguments->tensors))
    if (parameter.kind == launch::Parameter::Kind::Input)
      launch::fillNormal(tensor, random);
  return arguments;
}

llvm::Error gpuFailure(llvm::Error error) {
  ExitCode code = ExitCode::BadUsage;
  if (error.isA<cuda::Unavailable>())
    code = ExitCode::Incomplete;
  else if (error.isA<profiler::KernelFailure>())
    code = ExitCode::Findings;
  std::string message = llvm::toString(std::move(error));
  if (llvm::StringRef(message).starts_with("no GPU to run on"))
    message += ". Or use the GPU of another machine with --runner ssh:HOST, or the simulator with --on sim";
  return fail(code, message);
}

llvm::Error gpuFailure(llvm::Error error, const Options &options) {
  llvm::visitErrors(error, [&](const llvm::ErrorInfoBase &problem) {
    if (options.json && problem.isA<profiler::ExplainedFailure>())
      printJson(llvm::json::Object{{"failure", static_cast<const profiler::ExplainedFailure &>(problem).report}});
  });
  return gpuFailure(std::move(error));
}

} // namespace tw::cli

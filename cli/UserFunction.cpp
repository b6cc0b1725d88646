#include "cli/UserFunction.h"

#include "analysis/SourceText.h"
#include "cli/Command.h"
#include "cli/ReportJson.h"
#include "support/Process.h"
#include "support/PythonProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

namespace tw::cli {
namespace {

constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> pythonFiles[] = {
#include "PythonDrivers.inc"
};

/// Makes a module of its first argument, and runs its second.
constexpr llvm::StringLiteral bootstrap = "import sys\n"
                                          "sys.modules['user_function'] = shared = type(sys)('user_function')\n"
                                          "exec(sys.argv.pop(1), vars(shared))\n"
                                          "exec(sys.argv.pop(1))\n";

llvm::StringRef pythonFile(llvm::StringRef stem) {
  return llvm::find_if(pythonFiles, [&](const auto &file) { return file.first == stem; })->second;
}

} // namespace

llvm::Expected<launch::Tensor> Answer::takeTensor(DType dtype, llvm::ArrayRef<int64_t> shape) {
  llvm::Expected<launch::Tensor> tensor = launch::Tensor::allocate(dtype, shape, launch::denseStrides(shape));
  if (!tensor)
    return tensor;
  if (data.size() < tensor->bytes.size())
    return fail(ExitCode::BadUsage, ifCutShort);
  std::copy_n(data.bytes_begin(), tensor->bytes.size(), tensor->bytes.begin());
  data = data.drop_front(tensor->bytes.size());
  return tensor;
}

llvm::Expected<Answer> UserFunction::call(llvm::json::Object request, llvm::ArrayRef<launch::Tensor> sent) const {
  std::string name = choosePython(python);
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(name);
  if (!program || !llvm::sys::fs::can_execute(*program))
    return fail(ExitCode::BadUsage, flag + " needs Python, and there is no '" + name + "'; name one with --python");

  auto [before, after] = llvm::StringRef(function).rsplit(':');
  bool isBare = !llvm::is_contained(function, ':');
  request["source"] = jsonText(isBare ? kernelFile : before);
  request["name"] = jsonText(isBare ? before : after);
  request["kernelFile"] = jsonText(kernelFile);
  request["who"] = who;
  llvm::json::Object texts;
  for (const auto &[path, text] : unsaved)
    texts[analysis::validUtf8(path)] = jsonText(text);
  request["unsaved"] = std::move(texts);
  llvm::Expected<ProcessResult> child = runProcess(
      {*program, "-c", bootstrap, pythonFile("user_function"), pythonFile(driver)}, [&](llvm::raw_ostream &out) {
        out << llvm::json::Value(std::move(request)) << '\n';
        for (const launch::Tensor &tensor : sent)
          out << llvm::toStringRef(tensor.bytes);
      });
  if (!child)
    return child.takeError();
  llvm::errs() << child->errors;

  std::string noAnswer =
      (*program + " ended with status " + llvm::Twine(child->status) + " before " + who + " had answered").str();
  auto [header, data] = child->output->getBuffer().split('\n');
  std::optional<llvm::json::Value> document = llvm::expectedToOptional(llvm::json::parse(header));
  llvm::json::Object *reply = document ? document->getAsObject() : nullptr;
  if (reply != nullptr && reply->getString("error"))
    return fail(ExitCode::BadUsage, *reply->getString("error"));
  if (reply == nullptr || reply->getArray("results") == nullptr)
    return fail(ExitCode::BadUsage, noAnswer);
  return Answer{std::move(*reply), std::move(child->output), data, std::move(noAnswer)};
}

} // namespace tw::cli

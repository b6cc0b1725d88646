// Gives the front end arbitrary text, and holds it to what Frontend.h promises.
#include "language/Frontend.h"

#include "llvm/Support/ErrorHandling.h"

namespace {

void requireNoInternalError(llvm::ArrayRef<tw::Diagnostic> findings) {
  for (const tw::Diagnostic &finding : findings)
    if (finding.code == tw::Code::InternalError)
      llvm::reportFatalInternalError(llvm::Twine(finding.message));
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace tw::language;
  FileResult file = importFile({.path = "fuzz.py",
                                .text = std::string(reinterpret_cast<const char *>(data), size),
                                .readFile = [](const std::string &) { return std::nullopt; }});
  requireNoInternalError(file.diagnostics);
  for (const Kernel &kernel : file.kernels) {
    requireNoInternalError(kernel.diagnostics);
    if (kernel.status == KernelStatus::Traced)
      llvm::cantFail(kernel.program.verify());
    else if (kernel.diagnostics.empty() && file.diagnostics.empty())
      llvm::reportFatalInternalError("a kernel was not traced, and no finding says why");
  }
  return 0;
}

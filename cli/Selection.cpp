#include "cli/Selection.h"

#include "language/Records.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

constexpr size_t mostNamesListed = 20;

} // namespace

Selection selectionOf(const analysis::FileBuild &file) {
  // What is meant may be in the part of the file that does not parse.
  bool isBroken = file.header.usesTileLang && llvm::any_of(file.header.diagnostics, [](const Diagnostic &finding) {
                    return finding.code == Code::SyntaxError;
                  });
  return {file.header.kernelNames, file.unusedDefinitions, !file.kernels.empty(), isBroken};
}

void SelectionCheck::add(const Selection &file) {
  for (const std::string &name : file.kernelNames)
    if (kernelNames_.size() <= mostNamesListed && !llvm::is_contained(kernelNames_, name))
      kernelNames_.push_back(name);
  hasKernel_ |= file.hasKernel;
  isBroken_ |= file.isBroken;
  for (const language::Definition &definition : options_.definitions)
    if (file.hasKernel && !llvm::is_contained(file.unusedDefinitions, definition.name))
      usedDefinitions_.insert(definition.name);
}

llvm::Error SelectionCheck::verdict() const {
  if (isBroken_ || kernelNames_.empty())
    return llvm::Error::success();
  std::string subject = options_.kernel.empty() ? "no kernel" : "no kernel named '" + options_.kernel + "'";
  if (llvm::StringRef choice = options_.option; !hasKernel_ && choice.consume_front(language::recordChoiceKey))
    return fail(ExitCode::BadUsage,
                subject + " here has a record with the id '" + choice + "'; `tl-analyze records` lists them");
  if (llvm::StringRef choice = options_.option; !hasKernel_ && choice.consume_front(language::caseChoiceKey))
    return fail(ExitCode::BadUsage, subject + " here has a case " + choice + " in pyproject.toml");
  if (!hasKernel_)
    return fail(ExitCode::BadUsage,
                llvm::formatv("no kernel is named '{0}'; choose from {1}{2}", options_.kernel,
                              llvm::join(llvm::ArrayRef(kernelNames_).take_front(mostNamesListed), ", "),
                              kernelNames_.size() > mostNamesListed ? ", ..." : ""));
  for (const language::Definition &definition : options_.definitions)
    if (!usedDefinitions_.contains(definition.name))
      return fail(ExitCode::BadUsage, llvm::formatv("-D {0}: no kernel takes a value named '{0}'", definition.name));
  return llvm::Error::success();
}

} // namespace tw::cli

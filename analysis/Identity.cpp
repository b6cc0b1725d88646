#include "analysis/Identity.h"

#include "cuda/Cache.h"
#include "cuda/Flags.h"
#include "cuda/ForeignScope.h"
#include "cuda/Includes.h"
#include "language/Essence.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace tw::analysis {

Identity identityOf(const ir::Program &tileProgram, bool hasForeignCode, llvm::ArrayRef<std::string> outerFlags) {
  language::Essence essence = language::essenceOf(tileProgram);
  cuda::Flags flags;
  flags.read(essence.flags, essence.folder);
  std::vector<std::string> parts = {std::move(essence.text)};
  llvm::append_range(parts, flags.codeGeneration);
  llvm::append_range(parts, flags.macros);
  for (const std::string &file : flags.includeFiles)
    parts.push_back("--pre-include=" + llvm::sys::path::filename(file).str());
  Identity identity{cuda::hashContents(llvm::join(parts, llvm::StringRef("\0", 1)))};
  if (!hasForeignCode)
    return identity;
  flags.read(outerFlags, "");
  cuda::Included included =
      cuda::findIncluded(cuda::includeDirectives(flags.includeFiles) + essence.pasted, flags.includeFolders);
  identity.headers.insert(included.hashes.begin(), included.hashes.end());
  identity.hasAllHeaders = included.isComplete;
  return identity;
}

} // namespace tw::analysis

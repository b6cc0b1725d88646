#include "support/PythonProgram.h"

#include "support/Process.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

namespace tw {

std::string choosePython(llvm::StringRef given) {
  std::string name = given.empty() ? llvm::sys::Process::GetEnv("TILEWRIGHT_PYTHON").value_or("") : given.str();
  if (!name.empty())
    return name;
  std::string folder = programFolder();
  auto has = [&](llvm::StringRef file) { return llvm::sys::fs::exists(folder + "/../" + file); };
  // pipx and `uv tool` make an environment for us alone, with none of the author's packages.
  bool isAuthors = (has("pyvenv.cfg") || has("conda-meta")) && !has("pipx_metadata.json") && !has("uv-receipt.toml");
  return isAuthors && has("bin/python3") ? folder + "/python3" : "python3";
}

} // namespace tw

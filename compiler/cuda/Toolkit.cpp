#include "cuda/Toolkit.h"

#include "support/Process.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <dlfcn.h>

namespace tw::cuda {
namespace {

namespace fs = llvm::sys::fs;
using llvm::sys::path::parent_path;

constexpr llvm::StringLiteral folderVariable = "TILEWRIGHT_CUDA_DIR";
constexpr llvm::StringLiteral majorVariable = "TILEWRIGHT_CUDA_MAJOR";
constexpr llvm::StringLiteral subfolders[] = {"lib", "lib64",   "extras/CUPTI/lib64",          "lib/x86_64-linux-gnu",
                                              "bin", "include", "targets/x86_64-linux/include"};
constexpr Component cuptiComponent{"CUPTI", "libcupti.so.", "nvidia-cuda-cupti", "cuda_cupti"};

std::string readVariable(llvm::StringRef name) { return llvm::sys::Process::GetEnv(name).value_or(""); }

/// The paths in a folder whose names start so, in order.
std::vector<std::string> listStartingWith(const llvm::Twine &folder, llvm::StringRef start) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (llvm::sys::path::filename(entry->path()).starts_with(start))
      paths.push_back(entry->path());
  llvm::sort(paths);
  return paths;
}

/// Where pip or conda would have put NVIDIA's packages, had they put our programs in `prefix`/bin.
std::vector<std::string> environmentRoots(const std::string &prefix) {
  std::vector<std::string> roots = {prefix + "/nvidia"}; // pip's --target.
  for (const char *libraries : {"/lib", "/lib64"})
    if (!fs::is_symlink_file(prefix + libraries))
      for (const std::string &python : listStartingWith(prefix + libraries, "python3"))
        llvm::append_values(roots, python + "/site-packages/nvidia", python + "/dist-packages/nvidia");
  llvm::erase_if(roots, [](const std::string &root) { return !fs::is_directory(root); });
  if (fs::is_directory(prefix + "/conda-meta"))
    roots.push_back(prefix);
  return roots;
}

std::vector<std::string> searchedRoots() {
  if (std::string chosen = readVariable(folderVariable); !chosen.empty())
    return {chosen};
  std::string prefix = parent_path(programFolder()).str();
  std::vector<std::string> roots = environmentRoots(prefix);
  roots.push_back(prefix + "/cuda");
  if (std::string home = readVariable("CUDA_HOME"); !home.empty())
    roots.push_back(home);
  llvm::append_values(roots, "/usr/local/cuda", "/usr/local/cuda-13", "/usr/local/cuda-12", "/opt/cuda", "/usr");
  return roots;
}

llvm::Expected<std::vector<Toolkit>> searchedToolkits() {
  std::string chosen = readVariable(majorVariable);
  std::vector<Toolkit> toolkits;
  for (const std::string &root : searchedRoots())
    for (int major : {newestMajor, oldestMajor})
      if (chosen.empty() || chosen == std::to_string(major))
        toolkits.push_back({root, major});
  if (toolkits.empty())
    return unavailable(majorVariable + " must be 12 or 13, not '" + chosen + "'");
  return toolkits;
}

std::string fileOf(const Component &component, int major) {
  return component.file.str() + (component.file.ends_with(".") ? std::to_string(major) : "");
}

/// `aside` is a sentence about one that is there but will not do.
llvm::Error notFound(const Component &component, llvm::ArrayRef<Toolkit> searched, const std::string &aside = "") {
  std::vector<std::string> files;
  std::vector<std::string> roots;
  std::vector<std::string> wheels;
  auto add = [](std::vector<std::string> &list, const std::string &item) {
    if (!llvm::is_contained(list, item))
      list.push_back(item);
  };
  for (const Toolkit &toolkit : searched) {
    add(files, fileOf(component, toolkit.major));
    add(roots, toolkit.root);
    bool isOld = toolkit.major == oldestMajor && !component.wheel12.empty();
    add(wheels, ("`pip install " + component.wheel + (isOld ? "-cu12` for CUDA 12" : "`")).str());
  }
  return unavailable(component.name + " was not found: there is no " + (aside.empty() ? "" : "usable ") +
                     llvm::join(files, " or ") + " under " + llvm::join(roots, ", ") + ". " + aside +
                     "Install a CUDA toolkit of 12.8 or later, or run " + llvm::join(wheels, ", or ") +
                     ". If Tilewright is not installed in that Python environment, also set " + folderVariable +
                     " to that package's `nvidia` folder");
}

/// NVRTC's own name lacks its minor version, which that of its builtins has. Loading one to ask cannot be undone.
std::optional<int> minorOfNvrtc12(llvm::StringRef path) {
  std::optional<int> newest;
  for (llvm::StringRef builtins : listStartingWith(parent_path(path), "libnvrtc-builtins.so.12."))
    if (int minor = 0; !builtins.rsplit(".so.12.").second.consumeInteger(10, minor))
      newest = std::max(newest.value_or(0), minor);
  return newest;
}

} // namespace

std::optional<std::string> Toolkit::find(const Component &component) const {
  bool isOld = major == oldestMajor && !component.wheel12.empty();
  for (const std::string &folder : {root, root + "/" + (isOld ? component.wheel12.str() : "cu13")})
    for (llvm::StringRef subfolder : subfolders)
      if (std::string path = (folder + "/" + subfolder + "/" + fileOf(component, major)).str(); fs::exists(path))
        return path;
  return std::nullopt;
}

llvm::Expected<Toolkit> findNvrtc() {
  constexpr int oldestMinor = 8;
  llvm::Expected<std::vector<Toolkit>> toolkits = searchedToolkits();
  if (!toolkits)
    return toolkits.takeError();
  std::string aside;
  for (const Toolkit &toolkit : *toolkits) {
    std::optional<std::string> path = toolkit.find(nvrtcComponent);
    if (!path)
      continue;
    std::optional<int> minor = toolkit.major == oldestMajor ? minorOfNvrtc12(*path) : std::nullopt;
    if (!minor || *minor >= oldestMinor)
      return toolkit;
    aside = *path + " is 12." + std::to_string(*minor) + ", which is too old. ";
  }
  return notFound(nvrtcComponent, *toolkits, aside);
}

llvm::Expected<std::string> findComponent(const Component &component) {
  llvm::Expected<std::vector<Toolkit>> toolkits = searchedToolkits();
  if (!toolkits)
    return toolkits.takeError();
  if (std::optional<Toolkit> ofNvrtc = llvm::expectedToOptional(findNvrtc())) {
    if (std::optional<std::string> path = ofNvrtc->find(component))
      return *path;
    llvm::erase_if(*toolkits, [&](const Toolkit &toolkit) { return toolkit.major != ofNvrtc->major; });
  }
  for (const Toolkit &toolkit : *toolkits)
    if (std::optional<std::string> path = toolkit.find(component))
      return *path;
  return notFound(component, *toolkits);
}

llvm::Expected<std::string> findCupti(int driverMajor) {
  llvm::Expected<std::vector<Toolkit>> toolkits = searchedToolkits();
  if (!toolkits)
    return toolkits.takeError();
  std::string tooNew;
  for (int major : {newestMajor, oldestMajor})
    for (const Toolkit &toolkit : *toolkits) {
      std::optional<std::string> path = toolkit.major == major ? toolkit.find(cuptiComponent) : std::nullopt;
      if (path && major <= driverMajor)
        return *path;
      tooNew = path.value_or(tooNew);
    }
  if (tooNew.empty())
    return notFound(cuptiComponent, *toolkits);
  return unavailable(tooNew + " is too new for the NVIDIA driver, which supports CUDA " + llvm::Twine(driverMajor) +
                     ". Install driver 580 or newer, or CUPTI 12.8: `pip install nvidia-cuda-cupti-cu12`");
}

llvm::Expected<Library> Library::open(const std::string &path) {
  if (void *handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL))
    return Library(handle);
  return unavailable(llvm::Twine("cannot load ") + dlerror());
}

void *Library::findAddress(const char *name) const { return dlsym(handle, name); }

} // namespace tw::cuda

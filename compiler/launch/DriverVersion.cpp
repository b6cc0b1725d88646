#include "launch/DriverVersion.h"

namespace tw::launch {
namespace {

/// PTX says it in its first comment, and cubins in a note: all of CUDA 13's, and Blackwell's of CUDA 12. Else 0.
int makerOf(llvm::StringRef image) {
  llvm::StringRef rest = image.split("Cuda compilation tools, release ").second;
  uint8_t major = 0;
  uint8_t minor = 0;
  if (rest.consumeInteger(10, major) || !rest.consume_front(".") || rest.consumeInteger(10, minor))
    return 0;
  return major * 1000 + minor * 10;
}

} // namespace

std::string cudaVersionName(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

llvm::Error checkDriverVersion(llvm::StringRef image, int driverVersion) {
  bool isCubin = image.starts_with("\177ELF");
  int maker = makerOf(image);
  if (isCubin ? maker / 1000 <= driverVersion / 1000 : maker <= driverVersion)
    return llvm::Error::success();
  std::string cure = "Install a newer driver";
  if (maker / 1000 == 13 && driverVersion / 1000 == 12)
    cure = cureForDriver12.str();
  else if (!isCubin)
    cure += ", or compile for this GPU's own target";
  return llvm::createStringError(llvm::Twine(isCubin ? "the cubin" : "the PTX") + " was made by CUDA " +
                                 cudaVersionName(maker) + ", but the NVIDIA driver supports only CUDA " +
                                 cudaVersionName(driverVersion) + ". " + cure);
}

} // namespace tw::launch

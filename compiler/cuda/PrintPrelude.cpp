#include "cuda/PrintPrelude.h"

#include "ir/Scalars.h"

namespace tw::cuda {
namespace {

struct Header {
  llvm::StringRef name;
  llvm::StringRef text;
};

const std::initializer_list<Header> deviceHeaders = {
#include "cuda/DeviceHeaders.inc"
};

} // namespace

Prelude::Prelude() { use("core"); }

void Prelude::use(llvm::StringRef header) {
  if (!llvm::is_contained(headers_, header))
    headers_.push_back(header);
}

std::string Prelude::define(const std::string &name, llvm::function_ref<std::string()> write) {
  if (!functions_.contains(name))
    functions_[name] = write();
  return "tw::" + name;
}

std::string Prelude::typeName(mlir::Type type) {
  DType dtype = ir::dtypeOf(type);
  switch (dtype) {
  case DType::Bool:
    return "bool";
  case DType::Int16:
    return "short";
  case DType::Int32:
    return "int";
  case DType::Float32:
    return "float";
  case DType::Float64:
    return "double";
  default:
    if (isFloat(dtype))
      use(bitsOf(dtype) == 8 ? "float8" : "half");
    return "tw::" + nameOf(dtype).str();
  }
}

std::string Prelude::str() const {
  std::string text;
  for (llvm::StringRef name : headers_)
    text +=
        (llvm::find_if(deviceHeaders, [&](const Header &header) { return header.name == name; })->text + "\n").str();
  if (functions_.empty())
    return text;
  text += "namespace tw {\n\n";
  for (const auto &[name, function] : functions_)
    text += function + "\n";
  return text + "} // namespace tw\n\n";
}

} // namespace tw::cuda

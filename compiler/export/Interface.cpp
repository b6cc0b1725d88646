#include "export/Interface.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

namespace tw::exports {
namespace {

using launch::Expr;
using launch::Parameter;

/// Keywords and common macros of C, C++ and TorchScript, and the launcher's own variables.
bool isReserved(llvm::StringRef word) {
  static const llvm::Regex reserved(
      "^(align(as|of)|(bit|x)?(and|or)(_eq)?|asm|assert|auto|bool|break|case|catch|char(8_t|16_t|32_t)?|class|compl|"
      "concept|const(eval|expr|init|_cast)?|continue|co_(await|return|yield)|decltype|default|delete|do|double|"
      "(dynamic|reinterpret|static)_cast|else|enum|errno|explicit|export|extern|false|float|for|friend|goto|if|inline|"
      "int|linux|long|mutable|namespace|new|noexcept|not(_eq)?|nullptr|operator|private|protected|public|register|"
      "requires|restrict|return|short|signed|sizeof|static(_assert)?|std(in|out|err)|struct|switch|template|this|"
      "thread_local|throw|true|try|type(def|id|name|of)|union|unix|unsigned|using|virtual|void|volatile|while|"
      "NULL|EOF|BUFSIZ|.*_(t|MAX|MIN)|self|name|call|stream|target|grid|maps)$");
  return reserved.match(word);
}

std::string identifierFor(llvm::StringRef name) {
  std::string word;
  for (unsigned char byte : name)
    word += llvm::isAlnum(byte) ? std::string(1, static_cast<char>(byte)) : byte < 0x80 ? "_" : llvm::utohexstr(byte);
  llvm::StringRef start = word;
  if (word.empty() || !llvm::isAlpha(word.front()) || start.starts_with_insensitive("tw_") || start.starts_with("CU"))
    word = "x" + word;
  return isReserved(word) ? word + "_" : word;
}

/// A float that C lacks is passed as its bits.
std::string scalarType(DType dtype) {
  dtype = holderOf(dtype);
  if (dtype == DType::Bool || dtype == DType::Float32 || dtype == DType::Float64)
    return dtype == DType::Bool ? "bool" : dtype == DType::Float32 ? "float" : "double";
  return llvm::formatv("{0}int{1}_t", isSignedInteger(dtype) ? "" : "u", bitsOf(dtype));
}

} // namespace

llvm::StringRef runtimeFile(llvm::StringRef stem) {
  static const llvm::StringMap<llvm::StringRef> files = {
#include "RuntimeFiles.inc"
  };
  return files.at(stem);
}

llvm::StringRef torchModule() { return runtimeFile("torch_op"); }

std::string quoted(llvm::StringRef text) {
  std::string literal;
  llvm::raw_string_ostream out(literal);
  out << '"';
  // In C, a trigraph could stand for the backslash before a quotation mark.
  llvm::interleave(llvm::split(text, '?'), out, [&](llvm::StringRef part) { out.write_escaped(part); }, "\\?");
  out << '"';
  return literal;
}

Identifiers::Identifiers(const launch::Signature &signature) : name(identifierFor(signature.name)) {
  llvm::StringSet<> taken;
  for (const Parameter &parameter : signature.parameters) {
    std::string word = identifierFor(parameter.name);
    while (!taken.insert(word).second)
      word += "_";
    parameters.push_back(word);
  }
}

Interface::Interface(const launch::Signature &signature)
    : signature(signature), parameters(signature.parameters), names(signature) {
  for (auto [field, member] : {std::pair{"shape", &Parameter::shape}, {"strides", &Parameter::strideElements}})
    for (auto [index, parameter] : llvm::enumerate(parameters))
      for (auto [axis, size] : llvm::enumerate(parameter.*member))
        if (parameter.kind == Parameter::Kind::Input && !parameter.isPointer && size.kind == Expr::Kind::Parameter &&
            parameters[size.value].kind == Parameter::Kind::Symbol)
          sources.try_emplace(size.value, Source{index, field, axis});
}

bool Interface::isAllocated(size_t index) const {
  return parameters[index].isTensor() && parameters[index].kind != Parameter::Kind::Input;
}

bool Interface::hasOutputs() const {
  return llvm::any_of(llvm::seq(parameters.size()), [&](size_t index) { return isAllocated(index); });
}

bool Interface::isUnchecked(size_t index) const {
  auto isSource = [&](const auto &entry) { return entry.second.input == index; };
  return parameters[index].isPointer || (!parameters[index].isUsed && llvm::none_of(sources, isSource));
}

std::vector<std::string> Interface::declare(llvm::StringRef allocated) const {
  std::vector<std::string> declarations;
  for (auto [index, parameter, name] : llvm::enumerate(parameters, names.parameters)) {
    if (parameter.isTensor())
      declarations.push_back((isAllocated(index) ? allocated.str() : "const tw_tensor") + " *" + name);
    else if (!sources.contains(index))
      declarations.push_back(scalarType(parameter.dtype) + " " + name);
  }
  return declarations;
}

std::string Interface::declareLaunch() const {
  std::vector<std::string> declarations = declare("const tw_tensor");
  declarations.emplace_back("CUstream stream");
  return llvm::formatv("tw_status {0}_launch({1})", names.name, llvm::join(declarations, ", "));
}

std::string Interface::declareOutputs() const {
  return llvm::formatv("tw_status {0}_outputs({1})", names.name, llvm::join(declare("tw_output"), ", "));
}

std::string Interface::evaluate(const Expr &expr) const {
  auto apply = [&](const char *start) {
    return start + evaluate(expr.operands[0]) + ", " + evaluate(expr.operands[1]) + ")";
  };
  switch (expr.kind) {
  case Expr::Kind::Constant:
    return expr.value == INT64_MIN ? "INT64_MIN" : std::to_string(expr.value);
  case Expr::Kind::Parameter:
    return names.parameters[expr.value];
  case Expr::Kind::SmCount:
    return "call->sm_count";
  case Expr::Kind::Add:
    return apply("tw_add(call, ");
  case Expr::Kind::Sub:
    return apply("tw_sub(call, ");
  case Expr::Kind::Mul:
    return apply("tw_mul(call, ");
  case Expr::Kind::FloorDiv:
    return apply("tw_div(call, ");
  case Expr::Kind::FloorMod:
    return apply("tw_mod(call, ");
  case Expr::Kind::Min:
    return apply("tw_min(");
  case Expr::Kind::Max:
    return apply("tw_max(");
  }
  llvm_unreachable("every kind is handled");
}

std::string Interface::evaluate(llvm::ArrayRef<Expr> exprs) const {
  auto each = llvm::map_range(exprs, [&](const Expr &expr) { return evaluate(expr); });
  return "(const int64_t[]){" + (exprs.empty() ? "0" : llvm::join(llvm::to_vector(each), ", ")) + "}";
}

} // namespace tw::exports

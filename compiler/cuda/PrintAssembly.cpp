// Writes inline-PTX wrappers for the instructions whose operand lists depend on a shape or rank.
#include "cuda/PrintPrelude.h"

#include "cuda/PrintBlackwell.h"
#include "ir/Scalars.h"

using namespace mlir;

namespace tw::cuda {
namespace {

/// Collects the operands of one `asm` statement. Outputs must be added before inputs.
class Assembly {
public:
  /// "{%0, %1}" for elements of an array of doubles.
  std::string doubles(bool areWritten, StringRef array, int64_t count) {
    SmallVector<std::string> names;
    for (int64_t index = 0; index < count; ++index)
      names.push_back(add(areWritten ? outputs_ : inputs_, areWritten ? "+d" : "d", array + "[" + Twine(index) + "]"));
    return "{" + llvm::join(names, ", ") + "}";
  }

  std::string input(StringRef constraint, const Twine &expression) { return add(inputs_, constraint, expression); }

  /// "{%3, %4, ...}" for `count` 32-bit registers of an array. Access is "" to read, "=" to write or "+" for both.
  std::string registers(StringRef access, StringRef array, Type element, int64_t count) {
    int64_t perWord = 32 / element.getIntOrFloatBitWidth();
    SmallVector<std::string> names;
    for (int64_t index = 0; index < count; ++index) {
      std::string place = llvm::formatv("{0} + {1}", array, index * perWord);
      if (access.empty()) {
        names.push_back(input("r", "word(" + place + ")"));
      } else if (access == "+" && perWord == 1) {
        names.push_back(add(outputs_, element.isF32() ? "+f" : "+r", llvm::formatv("{0}[{1}]", array, index)));
      } else {
        std::string word = llvm::formatv("{0}{1}", array, index);
        before_ += "  unsigned " + word + (access == "+" ? " = word(" + place + ")" : "") + ";\n";
        after_ += "  setWord(" + place + ", " + word + ");\n";
        names.push_back(add(outputs_, (access + "r").str(), word));
      }
    }
    return "{" + llvm::join(names, ", ") + "}";
  }

  std::string function(const Twine &head, const Twine &instruction, bool touchesMemory = true) const {
    return (head + " {\n" + before_ + "  asm volatile(\"" + instruction + "\"\n      : " + wrap(outputs_) +
            "\n      : " + wrap(inputs_) + (touchesMemory ? "\n      : \"memory\"" : "") + ");\n" + after_ + "}\n")
        .str();
  }

private:
  std::string add(SmallVectorImpl<std::string> &list, StringRef constraint, const Twine &expression) {
    list.push_back(("\"" + constraint + "\"(" + expression + ")").str());
    return "%" + std::to_string(outputs_.size() + inputs_.size() - 1);
  }

  static std::string wrap(ArrayRef<std::string> operands) {
    std::string text;
    for (auto [index, operand] : llvm::enumerate(operands))
      text += (index == 0 ? "" : (index % 8 == 0 ? ",\n        " : ", ")) + operand;
    return text;
  }

  SmallVector<std::string> outputs_;
  SmallVector<std::string> inputs_;
  std::string before_;
  std::string after_;
};

Type elementOf(Value array) { return cast<thread::ArrayType>(array.getType()).getElementType(); }

std::string ptxType(Type type, bool isUnsigned, bool isOperand) {
  switch (ir::dtypeOf(type)) {
  case DType::Float16:
    return "f16";
  case DType::BFloat16:
    return "bf16";
  case DType::Float8E4M3:
    return "e4m3";
  case DType::Float8E5M2:
    return "e5m2";
  case DType::Float32:
    return isOperand ? "tf32" : "f32";
  case DType::Float64:
    return "f64";
  case DType::Int8:
    return isUnsigned ? "u8" : "s8";
  default:
    return "s32";
  }
}

int64_t depthOf(Type operand) { return 256 / operand.getIntOrFloatBitWidth(); }

int64_t wordsOf(int64_t elements, Type type) { return elements * type.getIntOrFloatBitWidth() / 32; }

} // namespace

std::string defineMatrixMove(Prelude &prelude, bool isStore, Type element, int count, bool transpose) {
  StringRef kind = isStore ? "st" : "ld";
  std::string name =
      llvm::formatv("{0}matrix_x{1}{2}_{3}", kind, count, transpose ? "_trans" : "", nameOf(ir::dtypeOf(element)));
  return prelude.define(name, [&] {
    Assembly assembly;
    std::string values = assembly.registers(isStore ? "" : "=", "values", element, count);
    std::string address = "[" + assembly.input("r", "sharedAddress(offset)") + "]";
    return assembly.function(
        llvm::formatv("TW_DEVICE void {0}({1} *values, int offset)", name, prelude.typeName(element)),
        llvm::formatv("{0}matrix.sync.aligned.m8n8.x{1}{2}.shared.b16 {3}, {4};", kind, count,
                      transpose ? ".trans" : "", isStore ? address : values, isStore ? values : address));
  });
}

std::string defineMma(Prelude &prelude, thread::MmaOp op) {
  Type left = elementOf(op.getA());
  Type right = elementOf(op.getB());
  Type sum = elementOf(op.getC());
  bool isSparse = op.getMetadata() != nullptr;
  auto typeOf = [&](Type operand) -> std::string {
    if (std::optional<tile::Nibbles> nibbles = op.getNibbles())
      return *nibbles == tile::Nibbles::Signed ? "s4" : "u4";
    return ptxType(operand, op.getIsUnsigned(), true);
  };
  int64_t aWords = op.getShallow() ? 2 : 4;
  int64_t bWords = isSparse ? aWords : aWords / 2;
  std::string out = ptxType(sum, false, false);
  std::string shape =
      llvm::formatv("m{0}n8k{1}", sum.isF64() ? 8 : 16, depthOf(left) * (op.getNibbles() ? 2 : 1) * bWords / 2);
  std::string name = llvm::formatv("mma_{0}{1}_{2}_{3}{4}", isSparse ? "sp_" : "", shape, out, typeOf(left),
                                   left == right ? "" : "_" + typeOf(right));
  return prelude.define(name, [&] {
    Assembly assembly;
    std::string c = sum.isF64() ? assembly.doubles(true, "c", 2) : assembly.registers("+", "c", sum, wordsOf(4, sum));
    std::string a = sum.isF64() ? assembly.doubles(false, "a", 1) : assembly.registers("", "a", left, aWords);
    std::string b = sum.isF64() ? assembly.doubles(false, "b", 1) : assembly.registers("", "b", right, bWords);
    std::string metadata = isSparse ? ", " + assembly.input("r", "metadata") + ", 0" : "";
    return assembly.function(llvm::formatv("TW_DEVICE void {0}({1} *c, const {2} *a, const {3} *b{4})", name,
                                           prelude.typeName(sum), prelude.typeName(left), prelude.typeName(right),
                                           isSparse ? ", int metadata" : ""),
                             llvm::formatv("mma{0}.sync.aligned.{1}.row.col.{2}.{3}.{4}.{2} {5}, {6}, {7}, {5}{8};",
                                           isSparse ? ".sp::ordered_metadata" : "", shape, out, typeOf(left),
                                           typeOf(right), c, a, b, metadata),
                             false);
  });
}

std::string defineWgmma(Prelude &prelude, thread::WgmmaOp op) {
  Type operand = op.getOperandType();
  Type sum = elementOf(op.getC());
  bool isSparse = op.getMetadata() != nullptr;
  std::string left = ptxType(operand, op.getIsUnsigned(), true);
  std::string right = ptxType(op.getBType().value_or(operand), op.getIsUnsigned(), true);
  std::string out = ptxType(sum, false, false);
  std::string shape = llvm::formatv("m64n{0}k{1}", op.getN(), depthOf(operand) * (isSparse ? 2 : 1));
  std::string name = llvm::formatv("wgmma_{0}{1}_{2}_{3}{4}_{5}{6}", isSparse ? "sp_" : "", shape, out, left,
                                   left == right ? "" : "_" + right, op.getA() ? 'r' : (op.getTransposeA() ? 'm' : 'k'),
                                   op.getTransposeB() ? 'n' : 'k');
  return prelude.define(name, [&] {
    Assembly assembly;
    std::string c = assembly.registers("+", "c", sum, wordsOf(op.getN() / 2, sum));
    std::string a = op.getA() ? assembly.registers("", "a", operand, 4) : assembly.input("l", "a");
    std::string b = assembly.input("l", "b");
    if (isSparse)
      b += ", " + assembly.input("r", "metadata") + ", 0";
    std::string accumulate = assembly.input("r", "int(accumulate)");
    // Floats take a sign for each operand, and 16-bit floats then say which operands in shared memory are MN-major.
    std::string flags = operand.isInteger() ? "" : ", 1, 1";
    if (operand.getIntOrFloatBitWidth() == 16)
      flags +=
          std::string(op.getA() ? "" : (op.getTransposeA() ? ", 1" : ", 0")) + (op.getTransposeB() ? ", 1" : ", 0");
    return assembly.function(llvm::formatv("TW_DEVICE void {0}({1} *c, {2}a, int64 b, bool accumulate{3})", name,
                                           prelude.typeName(sum),
                                           op.getA() ? "const " + prelude.typeName(operand) + " *" : "int64 ",
                                           isSparse ? ", int metadata" : ""),
                             "{ .reg .pred p; setp.ne.b32 p, " + accumulate + ", 0; wgmma.mma_async" +
                                 (isSparse ? ".sp" : "") + ".sync.aligned." + shape + "." + out + "." + left + "." +
                                 right + " " + c + ", " + a + ", " + b + ", p" + flags + "; }");
  });
}

std::string defineTmemMove(Prelude &prelude, bool isStore, Type element, StringRef shape, int64_t count) {
  StringRef kind = isStore ? "st" : "ld";
  std::string name = llvm::formatv("tmem_{0}_{1}_x{2}_{3}", kind, shape, count, nameOf(ir::dtypeOf(element)));
  return prelude.define(name, [&] {
    Assembly assembly;
    int64_t words = count * (shape == "16x256b" ? 4 : shape == "16x128b" ? 2 : 1);
    std::string values = assembly.registers(isStore ? "" : "=", "values", element, words);
    std::string address = "[" + assembly.input("r", "address") + "]";
    return assembly.function(
        llvm::formatv("TW_DEVICE void {0}({1} *values, int address)", name, prelude.typeName(element)),
        llvm::formatv("tcgen05.{0}.sync.aligned.{1}.x{2}.b32 {3}, {4};", kind, shape, count, isStore ? address : values,
                      isStore ? values : address));
  });
}

std::string defineScaledMma(Prelude &prelude, blackwell::ScaledMmaOp op) {
  Type left = elementOf(op.getA());
  Type right = elementOf(op.getB());
  bool isFp4 = op.getScaleVector() != 1;
  auto typeOf = [&](Type operand) { return isFp4 ? "e2m1" : ptxType(operand, false, true); };
  std::string name = llvm::formatv("mma_scaled_{0}x_{1}_{2}", op.getScaleVector(), typeOf(left), typeOf(right));
  return prelude.define(name, [&] {
    Assembly assembly;
    std::string c = assembly.registers("+", "c", elementOf(op.getC()), 4);
    std::string a = assembly.registers("", "a", left, 4);
    std::string b = assembly.registers("", "b", right, 2);
    std::string scales = assembly.input("r", "scaleA") + ", {0, 0}, ";
    scales += assembly.input("r", "scaleB") + ", {0, 0}";
    return assembly.function(
        llvm::formatv("TW_DEVICE void {0}(float *c, const {1} *a, const {2} *b, int scaleA, int scaleB)", name,
                      prelude.typeName(left), prelude.typeName(right)),
        llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.kind::{1}.block_scale.scale_vec::{2}X.f32.{3}.{4}.f32.{5} "
                      "{6}, {7}, {8}, {6}, {9};",
                      isFp4 ? 64 : 32, isFp4 ? "mxf4nvf4" : "mxf8f6f4", op.getScaleVector(), typeOf(left),
                      typeOf(right), op.getScaleVector() == 4 ? "ue4m3" : "ue8m0", c, a, b, scales),
        false);
  });
}

std::string definePin(Prelude &prelude, thread::ArrayType array) {
  Type element = array.getElementType();
  std::string name = llvm::formatv("pin_{0}_{1}", array.getSize(), nameOf(ir::dtypeOf(element)));
  return prelude.define(name, [&] {
    Assembly assembly;
    if (element.isF64())
      assembly.doubles(true, "values", array.getSize());
    else
      assembly.registers("+", "values", element, wordsOf(array.getSize(), element));
    return assembly.function(llvm::formatv("TW_DEVICE void {0}({1} *values)", name, prelude.typeName(element)), "");
  });
}

} // namespace tw::cuda

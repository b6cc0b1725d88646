// `arith` and `math` as C++ expressions.
#include "cuda/PrintOps.h"

#include "llvm/ADT/StringMap.h"

#include <charconv>

using namespace mlir;

namespace tw::cuda {
namespace {

struct Operator {
  StringRef symbol;
  Expression::Precedence precedence;
  bool isUnsigned = false;
};

const llvm::StringMap<Operator> operators = {
    {"addi", {"+", Expression::Sum}},
    {"addf", {"+", Expression::Sum}},
    {"subi", {"-", Expression::Sum}},
    {"subf", {"-", Expression::Sum}},
    {"muli", {"*", Expression::Product}},
    {"mulf", {"*", Expression::Product}},
    {"divsi", {"/", Expression::Product}},
    {"divf", {"/", Expression::Product}},
    {"remsi", {"%", Expression::Product}},
    {"divui", {"/", Expression::Product, true}},
    {"remui", {"%", Expression::Product, true}},
    {"andi", {"&", Expression::Loose}},
    {"ori", {"|", Expression::Loose}},
    {"xori", {"^", Expression::Loose}},
    {"shli", {"<<", Expression::Loose}},
    {"shrsi", {">>", Expression::Loose}},
    {"shrui", {">>", Expression::Loose, true}},
};

/// CUDA's names where they differ from MLIR's; a float function also takes the suffix "f".
const llvm::StringMap<StringRef> functionNames = {
    {"absf", "fabs"},    {"powf", "pow"},  {"roundeven", "rint"}, {"remf", "fmod"}, {"maxnumf", "fmax"},
    {"minnumf", "fmin"}, {"maxsi", "max"}, {"minsi", "min"},      {"maxui", "max"}, {"minui", "min"},
};

/// The functions that have a fast intrinsic, which the `afn` flag asks for.
constexpr std::array<StringRef, 9> approximable = {"exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "pow"};

class ScalarPrinter {
public:
  ScalarPrinter(Operation *op, Operands operands, Prelude &prelude)
      : op_(op), operands_(operands), prelude_(prelude), name_(op->getName().stripDialect()),
        type_(op->getResult(0).getType()) {}

  Expression print() {
    if (auto found = operators.find(name_); found != operators.end())
      return printOperator(found->second);
    return TypeSwitch<Operation *, Expression>(op_)
        .Case([&](arith::ConstantOp constant) { return printConstant(constant.getValue()); })
        .Case([&](thread::FunctionOp function) { return printDeviceFunction(function.getName()); })
        .Case([&](arith::CmpIOp compare) { return printComparison(compare); })
        .Case([&](arith::CmpFOp compare) { return printComparison(compare); })
        .Case([&](arith::SelectOp) {
          return Expression{llvm::formatv("{0} ? {1} : {2}", raw(0).atLeast(Expression::Sum),
                                          raw(1).atLeast(Expression::Sum), raw(2).atLeast(Expression::Sum)),
                            Expression::Loose};
        })
        .Case([&](arith::NegFOp) { return narrowed({"-(" + operand(0).text + ")", Expression::Product}); })
        .Case([&](arith::BitcastOp) { return call("tw::bitCast<" + prelude_.typeName(type_) + ">", raw(0).text); })
        .Case<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::FPToSIOp, arith::ExtSIOp, arith::TruncIOp,
              arith::ExtUIOp, arith::UIToFPOp, arith::FPToUIOp>([&](auto) { return printCast(); })
        .Case(
            [&](arith::FloorDivSIOp) { return call("tw::floorDivide<" + prelude_.typeName(type_) + ">", arguments()); })
        .Case([&](math::AbsIOp) { return converted(call(type_.isInteger(64) ? "llabs" : "abs", raw(0).text)); })
        .Case<math::CtPopOp, math::CountLeadingZerosOp, math::CountTrailingZerosOp>(
            [&](auto) { return printBitCount(); })
        .Case<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>([&](auto) { return call(name_, arguments()); })
        .Default([&](Operation *) { return printFunction(); });
  }

private:
  static Expression call(const Twine &function, const Twine &arguments) {
    return {(function + "(" + arguments + ")").str()};
  }

  Expression raw(int index) const { return operands_(op_->getOperand(index)); }

  /// An operand as C++ should compute with it: a small float as a float, and an integer as unsigned if asked.
  Expression operand(int index, bool isUnsigned = false) const {
    Type type = op_->getOperand(index).getType();
    Expression expression = raw(index);
    if (isSmallFloat(type))
      return call("float", expression.text);
    if (!isUnsigned || type.isInteger(1))
      return expression;
    if (type.isInteger(32) && llvm::all_of(expression.text, llvm::isDigit))
      return {expression.text + "u"};
    return call(unsignedTypeName(type), expression.text);
  }

  std::string arguments(bool isUnsigned = false) const {
    SmallVector<std::string> texts;
    for (int index = 0; index < static_cast<int>(op_->getNumOperands()); ++index)
      texts.push_back(operand(index, isUnsigned).text);
    return llvm::join(texts, ", ");
  }

  Expression converted(const Expression &value) {
    return call(prelude_.typeName(type_), type_.isInteger(1) ? value.atLeast(Expression::Atom) + " & 1" : value.text);
  }

  /// C++ computes with at least 32 bits.
  Expression narrowed(const Expression &value) { return type_.getIntOrFloatBitWidth() < 32 ? converted(value) : value; }

  Expression printOperator(Operator form) {
    if (type_.isInteger(1) && isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op_)) {
      StringRef logical = form.symbol == "&" ? "&&" : (form.symbol == "|" ? "||" : "!=");
      return {llvm::formatv("{0} {1} {2}", raw(0).atLeast(Expression::Sum), logical, raw(1).atLeast(Expression::Sum)),
              Expression::Loose};
    }
    if (type_.isFloat(16) && isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op_))
      return call("tw::" + name_.drop_back(), raw(0).text + ", " + raw(1).text);
    // Signed overflow is undefined in C++, so what may wrap is computed unsigned.
    auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op_);
    bool isUnsigned = form.isUnsigned || (flags && !flags.hasNoSignedWrap());
    auto left = form.precedence == Expression::Loose ? Expression::Atom : form.precedence;
    auto right = form.precedence == Expression::Sum ? Expression::Product : Expression::Atom;
    Expression result{llvm::formatv("{0} {1} {2}", operand(0, isUnsigned).atLeast(left), form.symbol,
                                    operand(1, isUnsigned).atLeast(right)),
                      form.precedence};
    return isUnsigned ? converted(result) : narrowed(result);
  }

  Expression compare(StringRef symbol, bool isUnsigned = false) const {
    return {llvm::formatv("{0} {1} {2}", operand(0, isUnsigned).atLeast(Expression::Sum), symbol,
                          operand(1, isUnsigned).atLeast(Expression::Sum)),
            Expression::Loose};
  }

  Expression printComparison(arith::CmpIOp op) const {
    constexpr std::array symbols = {"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
    return compare(symbols[static_cast<size_t>(op.getPredicate())], op.getPredicate() >= arith::CmpIPredicate::ult);
  }

  /// Each predicate is an ordered comparison or the negation of one; they mirror around the middle of the enum.
  Expression printComparison(arith::CmpFOp op) const {
    auto predicate = static_cast<size_t>(op.getPredicate());
    if (op.getPredicate() == arith::CmpFPredicate::UNE)
      return compare("!=");
    constexpr std::array<size_t, 8> negated = {6, 5, 4, 3, 2, 1, 7, 0};
    size_t ordered = predicate < 8 ? predicate : negated[predicate - 8];
    constexpr std::array symbols = {"", "==", ">", ">=", "<", "<="};
    Expression result{"false"};
    if (ordered >= 6)
      result = {compare(ordered == 6 ? "<" : "<=").text + " || " + compare(">").text, Expression::Loose};
    else if (ordered > 0)
      result = compare(symbols[ordered]);
    return predicate < 8 ? result : Expression{"!(" + result.text + ")"};
  }

  Expression printCast() {
    if (isa<arith::FPToUIOp>(op_))
      return converted(call(unsignedTypeName(type_), operand(0).text));
    if (isa<arith::ExtSIOp, arith::SIToFPOp>(op_) && op_->getOperand(0).getType().isInteger(1))
      return converted({"-" + raw(0).atLeast(Expression::Atom)});
    if (isa<arith::ExtFOp>(op_) && type_.isF32())
      return operand(0);
    Expression value = operand(0, isa<arith::ExtUIOp, arith::UIToFPOp>(op_));
    if (isSmallFloat(type_) && !op_->getOperand(0).getType().isFloat())
      value = call("float", value.text);
    return converted(value);
  }

  Expression printConstant(TypedAttr value) {
    if (auto integer = dyn_cast<IntegerAttr>(value)) {
      if (type_.isInteger(1))
        return {integer.getValue().isZero() ? "false" : "true"};
      int64_t number = integer.getValue().getSExtValue();
      StringRef suffix = type_.isInteger(64) ? "ll" : "";
      if (integer.getValue().isMinSignedValue() || !llvm::isInt<33>(number))
        return converted({llvm::formatv("{0:x}{1}", integer.getValue().getZExtValue(), suffix)});
      return narrowed({(Twine(number) + suffix).str(), number < 0 ? Expression::Loose : Expression::Atom});
    }
    APFloat number = cast<FloatAttr>(value).getValue();
    // Fast math would flush a subnormal literal.
    if (isSmallFloat(type_) || !number.isFinite() || number.isDenormal())
      return call("tw::bitCast<" + prelude_.typeName(type_) + ">",
                  llvm::formatv("{0}({1:x})", unsignedTypeName(type_), number.bitcastToAPInt().getZExtValue()));
    std::array<char, 32> digits{};
    char *end = type_.isF32() ? std::to_chars(digits.begin(), digits.end(), number.convertToFloat()).ptr
                              : std::to_chars(digits.begin(), digits.end(), number.convertToDouble()).ptr;
    std::string text(digits.begin(), end);
    if (text.find_first_of(".e") == std::string::npos)
      text += ".0";
    return {text + (type_.isF32() ? "f" : ""), number.isNegative() ? Expression::Loose : Expression::Atom};
  }

  Expression printBitCount() {
    unsigned bits = type_.getIntOrFloatBitWidth();
    std::string suffix = bits == 64 ? "ll" : "";
    std::string value = operand(0, true).text;
    if (isa<math::CtPopOp>(op_))
      return converted(call("__popc" + suffix, value));
    if (isa<math::CountTrailingZerosOp>(op_))
      return converted(call("min", llvm::formatv("__clz{0}(__brev{0}({1})), {2}", suffix, value, bits)));
    return converted({llvm::formatv("__clz{0}({1}) - {2}", suffix, value, bits < 32 ? 32 - bits : 0), Expression::Sum});
  }

  Expression printDeviceFunction(StringRef name) {
    if (name.ends_with("Half"))
      prelude_.use("half");
    if (name.starts_with("tw::packed::"))
      prelude_.use("packed");
    else if (name.starts_with("tw::"))
      prelude_.use(name.ends_with("Half") ? "half_math" : name == "tw::philox" ? "random" : "floats");
    auto texts = llvm::map_to_vector(op_->getOperands(), [&](Value value) { return operands_(value).text; });
    Expression result = call(name, llvm::join(texts, ", "));
    return name == "__fns" ? converted(result) : result;
  }

  Expression printFunction() {
    StringRef name = functionNames.contains(name_) ? functionNames.lookup(name_) : name_;
    if (name_.ends_with("ui"))
      return converted(call(name, arguments(true)));
    if (type_.isInteger())
      return narrowed(call(name, arguments()));
    if (type_.isF64())
      return call(name, arguments());
    auto fastMath = dyn_cast<arith::ArithFastMathInterface>(op_);
    bool isFast = fastMath &&
                  bitEnumContainsAll(fastMath.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn) &&
                  llvm::is_contained(approximable, name);
    return narrowed(call((isFast ? "__" : "") + name + "f", arguments()));
  }

  Operation *op_;
  Operands operands_;
  Prelude &prelude_;
  StringRef name_;
  Type type_;
};

} // namespace

std::string unsignedTypeName(Type type) {
  unsigned bits = std::max(type.getIntOrFloatBitWidth(), 8U);
  return bits == 32 ? "unsigned" : "tw::uint" + std::to_string(bits);
}

Expression printScalar(Operation *op, Operands operands, Prelude &prelude) {
  return ScalarPrinter(op, operands, prelude).print();
}

} // namespace tw::cuda

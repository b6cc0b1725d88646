// Turns 4-bit and fp8 elements into wider floats a word at a time.
//
// Each element's cast becomes "convert the whole word, and take my part". That is right wherever it stands. It is done
// where unrolling makes the part a constant, since NVRTC then converts each word once for all of its elements.
#include "ir/KernelHints.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Finishing.h"
#include "passes/NibbleTables.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

constexpr int64_t wordBytes = 4;
constexpr uint32_t inBothHalves = 0x10001;
constexpr uint32_t signOfNibble = 8;

bool isUnrolledCounter(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && loop->hasAttr(tile::unrollAttr) && ir::constantOf(loop.getLowerBound());
}

bool isKnownOnceUnrolled(Value value, facts::Indices &facts, int depth = 0) {
  constexpr int maxDepth = 12;
  if (ir::constantOf(value) || isUnrolledCounter(value))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || !isa<arith::ArithDialect>(op->getDialect()) || depth > maxDepth)
    return false;
  auto isKnown = [&](Value part) { return isKnownOnceUnrolled(part, facts, depth + 1); };
  int64_t modulus = isa<arith::AndIOp, arith::RemUIOp>(op) ? ir::constantOf(op->getOperand(1)).value_or(-1) : -1;
  modulus += isa<arith::AndIOp>(op) ? 1 : 0;
  if (modulus <= 0 || !llvm::isPowerOf2_64(modulus))
    return llvm::all_of(op->getOperands(), isKnown);
  return llvm::all_of(facts::linearFormOf(op->getOperand(0)).terms, [&](std::pair<Value, int64_t> term) {
    return facts.alignmentOf(facts::LinearForm{0, {term}}) >= modulus || isKnown(term.first);
  });
}

/// An integer by which `table` is its code less that integer, with the code's top bit flipped first if it is signed.
struct Bias {
  uint32_t flip;
  uint32_t offset;
};

std::optional<Bias> biasOf(const NibbleTable &table, FloatType type) {
  auto bitsOfInteger = [&](int value) { return FloatAttr::get(type, value).getValue().bitcastToAPInt(); };
  auto zero = static_cast<uint32_t>(llvm::find(table.bits, 0) - table.bits.begin());
  for (uint32_t flip : {0U, signOfNibble})
    if (llvm::all_of(llvm::seq(nibbleValues), [&](uint32_t code) {
          return bitsOfInteger(static_cast<int>(code ^ flip) - static_cast<int>(zero ^ flip)) == table.bits[code];
        }))
      return Bias{flip, zero ^ flip};
  return std::nullopt;
}

/// Writes the conversion of one element.
class WordWriter {
public:
  explicit WordWriter(Operation *op) : builder_(op->getLoc(), op) {}

  Value widenNibble(const NibbleTable &table, FloatType type, bool takesWord) {
    locate(table.source, takesWord);
    if (std::optional<Bias> bias = type.getWidth() > 8 ? biasOf(table, type) : std::nullopt)
      return type.isF32() ? subtractFromFloat(*bias) : halfOf(subtractFromHalves(*bias, type), type);
    Int second = place_ / 2 % 2;
    if (type.getWidth() == 8)
      return narrowed(right(lookUp(table, 0), place_ % 4 * 8), type);
    unsigned low = type.getWidth() / 8 - 2;
    Int lows = lookUp(table, low);
    Int pair = interleave(lows, lookUp(table, low + 1), second);
    return type.isF32() ? narrowed(left(right(pair, place_ % 2 * 16), number(16)), type) : halfOf(pair, type);
  }

  /// Gives a float16, which holds every fp8.
  Value widenFloat8(thread::GetOp element) {
    takeWordAround(element);
    StringRef name = isa<Float8E4M3FNType>(element.getType()) ? "widenE4M3" : "widenE5M2";
    return halfOf(call(name, {right(word_, place_ / 2 * 16)}), builder_.getF16Type());
  }

private:
  Int number(uint32_t bits) { return {builder_, static_cast<int32_t>(bits)}; }
  Int left(Int value, Int count) { return {builder_, builder_.createOrFold<arith::ShLIOp>(value, count)}; }
  Int right(Int value, Int count) { return {builder_, builder_.createOrFold<arith::ShRUIOp>(value, count)}; }

  Int asWord(Value value) {
    Type type = builder_.getI32Type();
    return {builder_, value.getType() == type ? value : builder_.createOrFold<arith::ExtUIOp>(type, value)};
  }

  Int call(StringRef name, ValueRange arguments, DType result = DType::Int32) {
    return {builder_,
            ir::createFunction(builder_, builder_.getLoc(), ("tw::packed::" + name).str(), result, arguments)};
  }

  Int maskAndFlip(Int bits, Int mask, Int flip) { return call("maskAndFlip", {bits, mask, flip}); }
  Int permute(Int low, Int high, Int selectors) { return call("permute", {low, high, selectors}); }
  /// The low two bytes of each in turn, or with `upper`, the high two.
  Int interleave(Int even, Int odd, Int upper) { return permute(even, odd, upper * 0x2222 + 0x5140); }

  Value narrowed(Int bits, FloatType type) {
    return arith::BitcastOp::create(builder_, type, bits.resize(type.getWidth()));
  }
  Value halfOf(Int pair, FloatType type) { return narrowed(call("takeHalf", {pair, place_ % 2}, DType::Int16), type); }

  /// Brings down the four nibbles of which the element is one.
  Int fourAround(Int word) { return right(word, place_ / 4 * 16); }

  void takeWordAround(thread::GetOp element) {
    OpBuilder beside(element);
    auto whole =
        thread::GetOp::create(beside, element.getLoc(), beside.getI32Type(), element.getArray(), element.getIndex());
    whole->setAttr(thread::wholeWordAttr, beside.getUnitAttr());
    word_ = Int(builder_, whole);
    place_ = Int(builder_, element.getIndex()) % wordBytes;
  }

  /// Sets the word of eight nibbles, and the element's place among them.
  void locate(const Nibble &source, bool takesWord) {
    if (takesWord)
      takeWordAround(source.carrier.getDefiningOp<thread::GetOp>());
    else
      word_ = asWord(source.carrier);
    if (takesWord && source.isAlone) {
      Int nibbles = word_ & number(0x0f0f0f0f);
      word_ = permute(nibbles ^ right(nibbles, number(nibbleBits)), number(0), number(0x20));
      return;
    }
    place_ = place_ * 2 + (source.shift ? asWord(source.shift) / nibbleBits : number(0));
  }

  /// In the low bits of a float whose last place is worth one, a code is that float plus the code.
  Int subtractFromHalves(Bias bias, FloatType type) {
    uint32_t base = type.isF16() ? 0x6400 : 0x4300;
    Int spread = permute(word_, right(word_, number(nibbleBits)), place_ / 2 * 0x1111 + 0x4400);
    Int biased = maskAndFlip(spread, number(0xf * inBothHalves), number((base | bias.flip) * inBothHalves));
    return call(type.isF16() ? "subtractFloat16" : "subtractBFloat16",
                {biased, number((base | bias.offset) * inBothHalves)});
  }

  /// The code stays where it is in its half of the word, and the exponent makes its last place worth one.
  Value subtractFromFloat(Bias bias) {
    constexpr int mantissaBits = 23;
    constexpr int exponentOfOnes = 127 + mantissaBits;
    Int shift = place_ % 4 * nibbleBits;
    Int base = left(number(exponentOfOnes) - shift, number(mantissaBits));
    Int codes = fourAround(word_);
    Int mask = left(number(0xf), shift);
    Value biased = narrowed(maskAndFlip(codes, mask, base ^ left(number(bias.flip), shift)), builder_.getF32Type());
    Value offset = narrowed(base ^ left(number(bias.offset), shift), builder_.getF32Type());
    return arith::SubFOp::create(builder_, biased, offset);
  }

  /// One byte of the results of the element and its three neighbours. A permutation picks from eight bytes by three
  /// bits of each code, and the fourth bit picks between two such tables.
  Int lookUp(const NibbleTable &table, unsigned byte) {
    std::array<uint32_t, 4> words{};
    for (auto [code, bits] : llvm::enumerate(table.bits))
      words[code / 4] |= (bits >> 8 * byte & 0xff) << 8 * (code % 4);
    Int codes = fourAround(word_);
    auto pick = [&](uint32_t first, uint32_t second) {
      return (first | second) == 0 ? number(0) : permute(number(first), number(second), codes);
    };
    constexpr uint32_t signs = 0x80808080;
    Int low = pick(words[0], words[1]);
    if (words[2] == words[0] && words[3] == words[1])
      return low;
    if (words[2] == (words[0] ^ signs) && words[3] == (words[1] ^ signs))
      return low ^ (interleave(left(word_, number(nibbleBits)), word_, place_ / 4) & number(signs));
    Int high = pick(words[2], words[3]);
    return permute(low, high, (right(codes, number(1)) & 0x4444) ^ 0x3210);
  }

  ir::Builder builder_;
  Int word_{builder_, int64_t{0}};
  Int place_{builder_, int64_t{0}};
};

/// Whether the value is a byte of an array whose neighbours the same unrolled loop is likely to take too.
bool liesInWord(Value value, facts::Indices &facts) {
  auto element = value.getDefiningOp<thread::GetOp>();
  return element && value.getType().getIntOrFloatBitWidth() == 8 && element.getArray().getType().getSize() > 1 &&
         isKnownOnceUnrolled(element.getIndex(), facts) && facts::dependsOn(element.getIndex(), isUnrolledCounter);
}

void widenNibbles(ModuleOp module, facts::Indices &facts) {
  llvm::MapVector<Value, NibbleTable> tables = findNibbleTables(module);
  for (auto &[value, table] : tables) {
    auto type = dyn_cast<FloatType>(value.getType());
    auto hasTable = [&](Operation *user) { return user->getNumResults() == 1 && tables.contains(user->getResult(0)); };
    auto needsLowHalf = [](uint32_t bits) { return (bits & 0xffff) != 0; };
    if (!type || llvm::all_of(value.getUsers(), hasTable) || (type.isF32() && llvm::any_of(table.bits, needsLowHalf)))
      continue;
    Value shift = table.source.shift;
    bool takesWord = liesInWord(table.source.carrier, facts);
    if ((shift && !isKnownOnceUnrolled(shift, facts)) ||
        (!takesWord && (!shift || !facts::dependsOn(shift, isUnrolledCounter))))
      continue;
    value.replaceAllUsesWith(WordWriter(value.getDefiningOp()).widenNibble(table, type, takesWord));
  }
}

void widenFloat8s(ModuleOp module, facts::Indices &facts) {
  for (arith::ExtFOp widen : collect<arith::ExtFOp>(module)) {
    if (!liesInWord(widen.getIn(), facts))
      continue;
    Value half = WordWriter(widen).widenFloat8(widen.getIn().getDefiningOp<thread::GetOp>());
    widen.getInMutable().set(half);
    for (Operation *user : llvm::to_vector(widen->getUsers()))
      if (isa<arith::TruncFOp>(user) && user->getResult(0).getType() == half.getType())
        user->getResult(0).replaceAllUsesWith(half);
  }
}

} // namespace

void widenInWords(ModuleOp module, PassContext &context) {
  if (!context.tuning.choice("packed-casts").value_or(1))
    return;
  facts::Indices facts;
  widenNibbles(module, facts);
  if (context.gpu.capability >= 89)
    widenFloat8s(module, facts);
}

} // namespace tw::passes

#include "cuda/PrintBlackwell.h"

#include "cuda/PrintThread.h"
#include "ir/BlackwellForms.h"

using namespace mlir;

namespace tw::cuda {
namespace {

int blocksOf(Operation *op) { return op->hasAttr("pair") ? 2 : 1; }

std::string defineTcgen05(Prelude &prelude, blackwell::MmaOp op) {
  bool isShared = op.getA().getType().isInteger(64);
  bool isScaled = !op.getScales().empty();
  bool isStationary = op->hasAttr(blackwell::stationaryAttr);
  std::string name = llvm::formatv("tcgen05_{0}{1}_{2}s_{3}{4}", op.getKind(),
                                   isScaled ? "_" + std::to_string(op.getScaleVector()) + "x" : "",
                                   isShared ? 's' : 't', blocksOf(op), isStationary ? "_ws" : "");
  prelude.use("tmem");
  return prelude.define(name, [&] {
    std::string instruction =
        llvm::formatv("tcgen05.mma{0}.cta_group::{1}.kind::{2}", isStationary ? ".ws" : "", blocksOf(op), op.getKind());
    if (isScaled)
      instruction += std::string(".block_scale") + (op.getScaleVector() == 1   ? ""
                                                    : op.getScaleVector() == 2 ? R"(" TW_BLOCK_32 ")"
                                                                               : R"(" TW_BLOCK_16 ")");
    return "TW_DEVICE void " + name + "(int d, " + (isShared ? "int64" : "int") +
           " a, int64 b, int instruction, bool accumulate" + (isScaled ? ", int scalesA, int scalesB" : "") +
           ") {\n  asm volatile(\"{ .reg .pred p; setp.ne.b32 p, %4, 0; " + instruction + " [%0], " +
           (isShared ? "%1" : "[%1]") + ", %2, %3, " + (isScaled ? "[%5], [%6], " : "") +
           "p; }\"\n      :: \"r\"(d), " + (isShared ? R"("l")" : R"("r")") +
           R"x((a), "l"(b), "r"(instruction), "r"(int(accumulate)))x" +
           (isScaled ? R"x(, "r"(scalesA), "r"(scalesB))x" : "") + " : \"memory\");\n}\n";
  });
}

class BlackwellPrinter : public ThreadPrinter {
public:
  using ThreadPrinter::ThreadPrinter;

  std::string print(Operation *op) {
    std::string operands = list(op->getOperands());
    return TypeSwitch<Operation *, std::string>(op)
        .Case([&](blackwell::FenceOp fence) {
          return from("tmem", fence.getAfter() ? "fenceTmemAfter()" : "fenceTmemBefore()");
        })
        .Case([&](blackwell::WaitOp wait) {
          return from("tmem", wait.getStores() ? "waitTmemStores()" : "waitTmemLoads()");
        })
        .Case([&](blackwell::AllocOp alloc) {
          return from("tmem", format("allocateTmem<{0}, {1}>({2})", blocksOf(op), alloc.getColumns(), operands));
        })
        .Case([&](blackwell::DeallocOp dealloc) {
          return from("tmem", format("freeTmem<{0}, {1}>({2})", blocksOf(op), dealloc.getColumns(), operands));
        })
        .Case([&](blackwell::MmaCommitOp commit) {
          return from("tmem", format("commitTmem<{0}, {1}>({2})", blocksOf(op), commit.getMulticast(), operands));
        })
        .Case([&](blackwell::CpOp) { return from("tmem", format("copyScales<{0}>({1})", blocksOf(op), operands)); })
        .Case([&](blackwell::MmaOp mma) { return defineTcgen05(prelude_, mma) + "(" + operands + ")"; })
        .Case<blackwell::LdOp, blackwell::StOp>([&](auto move) {
          return format("{0}({1}, {2})",
                        defineTmemMove(prelude_, isa<blackwell::StOp>(op), move.getArray().getType().getElementType(),
                                       move.getShape(), move.getCount()),
                        start(move.getArray(), move.getIndex()), text(move.getAddress()));
        })
        .Case([&](blackwell::ScaledMmaOp mma) {
          return format("{0}({1}, {2}, {3}, {4}, {5})", defineScaledMma(prelude_, mma),
                        start(mma.getC(), mma.getCIndex()), start(mma.getA(), mma.getAIndex()),
                        start(mma.getB(), mma.getBIndex()), text(mma.getScaleA()), text(mma.getScaleB()));
        })
        .Case([&](blackwell::TryCancelOp cancel) {
          return from("launch_control", format("tryCancel<{0}>({1})", cancel.getMulticast(), operands));
        })
        .Case([&](blackwell::QueryCancelOp query) {
          return from("launch_control", query.getAxis() ? format("cancelledBlock<{0}>({1})", *query.getAxis(), operands)
                                                        : format("wasCancelled({0})", operands));
        })
        .Default([&](Operation *) { return op->getName().getStringRef().str() + "()"; });
  }

private:
  std::string start(Value array, Value index) const { return "&" + text(array) + "[" + text(index) + "]"; }
};

} // namespace

std::optional<std::string> printBlackwell(Operation *op, Operands operands, Prelude &prelude) {
  if (!isa<blackwell::BlackwellDialect>(op->getDialect()))
    return std::nullopt;
  return BlackwellPrinter(operands, prelude).print(op);
}

} // namespace tw::cuda

// What TMA copies: boxes of a tensor map, and runs of bytes.
#include "cuda/PrintThread.h"
#include "ir/BlackwellForms.h"

using namespace mlir;

namespace tw::cuda {
namespace {

struct BoxCopy {
  std::string name;
  /// After `cp.`, with "{0}" for the rank and "{1}" for the operand that names the box. %0 is the shared address.
  std::string instruction;
  bool hasBarrier = false; ///< It is then %2.
  bool isLeaders = false;  ///< The barrier is that of the cluster's first block.
  bool isOfRows = false;   ///< The coordinates are a column and four rows of a matrix.
};

std::string defineBoxCopy(Prelude &prelude, const BoxCopy &copy, size_t rank) {
  prelude.use("tma");
  size_t axes = copy.isOfRows ? 2 : rank;
  std::string name = llvm::formatv("{0}{1}d", copy.name, axes);
  return prelude.define(name, [&] {
    std::string parameters = copy.hasBarrier ? ", int barrier" : "";
    std::string inputs = copy.hasBarrier ? R"(, "r"(sharedAddress(barrier)))" : "";
    if (copy.isLeaders) {
      prelude.use("cluster");
      inputs = R"(, "r"(peerAddress(barrier, 0)))";
    }
    SmallVector<std::string> coordinates;
    for (size_t axis = 0; axis < rank; ++axis) {
      parameters += llvm::formatv(", int x{0}", axis);
      inputs += llvm::formatv(R"(, "r"(x{0}))", axis);
      coordinates.push_back(llvm::formatv("%{0}", axis + (copy.hasBarrier ? 3 : 2)));
    }
    std::string box = "[%1, {" + llvm::join(coordinates, ", ") + "}]";
    return "TW_DEVICE void " + name + "(const TensorMap &map, int offset" + parameters + ") {\n  asm volatile(\"cp." +
           llvm::formatv(copy.instruction.c_str(), axes, box).str() +
           ";\"\n      :: \"r\"(sharedAddress(offset)), \"l\"(&map)" + inputs + " : \"memory\");\n}\n";
  });
}

BoxCopy describe(thread::TmaLoadOp load) {
  std::string blocks = std::to_string(load.getMulticast());
  if (load->hasAttr(blackwell::toLeaderAttr))
    return {"tmaLoadInPair",
            "async.bulk.tensor.{0}d.cta_group::2.shared::cluster.global.mbarrier::complete_tx::bytes [%0], {1}, [%2]",
            true, true};
  if (load->hasAttr(blackwell::rowAttr))
    return {"tmaGather",
            "async.bulk.tensor.{0}d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes [%0], {1}, [%2]",
            true, false, true};
  if (load.getMulticast() == 0)
    return {"tmaLoad", "async.bulk.tensor.{0}d.shared::cta.global.mbarrier::complete_tx::bytes [%0], {1}, [%2]", true};
  return {"tmaMulticast" + blocks + "_",
          "async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
          "[%0], {1}, [%2], " +
              blocks,
          true};
}

BoxCopy describe(thread::TmaStoreOp store) {
  if (store->hasAttr(blackwell::rowAttr))
    return {.name = "tmaScatter",
            .instruction = "async.bulk.tensor.{0}d.global.shared::cta.tile::scatter4.bulk_group {1}, [%0]",
            .isOfRows = true};
  if (store.getCombiner() == tile::Combiner::Replace)
    return {"tmaStore", "async.bulk.tensor.{0}d.global.shared::cta.bulk_group {1}, [%0]"};
  std::string operation =
      store.getCombiner() == tile::Combiner::Sum ? "add" : tile::stringifyCombiner(store.getCombiner()).str();
  StringRef instruction = operation;
  instruction.consume_front("bit");
  return {"tmaReduce" + llvm::convertToCamelFromSnakeCase(instruction, /*capitalizeFirst=*/true),
          "reduce.async.bulk.tensor.{0}d.global.shared::cta." + instruction.str() + ".tile.bulk_group {1}, [%0]"};
}

} // namespace

std::optional<std::string> ThreadPrinter::printBulkCopy(Operation *op) {
  return TypeSwitch<Operation *, std::optional<std::string>>(op)
      .Case<thread::TmaLoadOp, thread::TmaStoreOp>([&](auto copy) {
        return defineBoxCopy(prelude_, describe(copy), copy.getCoordinates().size()) + "(" + list(op->getOperands()) +
               ")";
      })
      .Case([&](thread::BulkLoadOp load) {
        return from("bulk", format("bulkLoad<{0}, {1}>({2}, {3}, {4})", load.getBytes(), load.getMulticast(),
                                   text(load.getSharedOffset()), address(load), text(load.getBarrierOffset())));
      })
      .Case([&](thread::BulkStoreOp store) {
        return from("bulk", format("bulkStore<{0}>({1}, {2})", store.getBytes(), text(store.getSharedOffset()),
                                   address(store)));
      })
      .Case([&](thread::PrefetchMapOp prefetch) { return from("tma", "prefetchMap(" + text(prefetch.getMap()) + ")"); })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace tw::cuda

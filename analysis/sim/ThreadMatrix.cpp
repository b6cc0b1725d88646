// ldmatrix, stmatrix, mma and wgmma, from the instruction forms and matrix layouts of the PTX manual.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {
namespace {

bool isFloat8(DType dtype) { return dtype == DType::Float8E4M3 || dtype == DType::Float8E5M2; }

bool isInstruction(DType operand, DType other, DType accumulator) {
  if (other != operand && !(isFloat8(operand) && isFloat8(other)))
    return false;
  switch (operand) {
  case DType::Float16:
  case DType::Float8E4M3:
  case DType::Float8E5M2:
    return accumulator == DType::Float32 || accumulator == DType::Float16;
  case DType::BFloat16:
  case DType::Float32:
    return accumulator == DType::Float32;
  case DType::Int8:
  case DType::UInt8:
    return accumulator == DType::Int32;
  case DType::Float64:
    return accumulator == DType::Float64;
  default:
    return false;
  }
}

bool isWgmmaWidth(unsigned n, DType operand) {
  return n >= 8 && n <= 256 && n % (isFloat(operand) || n <= 32 ? 8 : 16) == 0;
}

} // namespace

std::optional<Registers> ThreadMachine::locateOperand(Warp &warp, Slot slot, int64_t bytes, bool isOrdinary) {
  if (!requireAgreed(warp, slot.index))
    return std::nullopt;
  std::optional<int64_t> offset = isOrdinary ? touch(warp, 0, slot, bytes) : locate(warp, 0, slot, bytes);
  if (!offset)
    return std::nullopt;
  const Array &array = declarations_.arrays[slot.array];
  return Registers{warp.arrays[slot.array].memory, *offset, array.size * bytesOf(array.dtype)};
}

void ThreadMachine::execute(Warp &warp, const MatrixOp &op) {
  std::visit([&](const auto &instruction) { execute(warp, instruction); }, op);
}

void ThreadMachine::execute(Warp &warp, const MoveMatrix &move) {
  if (!requireFullWarp(warp) || (move.isStore && !requireCapability(warp, 90)))
    return;
  if (!llvm::is_contained({1U, 2U, 4U}, move.count)) {
    refuse(Code::DeviceFault, warp, std::nullopt, "moves 1, 2 or 4 matrices, not " + llvm::Twine(move.count));
    return;
  }
  std::optional<Registers> registers = locateOperand(warp, move.slot, move.count * registerBytes, true);
  Address address{std::nullopt, move.sharedOffset};
  // The lane that gives a row's address counts as the one that accesses it.
  for (int giver = 0; registers && giver < static_cast<int>(move.count) * linesPerPiece; ++giver) {
    if (!move.isStore && read(warp, giver, address, lineBytes) == nullptr)
      return;
    for (int column = 0; column < linesPerPiece; ++column) {
      int64_t inArray = placeOfMatrixElement(*registers, giver, column, move.transpose);
      if (move.isStore)
        scratch_.copy(column * 2, registers->memory, inArray, 2);
      else
        registers->memory.copy(inArray, shared_, warp.team.integer(move.sharedOffset, giver) + column * 2, 2);
    }
    if (move.isStore && !write(warp, giver, address, scratch_, 0, lineBytes))
      return;
  }
  spend(move.count * linesPerPiece);
}

void ThreadMachine::multiply(Warp &warp, Factor &a, const Factor &b, std::optional<Register> metadata, Registers totals,
                             DType totalType, MatrixShape shape, bool keepsOld) {
  if (metadata)
    scatterByLanes(a, [&](int lane) { return warp.team.get(*metadata, lane); });
  accumulate(a, b, totals, totalType, shape, keepsOld);
  spend(shape.rows * shape.columns / 2);
}

void ThreadMachine::execute(Warp &warp, const Mma &mma) {
  auto typeOf = [&](Slot slot) {
    DType dtype = declarations_.arrays[slot.array].dtype;
    return FactorType{mma.isUnsigned && dtype == DType::Int8 ? DType::UInt8 : dtype, mma.hasNibbles};
  };
  DType dtype = typeOf(mma.a).dtype;
  DType totalType = typeOf(mma.c).dtype;
  if (!requireFullWarp(warp) || (isFloat8(dtype) && !requireCapability(warp, 89)))
    return;
  bool lacksSparseForm = dtype == DType::Float64 || (isFloat8(dtype) && totalType != DType::Float32);
  if (!isInstruction(dtype, typeOf(mma.b).dtype, totalType) || (mma.metadata && lacksSparseForm)) {
    refuse(Code::DeviceFault, warp, std::nullopt,
           llvm::formatv("cannot multiply {0} by {1} into {2}", nameOf(dtype), nameOf(typeOf(mma.b).dtype),
                         nameOf(totalType)));
    return;
  }
  MatrixShape shape = MatrixShape::ofMma(dtype, mma.isShallow, mma.metadata.has_value());
  std::optional<Registers> a = locateOperand(warp, mma.a, shape.aBytes(), true);
  std::optional<Registers> b = locateOperand(warp, mma.b, shape.bBytes(), true);
  std::optional<Registers> c = locateOperand(warp, mma.c, shape.accumulators() * bytesOf(totalType), true);
  if (!a || !b || !c)
    return;
  Factor left = readFactor(*a, typeOf(mma.a), shape.rows, shape.aDepthBytes);
  multiply(warp, left, readFactor(*b, typeOf(mma.b), shape.columns, shape.bDepthBytes), mma.metadata, *c, totalType,
           shape, true);
}

std::optional<Factor> ThreadMachine::readSharedFactor(const Warp &warp, int lane, Stamp stamp,
                                                      llvm::Expected<SharedMatrix> matrix, FactorType type,
                                                      int firstLine, int lines, int depthBytes, bool isTransposed) {
  if (!matrix) {
    refuse(Code::DeviceFault, warp, lane, llvm::toString(matrix.takeError()));
    return std::nullopt;
  }
  int elementBytes = bytesOf(type.dtype);
  int perChunk = lineBytes / elementBytes;
  int depth = depthBytes / elementBytes;
  if (!isTransposed && matrix->spanBytes != lineBytes && matrix->spanBytes < depthBytes) {
    refuse(Code::DeviceFault, warp, lane, "reads more of K than its swizzle spans");
    return std::nullopt;
  }
  // Beside 8-bit floats, sixteen 4-bit ones fill the first half of a chunk.
  bool isPadded = isSubByte(type.dtype) && !type.hasNibbles;
  Factor factor(type, lines, depth);
  for (int line = 0; line < lines; line += isTransposed ? perChunk : 1) {
    for (int k = 0; k < depth; k += isTransposed ? 1 : perChunk) {
      int64_t offset = (isTransposed ? matrix->acrossLines((firstLine + line) / perChunk, k)
                                     : matrix->alongK(firstLine + line, k / perChunk)) -
                       sharedBase;
      if (!accessShared(warp, lane, Kind::Read, stamp, offset, lineBytes))
        return std::nullopt;
      for (int element = 0; element < perChunk; ++element) {
        Scalar value = shared_.read(offset + (isPadded ? element / 2 : element * elementBytes), type.dtype);
        value.bits >>= isPadded ? element % 2 * 4 : 0;
        factor.set(isTransposed ? line + element : line, isTransposed ? k : k + element, value);
      }
    }
  }
  return factor;
}

std::optional<Registers> ThreadMachine::hold(Warp &warp, Slot slot, int64_t bytes, bool isAccumulator) {
  std::optional<Registers> registers = locateOperand(warp, slot, bytes, false);
  const Array &array = declarations_.arrays[slot.array];
  int64_t first = warp.team.integer(slot.index, 0);
  for (int64_t index = first; registers && index < first + bytes / bytesOf(array.dtype); ++index) {
    Hold &held = warp.arrays[slot.array].holds[index];
    bool changesUse = held.group > warp.gemmsCompleted && held.isAccumulator != isAccumulator;
    if (changesUse || held.touched == warp.gemmFences) {
      refuse(Code::DataRace, warp, 0,
             llvm::formatv("uses `{0}[{1}]` {2}", array.name, index,
                           changesUse ? "while another wgmma that uses it is in flight"
                                      : "with no wgmma_fence since it was last accessed"));
      return std::nullopt;
    }
    held = {warp.lastGemm->stamp.tick, warp.team.position(), held.touched, isAccumulator};
  }
  return registers;
}

bool ThreadMachine::checkWgmma(Warp &warp, const Wgmma &wgmma) {
  const Register *aDescriptor = std::get_if<Register>(&wgmma.a);
  llvm::hash_code operands = 0;
  for (Register operand : {wgmma.bDescriptor, wgmma.accumulate, aDescriptor ? *aDescriptor : wgmma.c.index}) {
    if (!requireAgreed(warp, operand))
      return false;
    operands = llvm::hash_combine(operands, warp.team.integer(operand, warp.team.lanes().front()));
  }
  if (!joinWarpGroup(warp, operands))
    return false;
  DType totalType = declarations_.arrays[wgmma.c.array].dtype;
  if (!isInstruction(wgmma.operandType, wgmma.bType, totalType) || totalType == DType::Float64 ||
      !isWgmmaWidth(wgmma.n, wgmma.operandType))
    return refuse(Code::DeviceFault, warp, std::nullopt,
                  llvm::formatv("has no form with N = {0} from {1} into {2}", wgmma.n, nameOf(wgmma.operandType),
                                nameOf(totalType)));
  if (((wgmma.transposeA || wgmma.transposeB) && bitsOf(wgmma.operandType) != 16) || (wgmma.transposeA && !aDescriptor))
    return refuse(Code::DeviceFault, warp, std::nullopt, "transposes only 16-bit operands in shared memory");
  return true;
}

// Each warp of the group computes its own 16 rows, and so reads all of B.
void ThreadMachine::execute(Warp &warp, const Wgmma &wgmma) {
  if (!checkWgmma(warp, wgmma))
    return;
  warp.lastGemm = {{warp.gemmAgent, warp.gemmsCommitted + 1}, warp.team.position()};
  MatrixShape shape = MatrixShape::ofMma(wgmma.operandType, false, wgmma.metadata.has_value());
  shape.columns = static_cast<int>(wgmma.n);
  // Every lane must be ordered after the data. The last is the one that is never elected to wait for the others.
  auto readShared = [&](Register descriptor, DType dtype, auto... extent) {
    return readSharedFactor(warp, warpSize - 1, warp.lastGemm->stamp,
                            SharedMatrix::ofWgmma(warp.team.get(descriptor, 0).bits), {dtype}, extent...);
  };
  std::optional<Factor> a;
  if (const Slot *slot = std::get_if<Slot>(&wgmma.a)) {
    if (std::optional<Registers> registers = hold(warp, *slot, shape.aBytes(), false))
      a = readFactor(*registers, {wgmma.operandType}, shape.rows, shape.aDepthBytes);
  } else {
    a = readShared(std::get<Register>(wgmma.a), wgmma.operandType, warp.index % warpsPerGroup * shape.rows, shape.rows,
                   shape.aDepthBytes, wgmma.transposeA);
  }
  std::optional<Factor> b =
      readShared(wgmma.bDescriptor, wgmma.bType, 0, shape.columns, shape.bDepthBytes, wgmma.transposeB);
  DType totalType = declarations_.arrays[wgmma.c.array].dtype;
  std::optional<Registers> c = hold(warp, wgmma.c, shape.accumulators() * bytesOf(totalType), true);
  if (a && b && c)
    multiply(warp, *a, *b, wgmma.metadata, *c, totalType, shape, warp.team.integer(wgmma.accumulate, 0) != 0);
}

void ThreadMachine::execute(Warp &warp, const WgmmaFence &) {
  if (joinWarpGroup(warp, 0))
    ++warp.gemmFences;
}

} // namespace tw::sim::threads

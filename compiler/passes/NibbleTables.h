// Which values of thread IR are a function of four bits alone, such as a 4-bit element cast to a float.
//
// Invariant: a table has exactly the bits that the ops would compute. What would round or overflow has no table.
#pragma once

#include "facts/Indices.h"

#include "llvm/ADT/MapVector.h"

#include <array>

namespace tw::passes {

constexpr unsigned nibbleBits = 4;
constexpr unsigned nibbleValues = 1 << nibbleBits;

/// Four bits of an integer, from bit `shift` on, which is a multiple of four. A null shift is 0.
struct Nibble {
  mlir::Value carrier;
  mlir::Value shift;
  bool isAlone = false; ///< The carrier is a 4-bit element in a byte of its own.

  bool operator==(const Nibble &) const = default;
};

struct NibbleTable {
  Nibble source;
  std::array<uint32_t, nibbleValues> bits{}; ///< For each value of the four bits.
};

/// In program order.
llvm::MapVector<mlir::Value, NibbleTable> findNibbleTables(mlir::Operation *root);

} // namespace tw::passes

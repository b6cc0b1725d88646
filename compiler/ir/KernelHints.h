// What the passes tell the printer and the simulator of thread IR, beyond its ops' own attributes.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tw::thread {

/// ptxas is given no number of blocks for each SM, and so spends fewer registers on moving loads ahead.
constexpr llvm::StringLiteral manyBlocksAttr = "thread.many_blocks";
/// On an `scf.for`: NVRTC is asked to write out this many trips at a time.
constexpr llvm::StringLiteral unrollByAttr = "thread.unroll_by";
/// On a kernel: the compiler made its clusters, whose blocks tell each other nothing but that a slot is empty or full.
constexpr llvm::StringLiteral pairedAttr = "thread.paired";
/// On a `thread.mbarrier_arrive` of such a kernel: it is at the other block's barrier.
constexpr llvm::StringLiteral atPeerAttr = "thread.at_peer";
/// On a `thread.get` from an array of bytes: it gives an i32, with the element in byte `index % 4`. The other three
/// bytes may be anything; on a GPU they are the element's neighbours.
constexpr llvm::StringLiteral wholeWordAttr = "thread.whole_word";

} // namespace tw::thread

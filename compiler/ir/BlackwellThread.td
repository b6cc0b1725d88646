// One thread's instructions. Tensor-memory addresses and descriptors are encoded as the PTX manual says, and offsets
// count bytes of shared memory as in the thread dialect. `pair` is `.cta_group::2`, and its absence `.cta_group::1`.

def Blackwell_AllocOp : Blackwell_Op<"alloc"> {
  let summary = "`tcgen05.alloc`, which writes the address at `offset`; then `tcgen05.relinquish_alloc_permit`";
  let arguments = (ins I32:$offset, I32Attr:$columns, UnitAttr:$pair);
}

def Blackwell_DeallocOp : Blackwell_Op<"dealloc"> {
  let summary = "`tcgen05.dealloc`";
  let arguments = (ins I32:$address, I32Attr:$columns, UnitAttr:$pair);
}

def Blackwell_MmaOp : Blackwell_Op<"mma"> {
  let summary = "`tcgen05.mma`, dense and not `.ws`";
  let description = [{
    `a` is a shared-memory descriptor if it has 64 bits, and an address in tensor memory if it has 32. `accumulate` is
    enable-input-d. `kind` is "f16", "tf32", "f8f6f4", "i8", "mxf8f6f4" or "mxf4nvf4". The last two are `.block_scale`,
    with the addresses of A's and B's scales in `scales`, and `.scale_vec::1X`, `2X` or `4X` in `scaleVector`.
  }];
  let arguments = (ins I32:$d, Tile_Index:$a, I64:$b, I32:$instruction, I1:$accumulate, Variadic<I32>:$scales,
                       StrAttr:$kind, DefaultValuedAttr<I32Attr, "0">:$scaleVector, UnitAttr:$pair);
}

def Blackwell_MmaCommitOp : Blackwell_Op<"mma_commit"> {
  let summary = "`tcgen05.commit` to the mbarrier at `offset`; with a `multicast` mask, in each of those blocks";
  let arguments = (ins I32:$offset, DefaultValuedAttr<I32Attr, "0">:$multicast, UnitAttr:$pair);
}

def Blackwell_CpOp : Blackwell_Op<"cp"> {
  let summary = "`tcgen05.cp.32x128b.warpx4`";
  let arguments = (ins I32:$address, I64:$descriptor, UnitAttr:$pair);
}

class Blackwell_RegistersOp<string mnemonic> : Blackwell_Op<mnemonic> {
  let description = [{
    `shape` is "32x32b", "16x128b" or "16x256b", and `count` is `.num`. Each register is four consecutive bytes of the
    array from element `index` on, lowest first. There is no `.pack::16b` or `.unpack::16b`.
  }];
  let arguments = (ins Blackwell_Array:$array, I32:$index, I32:$address, StrAttr:$shape, I32Attr:$count);
}

// `tcgen05.ld` and `tcgen05.st`.
def Blackwell_LdOp : Blackwell_RegistersOp<"ld">;
def Blackwell_StOp : Blackwell_RegistersOp<"st">;

def Blackwell_WaitOp : Blackwell_Op<"wait"> {
  let summary = "`tcgen05.wait::ld`, or with `stores`, `tcgen05.wait::st`";
  let arguments = (ins UnitAttr:$stores);
  let assemblyFormat = "attr-dict";
}

def Blackwell_TryCancelOp : Blackwell_Op<"try_cancel"> {
  let summary = "`clusterlaunchcontrol.try_cancel`; `multicast` is `.multicast::cluster::all`";
  let arguments = (ins I32:$offset, I32:$barrierOffset, UnitAttr:$multicast);
}

def Blackwell_QueryCancelOp : Blackwell_Op<"query_cancel"> {
  let summary = "Loads the 16 bytes at `offset` for `clusterlaunchcontrol.query_cancel`; see `blackwell.answer`";
  let arguments = (ins I32:$offset, OptionalAttr<I32Attr>:$axis);
  let results = (outs I32:$result);
}

def Blackwell_ScaledMmaOp : Blackwell_Op<"scaled_mma"> {
  let summary = "sm_120's `mma.sync.aligned.m16n8kK.row.col.block_scale` into f32, in place; K spans 32 bytes";
  let description = [{
    The arrays are as for `thread.mma`. With a `scaleVector` of 1 it is `.kind::mxf8f6f4` on the arrays' fp8 types.
    With 2 or 4 it is `.kind::mxf4nvf4` on bytes of two e2m1 each. Scales are ue4m3 with 4 and else ue8m0. All four
    selectors, of bytes and of threads, are 0.
  }];
  let arguments = (ins Blackwell_Array:$a, I32:$aIndex, Blackwell_Array:$b, I32:$bIndex, Blackwell_Array:$c,
                       I32:$cIndex, I32:$scaleA, I32:$scaleB, I32Attr:$scaleVector);
}

// What authors and schedules do with tensor memory, in tile IR.
//
// A buffer in tensor memory is a `tile.alloc` of scope `tmem`, with 64 rows or a multiple of 128; Blackwell.h says
// where its elements lie, unless it is folded as BlackwellForms.h says. Planning sets its `offset`, in columns, and perhaps `slots`. A `tile.view` of one is the same
// lanes and columns, from `blackwell.column` on if it has that attribute. The front end reads and writes such buffers
// only with `tile.copy` and `tile.fill`, which are complete when the next op starts, and with the ops below.
//
// `blackwell.gemm` and `blackwell.copy_scales` are started by one thread, the one elected in the first warp of their
// role or block. They run in the order in which that thread starts them, and end before its next `blackwell.commit`
// arrives. With `pair`, the author has one block start them, and they work on the same buffers in both.

def Blackwell_GemmOp : Blackwell_Op<"gemm", [AttrSizedOperandSegments]> {
  let summary = "Starts `c += a @ b`, on the last two axes of each region";
  let description = [{
    `a` is in shared or tensor memory, `b` is shared, and `c` is in tensor memory. `clear`, the transposes and the
    dtypes are as for `tile.gemm`. With `pair`, each block has its own rows of `a` and `c`, and `b` has half of `c`'s
    columns: the leader's are the first half. With `waits` the gemm is complete, for all the threads of its role or
    block, when the next op starts; planning replaces that by a commit and a wait.

    With scales, the product at `k` is multiplied by a scale for its row of A and one for its column of B. Scales are
    bytes, four to a uint32 and lowest first: ue4m3 with `e4m3Scales`, else ue8m0. With `g` elements to a scale
    (`granularityA` or `granularityB`) and `s = (kStart + k) / g`, the scale is byte `s % 4` of word `s / 4 % words`
    of that row or column, `r`. B has scales for all of `c`'s columns in both blocks of a pair.

    In tensor memory, scales are as `blackwell.copy_scales` leaves them. One word of all rows takes
    `w = 4 * ceil(rows / 128)` columns, so `words` is the region's columns over `w`, and word `i` of `r` is its element
    `[r % 32, i * w + r / 32]`.

    On sm_120, `c` is a fragment, the gemm has scales and `waits`, and the scales are shared, `rows` by `words`. Word
    `i` of `r` is their element `[r, i]`. With `chunked` it is at the row-major position
    `i * rows + r % 32 * (rows / 32) + r / 32` of the region instead.

    Once `pack-sub-bytes` has run, fp4 operands are bytes with two elements each, and the gemm has `nibbles`.
  }];
  let arguments = (ins Blackwell_Region:$a, Blackwell_Region:$b, Blackwell_Region:$c, I1:$clear,
                       Optional<Blackwell_Region>:$scalesA, Optional<Blackwell_Region>:$scalesB, Optional<I32>:$kStart,
                       UnitAttr:$transposeA, UnitAttr:$transposeB, UnitAttr:$pair, UnitAttr:$waits,
                       DefaultValuedAttr<I32Attr, "0">:$granularityA, DefaultValuedAttr<I32Attr, "0">:$granularityB,
                       UnitAttr:$e4m3Scales, UnitAttr:$chunked, UnitAttr:$nibbles);
  let assemblyFormat = [{
    $a `,` $b `into` $c `clear` $clear (`scales` $scalesA^ `,` $scalesB `from` $kStart)? attr-dict
  }];
  let extraClassDeclaration = [{
    /// Of this block's `c`.
    int64_t getM();
    int64_t getN();
    /// In elements of `a`, which are bytes with `nibbles`.
    int64_t getK();
  }];
}

def Blackwell_CommitOp : Blackwell_Op<"commit"> {
  let summary = "Arrives once at an mbarrier when the gemms and copies that the elected thread has started are complete";
  let description = [{ With `both`, it arrives at that mbarrier in both blocks of the pair. }];
  let arguments = (ins Blackwell_Buffer:$barriers, I32:$index, UnitAttr:$pair, UnitAttr:$both);
  let assemblyFormat = "$barriers `[` $index `]` attr-dict `:` qualified(type($barriers))";
}

def Blackwell_CopyScalesOp : Blackwell_Op<"copy_scales"> {
  let summary = "Starts copying shared uint32s, in chunks of 128, to four columns of tensor memory for each chunk";
  let description = [{
    `source` is one run of words, and `dest` is 128 rows of uint32. Element `[r, 4 * chunk + j]` of `dest` becomes word
    `128 * chunk + 4 * (r % 32) + j`.
  }];
  let arguments = (ins Blackwell_Region:$source, Blackwell_Region:$dest, UnitAttr:$pair);
  let assemblyFormat = "$source `into` $dest attr-dict";
}

def Blackwell_TransposeScalesOp : Blackwell_Op<"transpose_scales"> {
  let summary = "In each chunk of 128 of a run of shared uint32s, moves word `32 * j + i` to `4 * i + j`";
  let description = [{ The first warp of the role or block does it. }];
  let arguments = (ins Blackwell_Region:$target);
  let assemblyFormat = "$target attr-dict";
}

def Blackwell_CancelOp : Blackwell_Op<"cancel"> {
  let summary = "Each thread that gets here asks to cancel a cluster of the launch that has not started";
  let description = [{
    The answer is 16 bytes that are written to the shared `answer` and counted on the mbarrier, as a TMA load's are.
    With `multicast` that happens in every block of the cluster.
  }];
  let arguments = (ins Blackwell_Region:$answer, Blackwell_Buffer:$barriers, I32:$index, UnitAttr:$multicast);
  let assemblyFormat = "$answer `on` $barriers `[` $index `]` attr-dict `:` qualified(type($barriers))";
}

def Blackwell_AnswerOp : Blackwell_Op<"answer"> {
  let summary = "Reads the answer to a `blackwell.cancel`";
  let description = [{
    With no `axis`, it gives 1 if a cluster was cancelled and else 0. With one, it gives the index of that cluster's
    first block along it, or any number if there is no such cluster.
  }];
  let arguments = (ins Blackwell_Region:$answer, OptionalAttr<I32Attr>:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$answer attr-dict";
}

// Only passes make the ops from here on.

def Blackwell_MoveOp : Blackwell_Op<"move"> {
  let summary = "A `tile.copy` between tensor memory and a fragment of its dtype, whose layout suits the instructions";
  let arguments = (ins Blackwell_Region:$source, Blackwell_Region:$dest);
  let assemblyFormat = "$source `into` $dest attr-dict";
}

def Blackwell_ScaledStepOp : Blackwell_Op<"scaled_step"> {
  let summary = "One instruction's depth of a gemm on sm_120, from element `k` on; `a` and `b` are now fragments too";
  let arguments = (ins Blackwell_Region:$a, Blackwell_Region:$b, Blackwell_Region:$c, Blackwell_Region:$scalesA,
                       Blackwell_Region:$scalesB, I32:$k, DenseI64ArrayAttr:$warps, I32Attr:$granularityA,
                       I32Attr:$granularityB, UnitAttr:$e4m3Scales, UnitAttr:$chunked, UnitAttr:$nibbles);
  let assemblyFormat = "$a `,` $b `into` $c `scales` $scalesA `,` $scalesB `from` $k attr-dict";
}

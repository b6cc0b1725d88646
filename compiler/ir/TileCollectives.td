// Operations on whole tiles, which the block's threads carry out together. Each is complete when the next starts.

def Tile_CopyOp : Tile_Op<"copy"> {
  let summary = "Copies a region, converting each element to the destination's dtype";
  let description = [{
    The two regions have the same extents once those of 1 are left out. In any memory, an element out of bounds reads
    as zero and is not written. If either side is local, each thread does the whole copy.
  }];
  let arguments = (ins Tile_Region:$source, Tile_Region:$dest, UnitAttr:$disableTma);
  let assemblyFormat = "$source `into` $dest attr-dict";
  let hasVerifier = 1;
}

def Tile_FillOp : Tile_Op<"fill"> {
  let summary = "Sets each element of a region to a value of the buffer's type";
  let arguments = (ins Tile_Scalar:$value, Tile_Region:$dest);
  let assemblyFormat = "$value `into` $dest attr-dict `:` type($value)";
}

def Tile_GemmOp : Tile_Op<"gemm"> {
  let summary = "`c += a @ b`, on the last two axes of each region";
  let description = [{
    `a` and `b` are shared or fragments of one dtype, and `c` is a fragment. Where `clear` is true, `c` is zeroed first.
    float32 operands are cut to tf32: their low 13 bits are ignored.
    Planning sets the grid of `warps` and whether `wgmma` is used. An `async` gemm is complete only after a `tile.wait`.
  }];
  let arguments = (ins Tile_Region:$a, Tile_Region:$b, Tile_Region:$c, I1:$clear, UnitAttr:$transposeA,
                       UnitAttr:$transposeB, Tile_Policy:$policy, OptionalAttr<DenseI64ArrayAttr>:$warps,
                       UnitAttr:$wgmma, UnitAttr:$async);
  let builders = [OpBuilder<(ins "mlir::Value":$a, "mlir::Value":$b, "mlir::Value":$c, "mlir::Value":$clear,
                                 "bool":$transposeA, "bool":$transposeB, "Policy":$policy)>];
  let assemblyFormat = "$a `,` $b `into` $c `clear` $clear $policy attr-dict";
  let extraClassDeclaration = [{
    int64_t getM();
    int64_t getN();
    int64_t getK();
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce"> {
  let summary = "Combines `source` along one of its buffer's axes, in the destination's dtype";
  let description = [{
    Each side is a fragment or shared, or both are local. The other extents of `source` are those of `dest`, once
    extents of 1 are left out. Without `clear`, the old value of `dest` is folded in once, with no abs applied to it.
    Planning adds `scratch` where partial results cross warps.
  }];
  let arguments = (ins Tile_Combiner:$combiner, Tile_Region:$source, Tile_Region:$dest, I32Attr:$axis, UnitAttr:$clear,
                       Optional<Tile_Region>:$scratch);
  let assemblyFormat = "$combiner $source `into` $dest `axis` $axis (`scratch` $scratch^)? attr-dict";
  let hasVerifier = 1;
}

def Tile_ScanOp : Tile_Op<"scan"> {
  let summary = "An inclusive running sum or max, in place, along one axis of a shared or fragment buffer";
  let arguments = (ins Tile_Combiner:$combiner, Tile_Region:$target, I32Attr:$axis, UnitAttr:$reverse);
  let assemblyFormat = "$combiner $target `axis` $axis attr-dict";
}

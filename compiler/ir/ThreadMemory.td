// Private arrays, and moving data between them and memory. Every access is aligned to its whole size.

def Thread_ArrayOp : Thread_Op<"array"> {
  let summary = "An uninitialised private array";
  let arguments = (ins StrAttr:$name);
  let results = (outs Res<Thread_Array, "", [MemAlloc]>:$result);
  let assemblyFormat = "$name attr-dict `:` qualified(type($result))";
}

def Thread_GetOp : Thread_Op<"get"> {
  let arguments = (ins Arg<Thread_Array, "", [MemRead]>:$array, I32:$index);
  let results = (outs Tile_Scalar:$result);
}

def Thread_SetOp : Thread_Op<"set"> {
  let arguments = (ins Tile_Scalar:$value, Arg<Thread_Array, "", [MemWrite]>:$array, I32:$index);
}

class Thread_MemoryOp<string mnemonic, list<Trait> traits = []> : Thread_Op<mnemonic, traits> {
  string address = "($pointer^):(`shared`)? ` ` `[` $offset `]`";
}

def Thread_LoadOp : Thread_MemoryOp<"load", [MemoryEffects<[MemRead]>]> {
  let arguments = (ins Optional<Tile_Pointer>:$pointer, Tile_Index:$offset);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = address # " attr-dict `:` type($offset) `->` type($result)";
}

def Thread_StoreOp : Thread_MemoryOp<"store"> {
  let arguments = (ins Tile_Scalar:$value, Optional<Tile_Pointer>:$pointer, Tile_Index:$offset);
  let assemblyFormat = "$value `into` " # address # " attr-dict `:` type($value) `,` type($offset)";
}

class Thread_VectorOp<string mnemonic, string direction> : Thread_MemoryOp<mnemonic> {
  let arguments = (ins Thread_Array:$array, I32:$index, Optional<Tile_Pointer>:$pointer, Tile_Index:$offset,
                       I32Attr:$count);
  let assemblyFormat = "$array `[` $index `]` `x` $count `" # direction # "` " # address #
                       " attr-dict `:` qualified(type($array)) `,` type($offset)";
}

// One access of 2, 4, 8 or 16 bytes, to or from `count` consecutive elements of an array.
def Thread_LoadVectorOp : Thread_VectorOp<"load_vector", "from">;
def Thread_StoreVectorOp : Thread_VectorOp<"store_vector", "into">;

def Thread_AtomicOp : Thread_MemoryOp<"atomic"> {
  let summary = "A relaxed sum, max or min; gives the old value";
  let arguments = (ins Tile_Combiner:$combiner, Tile_Scalar:$value, Optional<Tile_Pointer>:$pointer, Tile_Index:$offset,
                       UnitAttr:$isUnsigned);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = "$combiner $value `into` " # address #
                       " attr-dict `:` type($value) `,` type($offset) `->` type($result)";
}

def Thread_CpAsyncOp : Thread_Op<"cp_async"> {
  let summary = "`cp.async` of 4, 8 or 16 bytes. Where `valid` is false it reads nothing and writes zeros";
  let arguments = (ins I32:$sharedOffset, Tile_Pointer:$pointer, Tile_Index:$offset, I1:$valid, I32Attr:$bytes);
}

def Thread_TmaLoadOp : Thread_Op<"tma_load"> {
  let summary = "`cp.async.bulk.tensor` of one box into shared memory; coordinates run from the innermost axis out";
  let arguments = (ins Thread_TensorMap:$map, I32:$sharedOffset, I32:$barrierOffset, Variadic<I32>:$coordinates);
}

def Thread_TmaStoreOp : Thread_Op<"tma_store"> {
  let summary = "`cp.async.bulk.tensor` of one box out of shared memory, in the `stores` queue";
  let arguments = (ins Thread_TensorMap:$map, I32:$sharedOffset, Variadic<I32>:$coordinates);
}

def Thread_PrefetchMapOp : Thread_Op<"prefetch_map"> {
  let summary = "`prefetch.tensormap`";
  let arguments = (ins Thread_TensorMap:$map);
}

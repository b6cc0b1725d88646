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

def Thread_ConvertPairOp : Thread_Op<"convert_pair"> {
  let summary = "Converts two neighbours to the float type of `dest` with one instruction. Both indices are even";
  let arguments = (ins Arg<Thread_Array, "", [MemRead]>:$source, I32:$sourceIndex,
                       Arg<Thread_Array, "", [MemWrite]>:$dest, I32:$destIndex);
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
// Relaxed atomic sums into global memory, each element by itself.
def Thread_AddVectorOp : Thread_VectorOp<"add_vector", "into">;

def Thread_AtomicOp : Thread_MemoryOp<"atomic"> {
  let summary = "Gives the old value. With `keep` it is a load, and with `replace` an exchange or a store";
  let arguments = (ins Tile_Combiner:$combiner, Tile_Scalar:$value, Optional<Tile_Pointer>:$pointer, Tile_Index:$offset,
                       UnitAttr:$isUnsigned, DefaultValuedAttr<Tile_Order, "::tw::tile::Order::Relaxed">:$order);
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
  let description = [{ With a `multicast` mask, it writes and signals at the same offsets in each of those blocks. }];
  let arguments = (ins Thread_TensorMap:$map, I32:$sharedOffset, I32:$barrierOffset, Variadic<I32>:$coordinates,
                       DefaultValuedAttr<I32Attr, "0">:$multicast);
}

def Thread_TmaStoreOp : Thread_Op<"tma_store"> {
  let summary = "`cp.async.bulk.tensor` of one box out of shared memory, in the `stores` queue";
  let description = [{ With `sum`, `max` or `min` it is `cp.reduce.async.bulk.tensor`, in the map's dtype. }];
  let arguments = (ins Thread_TensorMap:$map, I32:$sharedOffset, Variadic<I32>:$coordinates,
                       DefaultValuedAttr<Tile_Combiner, "::tw::tile::Combiner::Replace">:$combiner);
}

def Thread_BulkLoadOp : Thread_Op<"bulk_load"> {
  let summary = "`cp.async.bulk` of a run of bytes into shared memory. Both ends and the length are multiples of 16";
  let arguments = (ins I32:$sharedOffset, Tile_Pointer:$pointer, Tile_Index:$offset, I32:$barrierOffset, I32Attr:$bytes,
                       DefaultValuedAttr<I32Attr, "0">:$multicast);
}

def Thread_BulkStoreOp : Thread_Op<"bulk_store"> {
  let summary = "`cp.async.bulk` of such a run out of shared memory, in the `stores` queue";
  let arguments = (ins I32:$sharedOffset, Tile_Pointer:$pointer, Tile_Index:$offset, I32Attr:$bytes);
}

def Thread_StorePeerOp : Thread_Op<"store_peer"> {
  let summary = "A store into the shared memory of the cluster's block `rank`";
  let arguments = (ins Tile_Scalar:$value, I32:$offset, I32:$rank);
}

def Thread_AddressOp : Thread_Op<"address", [NoMemoryEffect]> {
  let summary = "A generic pointer to a byte of a tensor, of an array, or with no base, of shared memory";
  let arguments = (ins Tile_Index:$offset, Optional<AnyTypeOf<[Tile_Pointer, Thread_Array]>>:$base);
  let results = (outs Tile_Pointer:$result);
}

def Thread_CallOp : Thread_Op<"call"> {
  let summary = "Foreign CUDA: a C++ expression in which `$0`, `$1` and so on stand for the arguments, and `$$` for `$`";
  let description = [{
    `dtypes` names the dtype of each argument, or of what it points to (empty for `void`). Foreign code sees them as
    TileLang's C++ types, such as `half_t`. An entry after those is the result's.
  }];
  let arguments = (ins StrAttr:$pattern, Variadic<AnyTypeOf<[Tile_Scalar, Tile_Pointer]>>:$arguments,
                       StrArrayAttr:$dtypes);
  let results = (outs Optional<Tile_Scalar>:$result);
}

def Thread_PrefetchMapOp : Thread_Op<"prefetch_map"> {
  let summary = "`prefetch.tensormap`";
  let arguments = (ins Thread_TensorMap:$map);
}

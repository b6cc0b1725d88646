// Warp roles, multi-slot buffers and work whose issue is separate from its wait. Schedules expand into these.

def Tile_RoleOp : Tile_Op<"role", Tile_Body # [RecursiveMemoryEffects]> {
  let summary = "Code that only threads `first` to `first + count` run";
  let description = [{
    Roles are whole warps. In a `single` role one elected thread runs the body. `registers` is what each thread of the
    role holds after `setmaxnreg`.
  }];
  let arguments = (ins StrAttr:$name, I32Attr:$first, I32Attr:$count, UnitAttr:$single,
                       OptionalAttr<I32Attr>:$registers);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$name attr-dict-with-keyword $bodyRegion";
}

def Tile_SlotOp : Tile_Op<"slot", [Pure, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "One of a multi-slot buffer's copies";
  let arguments = (ins Tile_Buffer:$buffer, I32:$index);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` qualified(type($buffer))";
}

def Tile_TmaLoadOp : Tile_Op<"tma_load"> {
  let summary = "Starts a global-to-shared copy that counts its bytes on an mbarrier; done by a single role";
  let arguments = (ins Tile_Region:$source, Tile_Region:$dest, Tile_Buffer:$barriers, I32:$index);
  let assemblyFormat = "$source `into` $dest `on` $barriers `[` $index `]` attr-dict `:` qualified(type($barriers))";
}

def Tile_TmaStoreOp : Tile_Op<"tma_store"> {
  let summary = "One thread starts and commits a shared-to-global copy";
  let arguments = (ins Tile_Region:$source, Tile_Region:$dest);
  let assemblyFormat = "$source `into` $dest attr-dict";
}

def Tile_ArriveOp : Tile_Op<"arrive"> {
  let summary = "Arrives at an mbarrier: once for each warp, or with `expectBytes`, once for the executing thread";
  let arguments = (ins Tile_Buffer:$barriers, I32:$index, OptionalAttr<I64Attr>:$expectBytes);
  let assemblyFormat = "$barriers `[` $index `]` attr-dict `:` qualified(type($barriers))";
}

def Tile_AwaitOp : Tile_Op<"await"> {
  let summary = "Waits until the mbarrier's phase with this parity is complete";
  let arguments = (ins Tile_Buffer:$barriers, I32:$index, I32:$parity);
  let assemblyFormat = "$barriers `[` $index `]` `parity` $parity attr-dict `:` qualified(type($barriers))";
}

def Tile_CommitOp : Tile_Op<"commit"> {
  let summary = "Closes a group of asynchronous copies";
  let assemblyFormat = "attr-dict";
}

def Tile_WaitOp : Tile_Op<"wait"> {
  let summary = "Waits until at most `pending` groups of a queue are unfinished; `filled` is what they write";
  let arguments = (ins Tile_Queue:$queue, I32Attr:$pending, Variadic<Tile_Region>:$filled);
  let assemblyFormat = "$queue $pending (`for` $filled^)? attr-dict";
}

def Tile_FenceOp : Tile_Op<"fence"> {
  let summary = "Orders this thread's writes to shared memory before later TMA and wgmma accesses";
  let assemblyFormat = "attr-dict";
}

// Barriers, fences, waits and exchanges within a warp.

def Thread_BarrierOp : Thread_BareOp<"barrier"> {
  let summary = "`bar.sync id, count`; `count` is a multiple of 32";
  let arguments = (ins I32Attr:$id, I32Attr:$count);
}

def Thread_SyncWarpOp : Thread_BareOp<"sync_warp">;

def Thread_ElectOp : Thread_BareOp<"elect"> {
  let summary = "`elect.sync` over a whole warp: true in one lane, the same one each time";
  let results = (outs I1:$result);
}

def Thread_ShuffleOp : Thread_Op<"shuffle", [AllTypesMatch<["value", "result"]>]> {
  let summary = "`shfl.sync` over a whole warp. A lane whose source is out of range keeps its own value";
  let arguments = (ins Tile_ShuffleKind:$kind, Tile_Scalar:$value, I32:$lane);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = "$kind $value `,` $lane attr-dict `:` type($value)";
}

def Thread_CommitOp : Thread_Op<"commit"> {
  let summary = "`cp.async.commit_group`, `cp.async.bulk.commit_group` or `wgmma.commit_group`";
  let arguments = (ins Tile_Queue:$queue);
  let assemblyFormat = "$queue attr-dict";
}

def Thread_WaitOp : Thread_Op<"wait"> {
  let summary = "The queue's `wait_group`. Unless `landed`, stores take the `.read` form, which frees only the source";
  let arguments = (ins Tile_Queue:$queue, I32Attr:$pending, UnitAttr:$landed);
  let assemblyFormat = "$queue $pending attr-dict";
}

def Thread_FenceProxyOp : Thread_BareOp<"fence_proxy"> { let summary = "`fence.proxy.async.shared::cta`"; }

def Thread_MbarrierInitOp : Thread_Op<"mbarrier_init"> {
  let arguments = (ins I32:$offset, I32Attr:$arrivals);
}

def Thread_MbarrierArriveOp : Thread_Op<"mbarrier_arrive"> {
  let summary = "`mbarrier.arrive`, or with `expectBytes`, `mbarrier.arrive.expect_tx`";
  let arguments = (ins I32:$offset, OptionalAttr<I64Attr>:$expectBytes);
}

def Thread_MbarrierWaitOp : Thread_Op<"mbarrier_wait"> {
  let summary = "A loop on `mbarrier.try_wait.parity`";
  let arguments = (ins I32:$offset, I32:$parity);
}

def Thread_SetMaxRegistersOp : Thread_BareOp<"set_max_registers"> {
  let summary = "`setmaxnreg`, by a whole warp group";
  let arguments = (ins I32Attr:$count, UnitAttr:$increase);
}

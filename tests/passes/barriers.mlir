// RUN: --through=lift-barriers

!line = !tile.buffer<128xint32, shared>

tile.func "main" attributes {config = {}, returns = array<i32>, parameters = []} {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %64 = arith.constant 64 : i32
  %128 = arith.constant 128 : i32

  // A thread that reads back only what it wrote needs no barrier.
  // CHECK-LABEL: tile.alloc "own"
  // CHECK-NOT:   tile.sync
  tile.launch grid(%1, %1, %1) threads 128 {
    %s = tile.alloc "own" : !line
    tile.parallel(%128) {
    ^bb0(%i: i32):
      tile.store %i, %s[%i] : i32, !line[i32]
    }
    tile.parallel(%128) {
    ^bb0(%i: i32):
      %old = tile.load %s[%i] : !line[i32] -> i32
      %new = arith.addi %old, %1 : i32
      tile.store %new, %s[%i] : i32, !line[i32]
    }
  }

  // A neighbour's element needs one after the write, and one before the next trip's write.
  // CHECK-LABEL: tile.alloc "neighbour"
  // CHECK:       scf.for
  // CHECK:         tile.sync
  // CHECK-NEXT:    tile.store
  // CHECK:         tile.sync
  // CHECK-NEXT:    tile.load
  tile.launch grid(%1, %1, %1) threads 128 {
    %s = tile.alloc "neighbour" : !line
    %kept = tile.alloc "kept" : !tile.buffer<int32, local>
    %t = tile.thread_id
    scf.for %k = %0 to %64 step %1 : i32 {
      tile.store %k, %s[%t] : i32, !line[i32]
      %other = arith.xori %t, %1 : i32
      %value = tile.load %s[%other] : !line[i32] -> i32
      tile.store %value, %kept[] : i32, !tile.buffer<int32, local>
    }
  }

  // Half of the threads read and then write, so the branch is cut in two around the barrier.
  // CHECK-LABEL: tile.alloc "halves"
  // CHECK:       %[[READ:.*]] = scf.if %[[LOW:.*]] -> (i32)
  // CHECK:         tile.load
  // CHECK:       else
  // CHECK:       tile.sync
  // CHECK-NEXT:  scf.if %[[LOW]]
  // CHECK-NEXT:    tile.store %[[READ]]
  tile.launch grid(%1, %1, %1) threads 128 {
    %s = tile.alloc "halves" : !line
    %t = tile.thread_id
    %low = arith.cmpi slt, %t, %64 : i32
    scf.if %low {
      %next = arith.addi %t, %1 : i32
      %value = tile.load %s[%next] : !line[i32] -> i32
      tile.store %value, %s[%t] : i32, !line[i32]
    }
  }

  // Two buffers that share their bytes are ordered like one.
  // CHECK-LABEL: tile.alloc "first" {offset = 0
  // CHECK-NEXT:  tile.alloc "second" {offset = 0
  // CHECK:       tile.store
  // CHECK-NEXT:  tile.sync
  // CHECK-NEXT:  tile.store
  tile.launch grid(%1, %1, %1) threads 128 {
    %a = tile.alloc "first" : !line
    %b = tile.alloc "second" : !line
    %t = tile.thread_id
    tile.store %t, %a[%t] : i32, !line[i32]
    tile.store %t, %b[%t] : i32, !line[i32]
  }
}

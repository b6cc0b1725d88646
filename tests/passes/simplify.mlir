// RUN: --simplify

!kept = !tile.buffer<int32, local>

tile.func "main" attributes {config = {}, returns = array<i32>, parameters = []} {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %64 = arith.constant 64 : i32
  %128 = arith.constant 128 : i32
  tile.launch grid(%64, %1, %1) threads 128 {
    %kept = tile.alloc "kept" : !kept
    %t = tile.thread_id

    // A test that the range decides disappears, and what cannot be negative is divided as unsigned.
    // CHECK-NOT: scf.if
    // CHECK:     arith.divui
    %inside = arith.cmpi slt, %t, %128 : i32
    scf.if %inside {
      %half = arith.floordivsi %t, %64 : i32
      tile.store %half, %kept[] : i32, !kept
    }

    // What may be negative keeps Python's rounding.
    // CHECK: arith.subi {{.*}} overflow<nsw>
    // CHECK: tile.floormod
    %before = arith.subi %t, %1 : i32
    %wrapped = tile.floormod %before, %64 : i32
    tile.store %wrapped, %kept[] : i32, !kept

    // A product that may wrap is not assumed positive.
    // CHECK:     arith.muli
    // CHECK-NOT: nsw
    // CHECK:     arith.floordivsi
    %large = arith.constant 1103515245 : i32
    %hash = arith.muli %t, %large : i32
    %bucket = arith.floordivsi %hash, %64 : i32
    tile.store %bucket, %kept[] : i32, !kept
  }
}

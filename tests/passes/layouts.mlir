// RUN: --through=convert-layouts

!tile = !tile.buffer<64x128xfloat32, fragment>
!rows = !tile.buffer<64xfloat32, fragment>
!line = !tile.buffer<128xfloat32, fragment>

// The only conflict is in the last launch.
// CHECK:     warning[layout-conflict] `line[1]` is in thread 1 but is needed in thread 0
// CHECK-NOT: warning
tile.func "main" attributes {config = {}, returns = array<i32>, parameters = []} {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %64 = arith.constant 64 : i32
  %128 = arith.constant 128 : i32
  %one = arith.constant 1.0 : f32

  // A row's result is held by all the threads that held part of the row, and no scratch is needed within a warp.
  // CHECK-LABEL: tile.alloc "sums.reduced"
  // CHECK:       tile.alloc "tile" {layout = #tile.layout<"64:[t4/32 r16/4] 128:[t32/1 r4/1] over 128">}
  // CHECK-NEXT:  tile.alloc "sums" {layout = #tile.layout<"64:[t4/32 r16/1] over 128">}
  // CHECK-NOT:   scratch
  tile.launch grid(%1, %1, %1) threads 128 {
    %t = tile.alloc "tile" : !tile
    %r = tile.alloc "sums" : !rows
    %allT = tile.region %t[%0, %0] [64, 128] : !tile[i32, i32]
    %allR = tile.region %r[%0] [64] : !rows[i32]
    tile.fill %one into %allT : f32
    tile.reduce sum %allT into %allR axis 1 {clear}
  }

  // A fragment that scalar code reads is whole in every thread, and so is what it is computed from.
  // CHECK-LABEL: tile.alloc "source" {layout = #tile.layout<"64:[r64/1] over 128">}
  // CHECK-NEXT:  tile.alloc "scalar" {layout = #tile.layout<"64:[r64/1] over 128">}
  tile.launch grid(%1, %1, %1) threads 128 {
    %a = tile.alloc "source" : !rows
    %b = tile.alloc "scalar" : !rows
    %kept = tile.alloc "kept" : !tile.buffer<float32, local>
    %allA = tile.region %a[%0] [64] : !rows[i32]
    %allB = tile.region %b[%0] [64] : !rows[i32]
    tile.fill %one into %allA : f32
    tile.copy %allA into %allB
    %value = tile.load %b[%1] : !rows[i32] -> f32
    tile.store %value, %kept[] : f32, !tile.buffer<float32, local>
  }

  // A neighbour's element comes through shared memory.
  // CHECK-LABEL: tile.alloc "line.moved" {{.*}}shared>
  tile.launch grid(%1, %1, %1) threads 128 {
    %a = tile.alloc "line" : !line
    %b = tile.alloc "difference" : !line
    %allA = tile.region %a[%0] [128] : !line[i32]
    tile.fill %one into %allA : f32
    tile.parallel(%128) {
    ^bb0(%i: i32):
      %j = arith.xori %i, %1 : i32
      %here = tile.load %a[%i] : !line[i32] -> f32
      %there = tile.load %a[%j] : !line[i32] -> f32
      %difference = arith.subf %there, %here : f32
      tile.store %difference, %b[%i] : f32, !line[i32]
    }
  }
}

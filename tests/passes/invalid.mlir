// RUN:
// CHECK: 'tile.copy' op needs regions of the same extents

!line = !tile.buffer<128xint32, shared>

tile.func "main" attributes {config = {}, returns = array<i32>, parameters = []} {
  %0 = arith.constant 0 : i32
  tile.launch grid(%0, %0, %0) threads 128 {
    %s = tile.alloc "s" : !line
    %short = tile.region %s[%0] [32] : !line[i32]
    %long = tile.region %s[%0] [64] : !line[i32]
    tile.copy %short into %long
  }
}

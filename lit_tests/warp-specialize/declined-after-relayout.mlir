// An earlier scope has given the kernel other warps, and its last marked loop is now declined.
// RUN: layoutc-opt %s --warp-specialize --verify-diagnostics | FileCheck %s --implicit-check-not=lc.

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [8], order = [0]}>
!row = tensor<256xf32, #blocked>
!pointers = tensor<256x!tt.ptr<f32>, #blocked>
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @reads_back
  // CHECK: tt.store
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: tt.load
  tt.func public @reads_back(%row: !pointers, %start: !row, %n: i32) -> !row attributes {lc.relaid} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%x = %start) -> (!row) : i32 {
      tt.store %row, %x : !pointers
      // expected-remark @below {{no load can run ahead}}
      %y = tt.load %row : !pointers
      scf.yield %y : !row
    } {tt.warp_specialize}
    tt.return %last : !row
  }
}

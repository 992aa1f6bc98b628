// RUN: layoutc-opt %s --merge-programs="when=marked multiprocessors=132" | FileCheck %s
// RUN: layoutc-opt %s --merge-programs | FileCheck %s --check-prefix=UNCHOSEN

// UNCHOSEN-NOT: 128x64

// A grid of 132 programs or fewer is not paired.
// CHECK-LABEL: @two_tiles_of_rows
// CHECK: arith.cmpi slt, %c132_i64
// CHECK: scf.if
// CHECK: %[[LIVE:.*]] = arith.select %{{.*}}, %c128_i32{{.*}}, %c64{{.*}} : i32
// CHECK: tt.splat %[[LIVE]]
// CHECK: %[[MASK:.*]] = tt.broadcast %live{{.*}} -> tensor<128x64xi1
// CHECK: %rows = tt.make_range {{.*}}end = 128
// CHECK: %columns = tt.make_range {{.*}}end = 64
// CHECK: scf.for
// CHECK: %a_tile = tt.load %{{.*}}, %[[MASK]], %{{.*}} : tensor<128x64x!tt.ptr<f16>
// CHECK: %b_tile = tt.descriptor_load {{.*}} -> !tile
// CHECK: ttng.warp_group_dot {{.*}} -> tensor<128x64xf32
// CHECK: lc.plan = {options = {deal = "strided"}}
// CHECK: tt.store %{{.*}}, %{{.*}}, %[[MASK]] : tensor<128x64x!tt.ptr<f16>

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!rows = tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked}>>
!columns = tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked}>>
!offsets = tensor<64x64xi32, #blocked>
!pointers = tensor<64x64x!tt.ptr<f16>, #blocked>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @two_tiles_of_rows(%a: !tt.ptr<f16>, %b: !tt.tensordesc<64x64xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %stride = arith.constant dense<64> : !offsets
    %x = tt.get_program_id x : i32
    %start = arith.muli %x, %c64 : i32
    %starts = tt.splat %start : i32 -> !rows
    %rows = tt.make_range {start = 0 : i32, end = 64 : i32} : !rows
    %columns = tt.make_range {start = 0 : i32, end = 64 : i32} : !columns
    %0 = arith.addi %starts, %rows : !rows
    %1 = tt.expand_dims %0 {axis = 1 : i32} : !rows -> tensor<64x1xi32, #blocked>
    %2 = tt.broadcast %1 : tensor<64x1xi32, #blocked> -> !offsets
    %3 = tt.expand_dims %columns {axis = 0 : i32} : !columns -> tensor<1x64xi32, #blocked>
    %4 = tt.broadcast %3 : tensor<1x64xi32, #blocked> -> !offsets
    %5 = arith.muli %2, %stride : !offsets
    %6 = arith.addi %5, %4 : !offsets
    %7 = tt.splat %a : !tt.ptr<f16> -> !pointers
    %at = tt.addptr %7, %6 : !pointers, !offsets
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.load %at : !pointers
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x64xf16, #shared> -> !tile
      %a_buffer = ttg.local_alloc %a_tile : (!tile) -> !buffer
      %b_buffer = ttg.local_alloc %b_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %8 = arith.truncf %result : !sum to tensor<64x64xf16, #mma>
    %9 = ttg.convert_layout %8 : tensor<64x64xf16, #mma> -> !tile
    tt.store %at, %9 : !pointers
    tt.return
  }
}

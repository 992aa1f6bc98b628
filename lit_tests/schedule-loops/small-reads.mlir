// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions \
// RUN:   --schedule-loops --expand-schedules | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
#rows = #ttg.slice<{dim = 1, parent = #mma}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!pointers = tensor<64x!tt.ptr<f32>, #rows>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @scales_ride_in_the_slot_and_are_read_while_the_dot_runs
  // CHECK: lc.channel {{.*}}memdesc<64x64xf16{{.*}}memdesc<64xf32
  // CHECK-NOT: lc.channel
  // CHECK: %[[SLOT:.+]]:2 = lc.wait
  // CHECK: ttng.warp_group_dot %[[SLOT]]#0{{.*}}isAsync = true
  // CHECK-NEXT: ttg.local_load %[[SLOT]]#1
  // CHECK-NEXT: ttng.warp_group_dot_wait
  // CHECK: partition0
  // CHECK: ttg.async_copy_global_to_local
  // CHECK: ttng.async_tma_copy_global_to_local
  tt.func public @scales_ride_in_the_slot_and_are_read_while_the_dot_runs(%a: !desc, %in: !tt.ptr<f32>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #rows>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %first = tt.addptr %in, %k : !tt.ptr<f32>, i32
      %firsts = tt.splat %first : !tt.ptr<f32> -> !pointers
      %at = tt.addptr %firsts, %range : !pointers, tensor<64xi32, #rows>
      %product = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %scales = tt.load %at : !pointers
      %column = tt.expand_dims %scales {axis = 1 : i32} : tensor<64xf32, #rows> -> tensor<64x1xf32, #mma>
      %spread = tt.broadcast %column : tensor<64x1xf32, #mma> -> !sum
      %scaled = arith.mulf %product, %spread : !sum
      %next = arith.addf %sum, %scaled : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

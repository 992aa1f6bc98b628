// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --hoist-divisions | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_reciprocal_comes_before_the_loop
  // CHECK: partition0
  // CHECK: %[[RECIPROCAL:.*]] = arith.divui
  // CHECK: scf.for
  // CHECK-NOT: arith.remsi
  // CHECK: tt.mulhiui %{{.*}}, %[[RECIPROCAL]]
  // CHECK: %[[ROW:.*]] = arith.subi {{.*}}tt.divisibility
  // CHECK: ttng.async_tma_copy_global_to_local %{{.*}}[%[[ROW]],
  tt.func public @the_reciprocal_comes_before_the_loop(%a: !desc, %n: i32, %size: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %rows = arith.muli %size, %c64 : i32
      %row = arith.remsi %k, %rows {tt.divisibility = dense<64> : tensor<1xi32>} : i32
      %tile = tt.descriptor_load %a[%row, %c0] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_divisor_that_changes_or_may_trap_stays
  // CHECK: partition0
  // CHECK-NOT: arith.div
  // CHECK: scf.for
  // CHECK-DAG: arith.divsi
  // CHECK-DAG: arith.remsi
  tt.func public @a_divisor_that_changes_or_may_trap_stays(%a: !desc, %n: i32, %x: i64, %y: i64) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c64 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %row = arith.divsi %n, %k : i32
      %wide = arith.divui %x, %y : i64
      %size = arith.trunci %wide : i64 to i32
      %column = arith.remsi %k, %size : i32
      %tile = tt.descriptor_load %a[%row, %column] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

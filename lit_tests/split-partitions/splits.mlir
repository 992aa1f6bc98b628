// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --verify-diagnostics | FileCheck %s --implicit-check-not=lc.scope \
// RUN:   --implicit-check-not=ttg.partition

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!addresses = tensor<64x64x!tt.ptr<f16>, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @each_partition_gets_its_own_loop
  // CHECK: %[[RESULT:.+]] = ttg.warp_specialize(%n, %a)
  // CHECK-NEXT: default {
  // CHECK-NEXT: %[[SUM:.+]] = scf.for {{.*}} iter_args
  // CHECK-NEXT: lc.wait @a
  // CHECK-NEXT: ttng.warp_group_dot
  // CHECK-NEXT: lc.release @a
  // CHECK: ttg.warp_yield %[[SUM]]
  // CHECK: partition0(%[[N:.+]]: i32, %[[A:.+]]: !desc) num_warps(1)
  // CHECK: scf.for %k = %{{.+}} to %[[N]] step %{{[^ ]+}} : i32
  // CHECK-NEXT: lc.acquire @a
  // CHECK: ttng.async_tma_copy_global_to_local %[[A]][
  // CHECK-NEXT: lc.publish @a
  // CHECK-NOT: ttng.warp_group_dot
  // CHECK: tt.return %[[RESULT]]
  tt.func public @each_partition_gets_its_own_loop(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_branch_is_copied_with_its_ops
  // CHECK: default {
  // CHECK: scf.if %flag
  // CHECK-NEXT: lc.wait
  // CHECK: partition0
  // CHECK: scf.if %flag_
  // CHECK-NEXT: lc.acquire
  tt.func public @a_branch_is_copied_with_its_ops(%a: !desc, %c: !desc, %n: i32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      scf.if %flag {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
      }
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_worker_computes_a_tensor_again
  // CHECK: ttg.warp_specialize
  // CHECK: partition0({{.*}}) num_warps(4)
  // CHECK: %[[FROM:.+]] = tt.splat
  // CHECK: tt.load %[[FROM]]
  tt.func public @a_worker_computes_a_tensor_again(%n: i32, %base: !tt.ptr<f16>) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %from = tt.splat %base : !tt.ptr<f16> -> !addresses
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.load %from : !addresses
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

// RUN: layoutc-opt %s --warp-specialize | FileCheck %s --implicit-check-not=ttg.local_load --implicit-check-not=ttg.partition --implicit-check-not=lc.
// Every stage reads what the one before it printed.
// RUN: layoutc-opt %s --open-scopes | layoutc-opt --partition | layoutc-opt --place-buffers \
// RUN:   | layoutc-opt --make-channels | layoutc-opt --split-partitions | layoutc-opt --fit-rings \
// RUN:   | layoutc-opt --overlap-dots | layoutc-opt --lower-channels | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @slots_are_released_one_trip_late
  // CHECK: ttg.local_alloc : () -> !ttg.memdesc<3x64x64xf16
  // CHECK: ttg.warp_specialize
  // CHECK: scf.for {{.*}} %[[HOLDING:holding]] = %false
  // CHECK: ttng.wait_barrier
  // CHECK: ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK-NEXT: ttng.warp_group_dot_wait {{.*}}pendings = 1
  // CHECK: ttng.arrive_barrier {{.*}}, 1, %[[HOLDING]]
  // CHECK: } {tt.num_stages = 0 : i32}
  // CHECK-NEXT: ttng.warp_group_dot_wait {{.*}}pendings = 0
  // CHECK: partition0({{.*}}) num_warps(1)
  // CHECK: ttng.wait_barrier
  // CHECK: ttng.barrier_expect {{.*}}, 8192
  // CHECK-NEXT: ttng.async_tma_copy_global_to_local
  // CHECK-COUNT-6: ttng.inval_barrier
  tt.func public @slots_are_released_one_trip_late(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @one_slot_needs_a_finished_dot
  // CHECK-NOT: isAsync
  // CHECK: ttng.warp_group_dot
  // CHECK-NOT: isAsync
  // CHECK: ttng.arrive_barrier %{{[a-z_0-9]+}}, 1 :
  tt.func public @one_slot_needs_a_finished_dot(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 1 : i32}
    tt.return %result : !sum
  }
}

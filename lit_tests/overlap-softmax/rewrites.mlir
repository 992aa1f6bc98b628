// RUN: layoutc-opt %s --warp-specialize | FileCheck %s
// RUN: layoutc-opt %s --warp-specialize="num-stages=1" --remarks 2>&1 | FileCheck %s --check-prefix=SHALLOW

// SHALLOW: remark: the register work does not overlap the dots: the loader cannot be a trip ahead
// SHALLOW-NOT: isAsync = true

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!a = !ttg.memdesc<64x128xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x128xf32, #mma>
!p = tensor<64x128xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @softmax_runs_beside_the_last_trips_dot
  // CHECK: scf.if
  // CHECK: ttng.warp_group_dot
  // CHECK: math.exp2
  // CHECK: scf.for
  // CHECK: %[[SCORES:.+]] = ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK: %[[SUM:.+]] = ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK-NEXT: %[[READY:.+]] = ttng.warp_group_dot_wait %[[SCORES]] {pendings = 1
  // CHECK: math.exp2 %[[READY]]
  // CHECK: ttng.warp_group_dot_wait %[[SUM]] {pendings = 0
  // CHECK: ttg.convert_layout
  // CHECK: } {tt.num_stages = 0 : i32}
  // CHECK: ttng.warp_group_dot %
  tt.func public @softmax_runs_beside_the_last_trips_dot(%q: !tt.tensordesc<64x128xf16, #shared>, %k: !tt.tensordesc<128x128xf16, #shared>, %v: !tt.tensordesc<128x128xf16, #shared>, %c: !tt.tensordesc<64x128xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !sum
    %q_tile = tt.descriptor_load %q[%c0, %c0] : !tt.tensordesc<64x128xf16, #shared> -> tensor<64x128xf16, #blocked>
    %q_buffer = ttg.local_alloc %q_tile : (tensor<64x128xf16, #blocked>) -> !a
    %result = scf.for %i = %c0 to %n step %c128 iter_args(%sum = %zero) -> (!sum) : i32 {
      %k_tile = tt.descriptor_load %k[%c0, %i] : !tt.tensordesc<128x128xf16, #shared> -> tensor<128x128xf16, #blocked>
      %k_buffer = ttg.local_alloc %k_tile : (tensor<128x128xf16, #blocked>) -> !b
      %scores = ttng.warp_group_dot %q_buffer, %k_buffer, %zero : !a * !b -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to tensor<64x128xf16, #mma>
      %p = ttg.convert_layout %narrow : tensor<64x128xf16, #mma> -> !p
      %v_tile = tt.descriptor_load %v[%i, %c0] : !tt.tensordesc<128x128xf16, #shared> -> tensor<128x128xf16, #blocked>
      %v_buffer = ttg.local_alloc %v_tile : (tensor<128x128xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x128xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x128xf16, #shared>, tensor<64x128xf16, #mma>
    tt.return
  }
}

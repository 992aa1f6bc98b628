// RUN: layoutc-opt %s --open-scopes --size-consumers="consumers=2" --partition --place-buffers \
// RUN:   --make-channels --split-partitions --divide-rows --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @each_consumer_takes_half_the_rows
  // CHECK-SAME: %c: !tt.tensordesc<64x128xf16
  // CHECK: ttg.warp_specialize{{.*}} roles = ["compute", "compute", "load"]
  // CHECK: %[[FULL:.+]] = lc.wait @a
  // CHECK-NEXT: %[[UPPER:.+]] = ttg.memdesc_subslice %[[FULL]][0, 0]
  // CHECK-NEXT: ttng.warp_group_dot %[[UPPER]], %[[FULL]], {{.*}} -> tensor<64x128xf32
  // CHECK: tt.descriptor_store %c[%c0, %c0]
  // CHECK: partition0({{.*}}) num_warps(4)
  // CHECK: %[[FULL:.+]] = lc.wait @a
  // CHECK-NEXT: %[[LOWER:.+]] = ttg.memdesc_subslice %[[FULL]][64, 0]
  // CHECK-NEXT: ttng.warp_group_dot %[[LOWER]], %[[FULL]], {{.*}} -> tensor<64x128xf32
  // CHECK: %[[ROW:.+]] = arith.addi %c0{{.*}}, %c64
  // CHECK-NEXT: tt.descriptor_store %{{.+}}[%[[ROW]],
  tt.func public @each_consumer_takes_half_the_rows(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @only_the_first_half_stores_a_scalar
  // CHECK: default {
  // CHECK: tt.store
  // CHECK: partition0({{.*}}) num_warps(4)
  // CHECK-NOT: tt.store
  tt.func public @only_the_first_half_stores_a_scalar(%a: !desc, %c: !desc, %out: !tt.ptr<f32>, %x: f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.store %out, %x : !tt.ptr<f32>
    tt.return
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!addresses = tensor<64x64x!tt.ptr<f16>, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_tile_goes_through_a_ring
  // CHECK: lc.channel @a depth 3
  // CHECK-NEXT: lc.scope
  // CHECK-NOT: tt.descriptor_load
  // CHECK: %[[EMPTY:.+]] = lc.acquire @a {ttg.partition = array<i32: 1>}
  // CHECK: ttng.async_tma_copy_global_to_local %a[%c0, %k] %[[EMPTY]],
  // CHECK-NEXT: lc.publish @a copies
  // CHECK-NEXT: %[[FULL:.+]] = lc.wait @a {ttg.partition = array<i32: 0>}
  // CHECK-NEXT: ttng.warp_group_dot %[[FULL]], %[[FULL]]
  // CHECK-NEXT: lc.release @a now
  tt.func public @a_tile_goes_through_a_ring(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @the_operands_of_one_dot_share_a_channel
  // CHECK: lc.channel @a_b
  // CHECK-NEXT: lc.scope
  // CHECK-COUNT-2: ttng.async_tma_copy_global_to_local
  // CHECK-NEXT: lc.publish @a_b copies
  tt.func public @the_operands_of_one_dot_share_a_channel(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %b_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %b_buffer = ttg.local_alloc %b_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %b_buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @unaligned_pointers_go_through_the_loaders_registers
  // CHECK: tt.load {{.*}}array<i32: 1>
  // CHECK: ttg.local_store
  // CHECK: lc.publish @{{.+}} now
  tt.func public @unaligned_pointers_go_through_the_loaders_registers(%n: i32, %from: !addresses) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      // expected-remark @below {{the loader copies this tile through its registers}}
      %tile = tt.load %from : !addresses
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions --stage-stores --sink-descriptors | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @each_side_makes_its_own
  // CHECK-NOT: tt.make_tensor_descriptor
  // CHECK: ttg.warp_specialize(
  // CHECK-NEXT: default
  // CHECK-NEXT: %[[OUT:.+]] = tt.make_tensor_descriptor %b
  // CHECK: ttg.warp_yield %{{.+}}, %[[OUT]]
  // CHECK: partition0
  // CHECK: %[[PAGE:.+]] = tt.make_tensor_descriptor
  // CHECK-NEXT: scf.for
  // CHECK: ttng.async_tma_copy_global_to_local %[[PAGE]]
  // CHECK: tt.descriptor_store
  tt.func public @each_side_makes_its_own(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %page = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %out = tt.make_tensor_descriptor %b, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %page[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %narrow = arith.truncf %result : !sum to tensor<64x64xf16, #mma>
    tt.descriptor_store %out[%c0, %c0], %narrow : !desc, tensor<64x64xf16, #mma>
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_both_sides_use_is_made_twice
  // CHECK-NOT: tt.make_tensor_descriptor
  // CHECK: default
  // CHECK-NEXT: tt.make_tensor_descriptor %a
  // CHECK: partition0
  // CHECK: tt.make_tensor_descriptor
  tt.func public @one_that_both_sides_use_is_made_twice(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %page = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %page[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %narrow = arith.truncf %result : !sum to tensor<64x64xf16, #mma>
    tt.descriptor_store %page[%c0, %c0], %narrow : !desc, tensor<64x64xf16, #mma>
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_is_needed_earlier_stays
  // CHECK: tt.make_tensor_descriptor
  // CHECK: tt.descriptor_store
  // CHECK-NOT: tt.make_tensor_descriptor
  tt.func public @one_that_is_needed_earlier_stays(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %page = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %narrow = arith.truncf %zero : !sum to tensor<64x64xf16, #mma>
    tt.descriptor_store %page[%c0, %c0], %narrow : !desc, tensor<64x64xf16, #mma>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %page[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_consumer_makes_its_next_once_the_last_store_has_had_a_trip
  // CHECK: default
  // CHECK: ttng.warp_group_dot
  // CHECK: tt.make_tensor_descriptor %b
  // CHECK-NEXT: ttng.async_tma_store_wait
  tt.func public @a_consumer_makes_its_next_once_the_last_store_has_had_a_trip(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %page = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %out = tt.make_tensor_descriptor %b, [%k, %n], [%stride, %one] : !tt.ptr<f16>, !desc
      %tile = tt.descriptor_load %page[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      %narrow = arith.truncf %next : !sum to tensor<64x64xf16, #mma>
      tt.descriptor_store %out[%c0, %c0], %narrow : !desc, tensor<64x64xf16, #mma>
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions --stage-stores --buffer-descriptors | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @one_slot_more_than_a_channel_that_every_trip_fills
  // CHECK: lc.channel @page depth 3
  // CHECK: partition0
  // CHECK: %[[RING:.+]] = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 512 : i32}
  // CHECK: scf.for {{.*}} iter_args(%[[OFFSET:.+]] = %
  // CHECK: %[[SLOT:.+]] = tt.addptr %[[RING]], %[[OFFSET]]
  // CHECK: ttng.tensormap_create %[[SLOT]], %
  // CHECK-NEXT: ttng.tensormap_fenceproxy_acquire %[[SLOT]]
  // CHECK-NEXT: %[[PAGE:.+]] = ttng.reinterpret_tensor_descriptor %[[SLOT]]
  // CHECK-NEXT: lc.acquire @page
  // CHECK: ttng.async_tma_copy_global_to_local %[[PAGE]]
  tt.func public @one_slot_more_than_a_channel_that_every_trip_fills(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %page = tt.make_tensor_descriptor %a, [%k, %n], [%stride, %one] : !tt.ptr<f16>, !desc
      %tile = tt.descriptor_load %page[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_inner_loop_may_fill_none_so_its_copies_are_awaited
  // CHECK: partition0
  // CHECK: nbytes = 256
  // CHECK: scf.for
  // CHECK: ttng.tensormap_create
  // CHECK: lc.drain @page
  // CHECK-NEXT: scf.for
  tt.func public @an_inner_loop_may_fill_none_so_its_copies_are_awaited(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %page = tt.make_tensor_descriptor %a, [%k, %n], [%stride, %one] : !tt.ptr<f16>, !desc
      %inner = scf.for %j = %c0 to %k step %c64 iter_args(%part = %sum) -> (!sum) : i32 {
        %tile = tt.descriptor_load %page[%c0, %j] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %part : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      scf.yield %inner : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_is_used_after_the_next_is_made_takes_another_slot
  // CHECK: partition0
  // CHECK: nbytes = 640
  tt.func public @one_that_is_used_after_the_next_is_made_takes_another_slot(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %result, %last = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero, %old = %first) -> (!sum, !desc) : i32 {
      %page = tt.make_tensor_descriptor %a, [%k, %n], [%stride, %one] : !tt.ptr<f16>, !desc
      %tile = tt.descriptor_load %old[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next, %page : !sum, !desc
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_may_be_kept_for_ever_fits_no_ring
  // CHECK-NOT: ttg.warp_specialize
  // CHECK-NOT: tensormap
  tt.func public @one_that_may_be_kept_for_ever_fits_no_ring(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1 : i64
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.make_tensor_descriptor %a, [%n, %n], [%stride, %one] : !tt.ptr<f16>, !desc
    %result, %last = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero, %old = %first) -> (!sum, !desc) : i32 {
      %page = tt.make_tensor_descriptor %a, [%k, %n], [%stride, %one] : !tt.ptr<f16>, !desc
      %tile = tt.descriptor_load %old[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      %is_kept = arith.cmpi sgt, %k, %c64 : i32
      %kept = arith.select %is_kept, %old, %page : !desc
      scf.yield %next, %kept : !sum, !desc
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_consumer_awaits_its_last_store_and_keeps_one_slot
  // CHECK: default
  // CHECK: scf.for
  // CHECK: ttng.async_tma_store_wait {pendings = 0
  // CHECK-NEXT: %[[OUT:.+]] = tt.make_tensor_descriptor
  // CHECK: ttng.async_tma_copy_local_to_global %[[OUT]]
  // CHECK-NOT: tensormap
  tt.func public @a_consumer_awaits_its_last_store_and_keeps_one_slot(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %stride: i64, %n: i32) -> !sum {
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

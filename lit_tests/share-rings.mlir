// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --share-rings | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!wide_desc = !tt.tensordesc<32x128xf16, #shared>
!wide = tensor<32x128xf16, #blocked>
!small_desc = !tt.tensordesc<32x64xf16, #shared>
!small = tensor<32x64xf16, #blocked>
!pointers = tensor<64x64x!tt.ptr<f16>, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_slot_of_the_same_size_is_seen_in_another_shape
  // CHECK: lc.channel @a depth 3
  // CHECK-NOT: lc.channel
  // CHECK: lc.release @a
  // CHECK: %[[EMPTY:.+]] = lc.acquire @a {{.*}}64x64xf16
  // CHECK: %[[WIDE:.+]] = ttg.memdesc_reinterpret %[[EMPTY]] {{.*}} -> !ttg.memdesc<32x128xf16
  // CHECK: async_tma_copy_global_to_local %b[{{.*}}] %[[WIDE]]
  // CHECK: lc.release @a
  tt.func public @a_slot_of_the_same_size_is_seen_in_another_shape(%a: !desc, %b: !wide_desc, %x: !desc, %y: !wide_desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %i = %c0 to %n step %c64 : i32 {
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %a[%i, %k] : !desc -> !tile
        tt.descriptor_store %x[%i, %k], %tile : !desc, !tile
      }
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %b[%i, %k] : !wide_desc -> !wide
        tt.descriptor_store %y[%i, %k], %tile : !wide_desc, !wide
      }
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_smaller_tile_keeps_its_own_ring
  // CHECK: lc.channel @a
  // CHECK: lc.channel @b
  tt.func public @a_smaller_tile_keeps_its_own_ring(%a: !desc, %b: !small_desc, %x: !desc, %y: !small_desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %i = %c0 to %n step %c64 : i32 {
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %a[%i, %k] : !desc -> !tile
        tt.descriptor_store %x[%i, %k], %tile : !desc, !tile
      }
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %b[%i, %k] : !small_desc -> !small
        tt.descriptor_store %y[%i, %k], %tile : !small_desc, !small
      }
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @two_arms_within_one_trip_keep_their_own_rings
  // CHECK: lc.channel @a
  // CHECK: lc.channel @b
  tt.func public @two_arms_within_one_trip_keep_their_own_rings(%a: !desc, %b: !desc, %x: !desc, %n: i32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      scf.if %flag {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        tt.descriptor_store %x[%c0, %k], %tile : !desc, !tile
      } else {
        %tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
        tt.descriptor_store %x[%c64, %k], %tile : !desc, !tile
      }
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @what_threads_have_read_is_fenced_before_tma_may_overwrite_it
  // CHECK: lc.channel @[[RING:[a-z]+]] depth 3
  // CHECK-NOT: lc.channel
  // CHECK: ttg.local_load
  // CHECK-NOT: lc.release
  // CHECK: ttng.fence_async_shared
  // CHECK-NEXT: lc.release @[[RING]]
  // CHECK: async_tma_copy_global_to_local
  tt.func public @what_threads_have_read_is_fenced_before_tma_may_overwrite_it(%from: !pointers, %b: !desc, %x: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %i = %c0 to %n step %c64 : i32 {
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.load %from : !pointers
        tt.descriptor_store %x[%i, %k], %tile : !desc, !tile
      }
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %b[%i, %k] : !desc -> !tile
        tt.descriptor_store %x[%k, %i], %tile : !desc, !tile
      }
    } {tt.warp_specialize}
    tt.return
  }
}

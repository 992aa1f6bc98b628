// RUN: layoutc-opt %s --stage-stores --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=async_tma

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @slices_for_no_store
  tt.func public @slices_for_no_store() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-remark @below {{left the function as it was: the plan slices 1 descriptor(s), not 0}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "store-directly", store_slices = [2]}}
    default {
      %full = lc.wait @a : !slot
      lc.release @a now
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @slices_narrower_than_a_swizzled_row
  tt.func public @slices_narrower_than_a_swizzled_row(%c: !desc) {
    %c0 = arith.constant 0 : i32
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "store-directly", store_slices = [2]}}
    default {
      %full = lc.wait @a : !slot
      %tile = ttg.local_load %full : !slot -> !tile
      lc.release @a now
      // expected-remark @below {{the tile can be stored in at most 1 slice(s)}}
      tt.descriptor_store %c[%c0, %c0], %tile : !desc, !tile
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }
}

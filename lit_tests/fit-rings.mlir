// RUN: layoutc-opt %s --fit-rings --verify-diagnostics | FileCheck %s
// RUN: layoutc-opt %s --fit-rings="shared-bytes=15000" | FileCheck %s --check-prefix=TIGHT

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_ring_gets_its_planned_depth
  // CHECK: lc.channel @a depth 2
  tt.func public @the_ring_gets_its_planned_depth() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores", depths = [2]}}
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

  // CHECK-LABEL: @a_ring_that_fits_keeps_its_depth
  // CHECK: lc.channel @a depth 3
  // TIGHT-LABEL: @a_ring_that_fits_keeps_its_depth
  // TIGHT-NEXT: lc.channel @a depth 1
  tt.func public @a_ring_that_fits_keeps_its_depth() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores"}}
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

  // CHECK-LABEL: @an_unplanned_ring_shrinks_until_it_fits
  // CHECK: lc.channel @a depth {{2[0-8]}}
  tt.func public @an_unplanned_ring_shrinks_until_it_fits() {
    // expected-remark @below {{slot(s), not 40: the kernel would need}}
    lc.channel @a depth 40 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores"}}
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

  // CHECK-LABEL: @a_ring_cannot_grow
  // CHECK: lc.channel @a depth 3
  tt.func public @a_ring_cannot_grow() {
    // expected-remark @below {{left the function as it was: ring 'a' can have at most 3 slot(s)}}
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores", depths = [4]}}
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

  // CHECK-LABEL: @a_depth_too_many
  // CHECK: lc.channel @a depth 3
  tt.func public @a_depth_too_many() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-remark @below {{the plan has 2 depth(s) for 1 ring(s)}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores", depths = [2, 2]}}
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

  // CHECK-LABEL: @the_planned_depth_does_not_fit
  // CHECK: lc.channel @a depth 40
  tt.func public @the_planned_depth_does_not_fit() {
    lc.channel @a depth 40 {buffers = [!slot]}
    // expected-remark @below {{the planned rings need}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "stage-stores", depths = [39]}}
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
}

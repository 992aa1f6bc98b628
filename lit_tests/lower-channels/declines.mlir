// RUN: layoutc-opt %s --lower-channels --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=init_barrier

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @an_undeclared_channel
  // CHECK: lc.channel @a
  tt.func public @an_undeclared_channel() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "order-accesses"}}
    default {
      // expected-remark @below {{left the function as it was: the channel 'b' is not declared}}
      lc.wait @b
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @a_channel_op_outside_the_scope
  // CHECK: lc.channel @a
  tt.func public @a_channel_op_outside_the_scope() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "order-accesses"}}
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
    // expected-remark @below {{this channel belongs to no ttg.warp_specialize}}
    lc.release @a now
    tt.return
  }
}

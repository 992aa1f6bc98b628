// RUN: layoutc-opt %s --split-partitions --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=ttg.warp_specialize

module attributes {"ttg.num-warps" = 32 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @no_warps_are_left_for_a_worker
  // CHECK: lc.scope
  tt.func public @no_warps_are_left_for_a_worker() {
    lc.channel @a depth 1
    // expected-remark @below {{it needs 36 warps, and a block has at most 32}}
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "make-channels"}} {
      lc.publish @a now {ttg.partition = array<i32: 1>}
      lc.wait @a {ttg.partition = array<i32: 0>}
      lc.yield
    }
    tt.return
  }
}

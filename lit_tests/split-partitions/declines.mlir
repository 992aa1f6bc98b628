// RUN: layoutc-opt %s --split-partitions --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=ttg.warp_specialize

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_value_crosses_without_a_channel
  // CHECK: lc.scope
  tt.func public @a_value_crosses_without_a_channel(%in: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
    lc.channel @a depth 1
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "make-channels"}} {
      // expected-remark @below {{left the function as it was: another partition needs this op's result}}
      %x = tt.load %in {ttg.partition = array<i32: 1>} : !tt.ptr<f32>
      tt.store %out, %x {ttg.partition = array<i32: 0>} : !tt.ptr<f32>
      lc.yield
    }
    tt.return
  }
}

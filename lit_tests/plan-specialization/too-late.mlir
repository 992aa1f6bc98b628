// RUN: layoutc-opt %s --plan-specialization --verify-diagnostics

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @scope_is_already_open() {
    // expected-error @below {{'plan-specialization' cannot run here: this is already an lc.scope with partitions and no channels, so run the remaining steps}}
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
      lc.yield
    }
    tt.return
  }
}

// RUN: layoutc-opt %s --expand-schedules --split-input-file --verify-diagnostics

tt.func public @a_negative_stage() {
  // expected-error @below {{'lc.stage' takes an integer from 0 to 7}}
  %c0 = arith.constant {lc.stage = -1 : i32, lc.order = 0 : i32} 0 : i32
  tt.return
}

// -----

tt.func public @too_late_a_stage() {
  // expected-error @below {{'lc.stage' takes an integer from 0 to 7}}
  %c0 = arith.constant {lc.stage = 8 : i32, lc.order = 0 : i32} 0 : i32
  tt.return
}

// -----

tt.func public @no_stage() {
  // expected-error @below {{'lc.stage' takes an integer from 0 to 7}}
  %c0 = arith.constant {lc.order = 0 : i32} 0 : i32
  tt.return
}

// -----

tt.func public @an_order_that_is_no_integer() {
  // expected-error @below {{'lc.order' takes an integer}}
  %c0 = arith.constant {lc.stage = 0 : i32, lc.order = "first"} 0 : i32
  tt.return
}

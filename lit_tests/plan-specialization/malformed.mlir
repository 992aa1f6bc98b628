// RUN: layoutc-opt %s --plan-specialization --split-input-file --verify-diagnostics

tt.func public @no_dictionary(%n: i32) {
  // expected-error @below {{'lc.plan' must be a dictionary}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = "fast"}
  tt.return
}

// -----

tt.func public @unknown_entry(%n: i32) {
  // expected-error @below {{'lc.plan' has no entry "depth"; it has after, options,}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {depth = 3}}
  tt.return
}

// -----

tt.func public @unknown_option(%n: i32) {
  // expected-error @below {{'options' has no entry "stages"}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {options = {stages = 3}}}
  tt.return
}

// -----

tt.func public @options_are_no_dictionary(%n: i32) {
  // expected-error @below {{'options' must be a dictionary}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {options = 3}}
  tt.return
}

// -----

tt.func public @string_for_an_integer(%n: i32) {
  // expected-error @below {{'stages' of its plan takes an integer from 1}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {stages = "3"}}
  tt.return
}

// -----

tt.func public @truth_for_an_integer(%n: i32) {
  // expected-error @below {{'consumers' of its plan takes an integer from 1 to 3}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {consumers = true}}
  tt.return
}

// -----

tt.func public @integer_for_a_truth(%n: i32) {
  // expected-error @below {{'persistent' of its plan takes true or false}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {persistent = 1}}
  tt.return
}

// -----

tt.func public @integer_for_a_step(%n: i32) {
  // expected-error @below {{'after' of its plan takes the name of a step}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {after = 1}}
  tt.return
}

// -----

tt.func public @integer_for_a_list(%n: i32) {
  // expected-error @below {{'depths' of its plan takes a list of depths from 1}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {depths = 3}}
  tt.return
}

// -----

tt.func public @string_in_a_list(%n: i32) {
  // expected-error @below {{'depths' of its plan takes a list}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {depths = [3, "3"]}}
  tt.return
}

// -----

tt.func public @no_stages(%n: i32) {
  // expected-error @below {{'stages' of its plan takes an integer from 1}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {stages = 0}}
  tt.return
}

// -----

tt.func public @four_consumers(%n: i32) {
  // expected-error @below {{'consumers' of its plan takes an integer from 1 to 3}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {consumers = 4}}
  tt.return
}

// -----

tt.func public @six_warps(%n: i32) {
  // expected-error @below {{'warps' of its plan takes 4, 8 or 16}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {warps = 6}}
  tt.return
}

// -----

tt.func public @ring_without_slots(%n: i32) {
  // expected-error @below {{'depths' of its plan takes a list of depths from 1}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {depths = [0]}}
  tt.return
}

// -----

tt.func public @three_slices(%n: i32) {
  // expected-error @below {{'store_slices' of its plan takes a list of powers of two}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {store_slices = [3]}}
  tt.return
}

// -----

tt.func public @no_worker(%n: i32) {
  // expected-error @below {{'roles' of its plan takes "compute", then}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {roles = ["compute"]}}
  tt.return
}

// -----

tt.func public @roles_out_of_order(%n: i32) {
  // expected-error @below {{'roles' of its plan takes}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {roles = ["compute", "load", "mma"]}}
  tt.return
}

// -----

tt.func public @odd_registers(%n: i32) {
  // expected-error @below {{'registers' of its plan takes a list of multiples of 8}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {registers = [44]}}
  tt.return
}

// -----

tt.func public @no_resident_program(%n: i32) {
  // expected-error @below {{'resident_programs' of its plan takes an integer from 1 to 32}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {resident_programs = 0}}
  tt.return
}

// -----

tt.func public @option_out_of_range(%n: i32) {
  // expected-error @below {{'num_stages' of its plan takes an integer from 1 to 64}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {options = {num_stages = 65}}}
  tt.return
}

// -----

tt.func public @unknown_match(%n: i32) {
  // expected-error @below {{'match' of its plan takes "equivalent" or "exact"}}
  scf.for %k = %n to %n step %n : i32 {
  } {tt.warp_specialize, lc.plan = {options = {match = "near"}}}
  tt.return
}

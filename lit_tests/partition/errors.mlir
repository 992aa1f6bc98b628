// RUN: layoutc-opt %s --partition --split-input-file --verify-diagnostics

tt.func public @out_of_range(%out: !tt.ptr<f32>, %x: f32) {
  lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
    // expected-error @below {{it is in partition 2, and its scope has only 2}}
    tt.store %out, %x {ttg.partition = array<i32: 2>} : !tt.ptr<f32>
    lc.yield
  }
  tt.return
}

// -----

tt.func public @negative(%out: !tt.ptr<f32>, %x: f32) {
  lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
    // expected-error @below {{it is in partition -1}}
    tt.store %out, %x {ttg.partition = array<i32: -1>} : !tt.ptr<f32>
    lc.yield
  }
  tt.return
}

// -----

tt.func public @empty(%out: !tt.ptr<f32>, %x: f32) {
  lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
    // expected-error @below {{'ttg.partition' must list a partition}}
    tt.store %out, %x {ttg.partition = array<i32>} : !tt.ptr<f32>
    lc.yield
  }
  tt.return
}

// -----

tt.func public @no_array(%out: !tt.ptr<f32>, %x: f32) {
  lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
    // expected-error @below {{'ttg.partition' must list a partition}}
    tt.store %out, %x {ttg.partition = 0 : i32} : !tt.ptr<f32>
    lc.yield
  }
  tt.return
}

// -----

tt.func public @store_in_two_partitions(%out: !tt.ptr<f32>, %x: f32) {
  lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "partition"}} {
    // expected-error @below {{it writes memory, so only one partition may run it}}
    tt.store %out, %x {ttg.partition = array<i32: 0, 1>} : !tt.ptr<f32>
    lc.yield
  }
  tt.return
}

// -----

tt.func public @tritons_own_partitions_are_not_judged(%out: !tt.ptr<f32>, %x: f32) {
  tt.store %out, %x {ttg.partition = array<i32: 7>} : !tt.ptr<f32>
  tt.return
}

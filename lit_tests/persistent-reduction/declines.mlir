// RUN: layoutc-opt %s --persistent-reduction --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @unsigned(
// CHECK: scf.for
tt.func public @unsigned(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{its counter is unsigned}}
  %sum = scf.for unsigned %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @coupled(
// CHECK: scf.for
tt.func public @coupled(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{'acc' is neither a plain accumulator}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %v = arith.mulf %acc, %acc : !floats
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @scalars(
// CHECK: scf.for
tt.func public @scalars() {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end = arith.constant 48 : i32
  %none = arith.constant 0.0 : f32
  // expected-remark @below {{does not gather a block of lanes}}
  %sum = scf.for %i = %c0 to %end step %c1 iter_args(%acc = %none) -> (f32) : i32 {
    %v = arith.sitofp %i : i32 to f32
    %next = arith.addf %acc, %v : f32
    scf.yield %next : f32
  }
  tt.return
}

// CHECK-LABEL: @two_block_sizes(
// CHECK: scf.for
tt.func public @two_block_sizes() {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %half = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %none = arith.constant dense<0> : tensor<8xi32>
  // expected-remark @below {{it does not walk along one axis in blocks of one size}}
  %both:2 = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero, %bits = %none) -> (!floats, tensor<8xi32>) : i32 {
    %next = arith.addf %acc, %two : !floats
    %more = arith.ori %bits, %half : tensor<8xi32>
    scf.yield %next, %more : !floats, tensor<8xi32>
  }
  tt.return
}

// CHECK-LABEL: @skips_lanes(
// CHECK: scf.for
tt.func public @skips_lanes(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %end iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    // expected-remark @below {{its counter is used other than as block start + lane}}
    %v = tt.load %at : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @loaded_before(
// CHECK: scf.for
tt.func public @loaded_before(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{each trip uses the same block, which is loaded before the loop}}
  %v = tt.load %xs : !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @same_place(
// CHECK: scf.for
tt.func public @same_place(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{two trips may store to the same place}}
    tt.store %outs, %two : !pointers
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  tt.return
}

// CHECK-LABEL: @overlap(
// CHECK: scf.for
tt.func public @overlap(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %ahead = tt.splat %c16 : i32 -> !ints
    %later = tt.addptr %at, %ahead : !pointers, !ints
    // expected-remark @below {{one trip may read or overwrite what another stores}}
    tt.store %later, %v : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @atomic(
// CHECK: scf.for
tt.func public @atomic(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{'tt.atomic_rmw' must stay in its trip}}
    %old = tt.atomic_rmw fadd, relaxed, gpu, %xs, %two : (!pointers, !floats) -> !floats
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @volatile(
// CHECK: scf.for
tt.func public @volatile(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{'tt.load' must stay in its trip}}
    %v = tt.load %xs {isVolatile = true} : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @branch(
// CHECK: scf.for
tt.func public @branch(%out: !tt.ptr<f32>, %flag: i1) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{'scf.if' cannot be widened}}
    scf.if %flag {
      tt.store %outs, %two : !pointers
    }
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  tt.return
}

// CHECK-LABEL: @mixes_lanes(
// CHECK: scf.for
tt.func public @mixes_lanes(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{'tt.gather' cannot be widened}}
    %v = tt.gather %two[%lanes] {axis = 0 : i32} : (!floats, !ints) -> !floats
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// -----

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @has_layouts(
  // expected-remark @below {{it takes TTIR, and this function already has layouts}}
  tt.func public @has_layouts() {
    tt.return
  }
}

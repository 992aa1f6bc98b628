// RUN: layoutc-opt %s --split-reduction --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=_combine

// CHECK-LABEL: @no_loop(
// expected-remark @below {{not split: the kernel has no reduction loop}}
tt.func public @no_loop() {
  tt.return
}

// -----

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @dynamic(
// CHECK: scf.for
tt.func public @dynamic(%out: !tt.ptr<f32>, %N: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length depends on N (use bind-args, or give splits)}}
  %sum = scf.for %i = %c0 to %N step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// -----

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @short(
// CHECK: scf.for
tt.func public @short(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 8192 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length 8192 <= 8192}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// -----

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @saves_little(
// CHECK: scf.for
tt.func public @saves_little(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 16384 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length 16384 in 2 part(s) would not pay for a second kernel}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// -----

!floats = tensor<16xf32>

// CHECK-LABEL: @unknown_grid(
tt.func public @unknown_grid(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 65536 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %pid = tt.get_program_id x : i32
  // expected-remark @below {{no store's mask shows the size of the grid}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  %to = tt.addptr %out, %pid : !tt.ptr<f32>, i32
  tt.store %to, %total : !tt.ptr<f32>
  tt.return
}

// -----

!floats = tensor<16xf32>

// CHECK-LABEL: @full_grid(
tt.func public @full_grid(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 65536 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %pid = tt.get_program_id x : i32
  // expected-remark @below {{264 programs already fill 132 SMs}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  %to = tt.addptr %out, %pid : !tt.ptr<f32>, i32
  %rows = arith.constant 264 : i32
  %real = arith.cmpi slt, %pid, %rows : i32
  tt.store %to, %total, %real : !tt.ptr<f32>
  tt.return
}

// -----

!floats = tensor<8192xf32>
!pointers = tensor<8192x!tt.ptr<f32>>

// CHECK-LABEL: @busy_memory(
tt.func public @busy_memory(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 8192 : i32
  %end = arith.constant 1048576 : i32
  %zero = arith.constant dense<0.0> : !floats
  %pid = tt.get_program_id x : i32
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{200 programs of 32768 bytes a trip already keep memory busy}}
  %sum = scf.for %i = %c0 to %end step %step iter_args(%acc = %zero) -> (!floats) : i32 {
    %v = tt.load %xs : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  %to = tt.addptr %out, %pid : !tt.ptr<f32>, i32
  %rows = arith.constant 200 : i32
  %real = arith.cmpi slt, %pid, %rows : i32
  tt.store %to, %total, %real : !tt.ptr<f32>
  tt.return
}

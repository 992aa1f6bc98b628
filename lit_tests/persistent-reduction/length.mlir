// RUN: layoutc-opt %s --persistent-reduction --verify-diagnostics \
// RUN:   | FileCheck %s

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @no_loop(
// expected-remark @below {{changed nothing: the kernel has no reduction loop}}
tt.func public @no_loop() {
  tt.return
}

// CHECK-LABEL: @dynamic(
// CHECK: scf.for
tt.func public @dynamic(%out: !tt.ptr<f32>, %N: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{kept the loop: length depends on N (use bind-args)}}
  %sum = scf.for %i = %c0 to %N step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @differs_by_program(
// CHECK: scf.for
tt.func public @differs_by_program(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %pid = tt.get_program_id x : i32
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length depends on the program}}
  %sum = scf.for %i = %c0 to %pid step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @empty(
// CHECK: scf.for
tt.func public @empty(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 0 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{it makes no trip}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @long(
// CHECK: scf.for
tt.func public @long(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 1040 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length 1040 > threshold 1024}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @strided(
// CHECK: scf.for
tt.func public @strided(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 80 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length 80 > threshold 64}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %even = arith.addi %index, %index : !ints
    %at = tt.addptr %xs, %even : !pointers, !ints
    %v = tt.load %at : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @lanes_stay_apart(
// CHECK: scf.for
tt.func public @lanes_stay_apart(%out: !pointers) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  // expected-remark @below {{combining 4 blocks lane by lane is slower (give threshold}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @spills(
// CHECK: scf.for
tt.func public @spills() {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : tensor<512x16xf32>
  %two = arith.constant dense<2.0> : tensor<512x16xf32>
  // expected-remark @below {{32768 elements may spill from the registers (give threshold}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (tensor<512x16xf32>) : i32 {
    %next = arith.addf %acc, %two : tensor<512x16xf32>
    scf.yield %next : tensor<512x16xf32>
  }
  tt.return
}

// CHECK-LABEL: @too_large(
// CHECK: scf.for
tt.func public @too_large() {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : tensor<32768x16xf32>
  %two = arith.constant dense<2.0> : tensor<32768x16xf32>
  // expected-remark @below {{2097152 elements is more than Triton allows}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (tensor<32768x16xf32>) : i32 {
    %next = arith.addf %acc, %two : tensor<32768x16xf32>
    scf.yield %next : tensor<32768x16xf32>
  }
  tt.return
}

// CHECK-LABEL: @stores_over_another_range(
// CHECK-NOT: iter_args
// CHECK: scf.for
tt.func public @stores_over_another_range(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{made 1 loop}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  tt.store %out, %total : !tt.ptr<f32>
  // expected-remark @below {{no persistent reduction covers its 16 lanes}}
  scf.for %i = %c0 to %c16 step %c16 : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %to = tt.addptr %outs, %index : !pointers, !ints
    tt.store %to, %v : !pointers
  }
  tt.return
}

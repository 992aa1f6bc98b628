// RUN: layoutc-opt %s --split-reduction="splits=2" --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=_combine

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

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

// -----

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

// -----

!floats = tensor<16xf32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @loop_follows(
// CHECK: scf.for
// CHECK: scf.for
tt.func public @loop_follows(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{another loop follows}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  scf.for %i = %c0 to %end step %c16 : i32 {
    tt.store %outs, %sum : !pointers
  }
  tt.return
}

// -----

!floats = tensor<16xf32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @nested(
tt.func public @nested(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  scf.for %i = %c0 to %end step %c16 : i32 {
    // expected-remark @below {{the loop is not at the kernel's top level}}
    %sum = scf.for %j = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
      %next = arith.addf %acc, %two : !floats
      scf.yield %next : !floats
    }
    tt.store %outs, %sum : !pointers
  }
  tt.return
}

// -----

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @three_axes(
// CHECK: scf.for
tt.func public @three_axes(%out: !tt.ptr<f32>) {
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %pid = tt.get_program_id x : i32
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %y = tt.get_program_id y : i32
  %z = tt.get_num_programs z : i32
  %xy = arith.addi %pid, %y : i32
  // expected-remark @below {{the kernel uses all three axes of the grid}}
  %sum = scf.for %i = %xy to %z step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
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

// CHECK-LABEL: @store_inside(
// CHECK: scf.for
tt.func public @store_inside(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    // expected-remark @below {{'tt.store' comes before the loop's end}}
    tt.store %xs, %two : !pointers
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
    // expected-remark @below {{an atomic whose order would change}}
    %old = tt.atomic_rmw fadd, relaxed, gpu, %xs, %two : (!pointers, !floats) -> !floats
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
    // expected-remark @below {{the effects of 'tt.load' are unknown}}
    %v = tt.load %xs {isVolatile = true} : !pointers
    %next = arith.addf %acc, %v : !floats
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

// CHECK-LABEL: @assembly(
// CHECK: scf.for
tt.func public @assembly(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{inline assembly asks which program it is in}}
  %id = tt.elementwise_inline_asm "mov.u32 $0, %ctaid.y;" {constraints = "=r", packed_element = 1 : i32, pure = true} -> i32
  %sum = scf.for %i = %c0 to %id step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}

// -----

!floats = tensor<16xf32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @branches(
tt.func public @branches(%out: !tt.ptr<f32>, %flag: i1) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  cf.cond_br %flag, ^bb1, ^bb2
^bb1:
  // expected-remark @below {{the kernel has branches other than early returns}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  cf.br ^bb2
^bb2:
  tt.store %outs, %two : !pointers
  tt.return
}

// -----

!floats = tensor<16xf32>

// CHECK-LABEL: @returns(
tt.func public @returns() -> !floats {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  // expected-remark @below {{the kernel returns a value}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  tt.return %sum : !floats
}

// -----

// CHECK-LABEL: @first(
// expected-remark @below {{the module has several public functions}}
tt.func public @first() {
  tt.return
}

// CHECK-LABEL: @second(
// expected-remark @below {{the module has several public functions}}
tt.func public @second() {
  tt.return
}

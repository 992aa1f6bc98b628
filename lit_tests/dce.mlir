// RUN: layoutc-opt %s --dce --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @an_unused_load_goes_with_its_address
// CHECK-NEXT: tt.return
tt.func public @an_unused_load_goes_with_its_address(%in: !tt.ptr<f32>, %n: i32) {
  %at = tt.addptr %in, %n : !tt.ptr<f32>, i32
  %unused = tt.load %at : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @an_unused_op_in_a_loop_goes
// CHECK: scf.for
// CHECK-NEXT: tt.store
tt.func public @an_unused_op_in_a_loop_goes(%n: i32, %to: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  scf.for %k = %c0 to %n step %c64 : i32 {
    %unused = arith.muli %n, %n : i32
    tt.store %to, %k : !tt.ptr<i32>
  }
  tt.return
}

// CHECK-LABEL: @a_loop_whose_result_is_unused_goes
// CHECK-NEXT: tt.return
tt.func public @a_loop_whose_result_is_unused_goes(%n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %unused = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %c0) -> (i32) : i32 {
    %next = arith.addi %sum, %k : i32
    scf.yield %next : i32
  }
  tt.return
}

// CHECK-LABEL: @a_store_keeps_what_it_needs
// CHECK-NEXT: arith.muli
// CHECK-NEXT: tt.store
tt.func public @a_store_keeps_what_it_needs(%n: i32, %to: !tt.ptr<i32>) {
  %square = arith.muli %n, %n : i32
  tt.store %to, %square : !tt.ptr<i32>
  tt.return
}

// CHECK-LABEL: @a_branch_that_writes_stays
// CHECK: scf.if
// CHECK-NEXT: tt.store
tt.func public @a_branch_that_writes_stays(%n: i32, %flag: i1, %to: !tt.ptr<i32>) {
  %unused = scf.if %flag -> (i32) {
    tt.store %to, %n : !tt.ptr<i32>
    scf.yield %n : i32
  } else {
    scf.yield %n : i32
  }
  tt.return
}

// CHECK-LABEL: @an_atomic_stays
// CHECK-NEXT: tt.atomic_rmw
tt.func public @an_atomic_stays(%n: i32, %to: !tt.ptr<i32>) {
  %unused = tt.atomic_rmw add, relaxed, gpu, %to, %n : (!tt.ptr<i32>, i32) -> i32
  tt.return
}

// CHECK-LABEL: @a_volatile_load_stays
// CHECK-NEXT: tt.load
tt.func public @a_volatile_load_stays(%to: !tt.ptr<i32>) {
  %unused = tt.load %to {isVolatile = true} : !tt.ptr<i32>
  tt.return
}

// CHECK-LABEL: @an_unknown_op_stays
// CHECK-NEXT: "other.op"
tt.func public @an_unknown_op_stays() {
  %unused = "other.op"() : () -> i32
  tt.return
}

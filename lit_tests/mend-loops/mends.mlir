// RUN: layoutc-opt %s --mend-loops --triton-version 3.6 --verify-diagnostics | FileCheck %s
// RUN: layoutc-opt %s --mend-loops --triton-version 3.9 | FileCheck %s --check-prefix=NEW

// NEW-NOT: arith.maxsi
// NEW-NOT: llvm.intr.assume

// CHECK-LABEL: @may_end_below_its_start
tt.func public @may_end_below_its_start(%out: !tt.ptr<i32>, %first: i32, %last: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %t = %c0 to %first step %c1 : i32 {
    // CHECK: %[[END:.*]] = arith.maxsi %last, %first
    // CHECK-NEXT: scf.for %k = %first to %[[END]]
    // expected-remark @below {{would run it once if it ends below its start}}
    scf.for %k = %first to %last step %c1 : i32 {
      tt.store %out, %k : !tt.ptr<i32>
    }
  // CHECK: {tt.flatten}
  } {tt.flatten}
  tt.return
}

// CHECK-LABEL: @hands_on_its_counter
// CHECK-NOT: {tt.flatten}
tt.func public @hands_on_its_counter(%out: !tt.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  // expected-remark @below {{not flattened: Triton would replace a carried value}}
  %last = scf.for %t = %c0 to %n step %c1 iter_args(%previous = %c0) -> (i32) : i32 {
    scf.for %k = %c0 to %n step %c1 : i32 {
      tt.store %out, %previous : !tt.ptr<i32>
    }
    scf.yield %t : i32
  } {tt.flatten}
  tt.return
}

// CHECK-LABEL: @is_unsigned
// CHECK-NOT: {tt.flatten}
tt.func public @is_unsigned(%out: !tt.ptr<i32>, %n: i32) {
  %c1 = arith.constant 1 : i32
  // expected-remark @below {{count the trips of an unsigned loop as signed}}
  scf.for %t = %c1 to %n step %c1 : i32 {
    scf.for unsigned %k = %c1 to %n step %c1 : i32 {
      tt.store %out, %k : !tt.ptr<i32>
    }
  } {tt.flatten}
  tt.return
}

// CHECK-LABEL: @carries_its_bound
tt.func public @carries_its_bound(%out: !tt.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %last = scf.for %t = %c0 to %n step %c1 iter_args(%length = %c0) -> (i32) : i32 {
    // CHECK: arith.ori %length
    // CHECK: llvm.intr.assume
    // CHECK-NEXT: scf.for %k = %c0 to %length
    // expected-remark @below {{would keep a carried value at its start}}
    scf.for %k = %c0 to %length step %c1 : i32 {
      tt.store %out, %k : !tt.ptr<i32>
    }
    %next = arith.addi %length, %c1 : i32
    scf.yield %next : i32
  }
  tt.return
}

// RUN: layoutc-opt %s --mend-loops --triton-version 3.6 --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=llvm.intr.assume

// CHECK-LABEL: @a_carried_float_steers_a_while_loop
tt.func public @a_carried_float_steers_a_while_loop(%out: !tt.ptr<f32>, %x: f32, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %last = scf.for %t = %c0 to %n step %c1 iter_args(%limit = %x) -> (f32) : i32 {
    scf.while (%left = %x) : (f32) -> () {
      %goes_on = arith.cmpf ogt, %left, %x : f32
      scf.condition(%goes_on)
    } do {
      tt.store %out, %x : !tt.ptr<f32>
      // expected-remark @below {{the result may be wrong: Triton before 3.8 would keep a carried value at its start}}
      scf.yield %limit : f32
    }
    %next = arith.subf %limit, %x : f32
    scf.yield %next : f32
  }
  tt.return
}

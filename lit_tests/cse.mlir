// RUN: layoutc-opt %s --cse --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @a_repeated_op_goes
// CHECK: %[[FIRST:.+]] = arith.muli
// CHECK-NEXT: arith.addi %[[FIRST]], %[[FIRST]]
tt.func public @a_repeated_op_goes(%n: i32) -> i32 {
  %first = arith.muli %n, %n : i32
  %second = arith.muli %n, %n : i32
  %both = arith.addi %first, %second : i32
  tt.return %both : i32
}

// CHECK-LABEL: @so_does_a_repeated_chain
// CHECK: arith.muli
// CHECK-NEXT: %[[FIRST:.+]] = arith.subi
// CHECK-NEXT: arith.addi %[[FIRST]], %[[FIRST]]
tt.func public @so_does_a_repeated_chain(%n: i32) -> i32 {
  %square = arith.muli %n, %n : i32
  %first = arith.subi %square, %n : i32
  %again = arith.muli %n, %n : i32
  %second = arith.subi %again, %n : i32
  %both = arith.addi %first, %second : i32
  tt.return %both : i32
}

// CHECK-LABEL: @a_branch_uses_what_stands_before_it
// CHECK: %[[FIRST:.+]] = arith.muli
// CHECK-NEXT: scf.if
// CHECK-NEXT: tt.store %to, %[[FIRST]]
tt.func public @a_branch_uses_what_stands_before_it(%n: i32, %flag: i1, %to: !tt.ptr<i32>) {
  %first = arith.muli %n, %n : i32
  scf.if %flag {
    %second = arith.muli %n, %n : i32
    tt.store %to, %second : !tt.ptr<i32>
  }
  tt.return
}

// CHECK-LABEL: @what_a_branch_computes_is_out_of_reach_after_it
// CHECK-COUNT-2: arith.muli
tt.func public @what_a_branch_computes_is_out_of_reach_after_it(%n: i32, %flag: i1, %to: !tt.ptr<i32>) {
  scf.if %flag {
    %first = arith.muli %n, %n : i32
    tt.store %to, %first : !tt.ptr<i32>
  }
  %second = arith.muli %n, %n : i32
  tt.store %to, %second : !tt.ptr<i32>
  tt.return
}

// CHECK-LABEL: @a_worker_cannot_reach_outside
// CHECK: arith.constant 7
// CHECK: partition0
// CHECK-NEXT: arith.constant 7
tt.func public @a_worker_cannot_reach_outside(%to: !tt.ptr<i32>) {
  %first = arith.constant 7 : i32
  ttg.warp_specialize(%to)
  default {
    tt.store %to, %first : !tt.ptr<i32>
    ttg.warp_yield
  }
  partition0(%own: !tt.ptr<i32>) num_warps(1) {
    %second = arith.constant 7 : i32
    tt.store %own, %second : !tt.ptr<i32>
    ttg.warp_return
  } : (!tt.ptr<i32>) -> ()
  tt.return
}

// CHECK-LABEL: @other_attributes_make_another_op
// CHECK: arith.addi %first, %second
tt.func public @other_attributes_make_another_op() -> i32 {
  %first = tt.get_program_id x : i32
  %second = tt.get_program_id y : i32
  %both = arith.addi %first, %second : i32
  tt.return %both : i32
}

// CHECK-LABEL: @other_types_make_another_op
// CHECK-COUNT-2: tt.splat
tt.func public @other_types_make_another_op(%n: i32) {
  %short = tt.splat %n : i32 -> tensor<8xi32>
  %long = tt.splat %n : i32 -> tensor<16xi32>
  tt.return
}

// CHECK-LABEL: @loads_stay
// CHECK: arith.addi %first, %second
tt.func public @loads_stay(%n: i32, %to: !tt.ptr<i32>) -> i32 {
  %first = tt.load %to : !tt.ptr<i32>
  tt.store %to, %n : !tt.ptr<i32>
  %second = tt.load %to : !tt.ptr<i32>
  %both = arith.addi %first, %second : i32
  tt.return %both : i32
}

// CHECK-LABEL: @unknown_ops_stay
// CHECK: arith.addi %first, %second
tt.func public @unknown_ops_stay() -> i32 {
  %first = "other.op"() : () -> i32
  %second = "other.op"() : () -> i32
  %both = arith.addi %first, %second : i32
  tt.return %both : i32
}

// RUN: layoutc-opt %s --stream-k='sms=5 weigh=true' --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=partials

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @short
tt.func public @short(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c8 = arith.constant 8 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{a tile has only 8 steps}}
  %sum = scf.for %k = %c0 to %c8 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @dynamic
tt.func public @dynamic(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the shape is dynamic (n); use bind-args or dynamic=bounded}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @steps_by_the_grid
tt.func public @steps_by_the_grid(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  %extent = tt.get_num_programs z : i32
  // expected-remark @below {{the number of steps depends on the grid}}
  %sum = scf.for %k = %c0 to %extent step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @no_mask
tt.func public @no_mask(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !tile
  %id = tt.get_program_id x : i32
  // expected-remark @below {{no store's mask shows the number of tiles}}
  %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @full_waves
tt.func public @full_waves(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the last wave is 100% full}}
  %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  %id = tt.get_program_id x : i32
  %tiles = arith.constant 10 : i32
  %inside = arith.cmpi slt, %id, %tiles : i32
  %mask = tt.splat %inside : i1 -> tensor<16x16xi1>
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @nearly_full_wave
tt.func public @nearly_full_wave(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the last wave is 80% full}}
  %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  %id = tt.get_program_id x : i32
  %tiles = arith.constant 9 : i32
  %inside = arith.cmpi slt, %id, %tiles : i32
  %mask = tt.splat %inside : i1 -> tensor<16x16xi1>
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @tiny_tiles
tt.func public @tiny_tiles(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{would save less than it costs}}
  %sum = scf.for %k = %c0 to %c16 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  %id = tt.get_program_id x : i32
  %tiles = arith.constant 501 : i32
  %inside = arith.cmpi slt, %id, %tiles : i32
  %mask = tt.splat %inside : i1 -> tensor<16x16xi1>
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// RUN: layoutc-opt %s --stream-k='sms=5 dynamic=bounded' --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=partials

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @no_loop
// expected-remark @below {{the kernel has no loops with a dot}}
tt.func public @no_loop(%a: !tile, %out: !pointers, %n: i32) {
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @two_loops
tt.func public @two_loops(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the kernel has 2 loops with a dot}}
  %first = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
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
// CHECK-LABEL: @one_kernel
tt.func public @one_kernel(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the module has several public functions}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}
// CHECK-LABEL: @another_kernel
// expected-remark @below {{the module has several public functions}}
tt.func public @another_kernel(%a: !tile, %out: !pointers, %n: i32) {
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
module attributes {layoutc.launch = {bound = [], version = 1, workspaces = [], launches = [
    {arguments = [], function = "planned", grid = [1, 1, 1], warps = 0}]}} {
  // CHECK-LABEL: @planned
  tt.func public @planned(%a: !tile, %out: !pointers, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !tile
    // expected-remark @below {{already has a plan}}
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
      %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
      scf.yield %next : !tile
    }
    tt.store %out, %sum : !pointers
    tt.return
  }
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
// CHECK-LABEL: @has_layouts
// expected-remark @below {{already has layouts}}
tt.func public @has_layouts(%a: !tile, %out: !pointers, %n: i32) {
  %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #blocked>
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @unsigned_counter
tt.func public @unsigned_counter(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{its counter is unsigned}}
  %sum = scf.for unsigned %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @index_counter
tt.func public @index_counter(%a: !tile, %out: !pointers, %n: i32, %i: index) {
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{its counter is of type index}}
  %sum = scf.for %k = %i to %i step %i iter_args(%acc = %zero) -> (!tile) {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @no_step
tt.func public @no_step(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{its step is 0}}
  %sum = scf.for %k = %c0 to %n step %c0 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @rescales_its_sum
tt.func public @rescales_its_sum(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{'acc' is neither a plain accumulator}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    %scaled = arith.mulf %next, %a : !tile
    scf.yield %scaled : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @returns_its_sum
tt.func public @returns_its_sum(%a: !tile, %out: !pointers, %n: i32) -> !tile {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the kernel returns a value}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.return %sum : !tile
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @persistent
tt.func public @persistent(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  scf.for %tile = %c0 to %n step %c1 : i32 {
    // expected-remark @below {{not at the kernel's top level}}
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
      %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
      scf.yield %next : !tile
    }
    tt.store %out, %sum : !pointers
  }
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @takes_a_ticket
tt.func public @takes_a_ticket(%a: !tile, %out: !pointers, %n: i32, %counter: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{an atomic whose order would change}}
  %ticket = tt.atomic_rmw add, relaxed, gpu, %counter, %c1 : (!tt.ptr<i32>, i32) -> i32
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
// CHECK-LABEL: @unknown_op
tt.func public @unknown_op(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    // expected-remark @below {{the effects of 'other.op' are unknown}}
    "other.op"() : () -> ()
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @callee_reads_the_grid
tt.func public @callee_reads_the_grid(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the effects of 'tt.call' are unknown}}
  %id = tt.call @own_id() : () -> i32
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}
tt.func private @own_id() -> i32 {
  %id = tt.get_program_id x : i32
  tt.return %id : i32
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @assembly_reads_the_grid
tt.func public @assembly_reads_the_grid(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{inline assembly asks which program}}
  %id = tt.elementwise_inline_asm "mov.u32 $0, %ctaid.x;" {constraints = "=r", packed_element = 1 : i32, pure = true} -> i32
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
// CHECK-LABEL: @stores_first
tt.func public @stores_first(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{'tt.store' comes before the loop's end}}
  tt.store %out, %a : !pointers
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
// CHECK-LABEL: @jumps
tt.func public @jumps(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{branches other than early returns}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  cf.br ^rest
^rest:
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @accumulates_nothing
tt.func public @accumulates_nothing(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{the loop accumulates nothing}}
  scf.for %k = %c0 to %n step %c1 : i32 {
    %product = tt.dot %a, %a, %zero : !tile * !tile -> !tile
  }
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @triangular
tt.func public @triangular(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  %id = tt.get_program_id x : i32
  // expected-remark @below {{the tiles may differ in their number of steps}}
  %sum = scf.for %k = %c0 to %id step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: @loads_its_length
tt.func public @loads_its_length(%a: !tile, %out: !pointers, %n: i32, %lengths: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  %length = tt.load %lengths : !tt.ptr<i32>
  // expected-remark @below {{the tiles may differ in their number of steps}}
  %sum = scf.for %k = %c0 to %length step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
!large = tensor<256x256xf32>
// CHECK-LABEL: @no_room
tt.func public @no_room(%a: !tile, %out: !pointers, %n: i32, %d: !tt.tensordesc<256x256xf32>, %large: !large) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{3 stages and the stored tile would need 263168 bytes}}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.descriptor_store %d[%c0, %c0], %large : !tt.tensordesc<256x256xf32>, !large
  tt.return
}

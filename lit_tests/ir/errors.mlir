// RUN: layoutc-opt %s --split-input-file --verify-diagnostics

tt.func @undefined_value() {
  // expected-error @below {{undefined value '%missing'}}
  %0 = arith.addi %missing, %missing : i32
  tt.return
}

// -----

// expected-error @below {{undefined alias '#missing'}}
tt.func @undefined_alias(%x: tensor<4xf32, #missing>)

// -----

tt.func @type_mismatch(%x: i32) {
  // expected-error @below {{'%x' has type i32, but is used as i64}}
  %0 = arith.addi %x, %x : i64
  tt.return
}

// -----

tt.func @unspelled_type_mismatch(%x: i32, %y: i64) {
  // expected-error @below {{'rhs' must have type i32, not i64}}
  %0 = arith.addi %x, %y : i32
  tt.return
}

// -----

// expected-error @below {{a swizzle is 0, 32, 64 or 128 bytes wide, not 48}}
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 48, transposed = false, elementBitWidth = 16}>

// -----

tt.func @use_before_definition(%x: i32) {
  // expected-error @below {{'%late' is not defined on every path to here}}
  %0 = arith.addi %late, %x : i32
  %late = arith.addi %x, %x : i32
  tt.return
}

// -----

tt.func @defined_on_one_path(%c: i1, %x: i32) {
  cf.cond_br %c, ^left, ^join
^left:
  %y = arith.addi %x, %x : i32
  cf.br ^join
^join:
  // expected-error @below {{'%y' is not defined on every path to here}}
  %z = arith.addi %y, %y : i32
  tt.return
}

// -----

tt.func @workers_are_isolated(%x: i32) {
  ttg.warp_specialize()
  default {
    ttg.warp_yield
  }
  partition0() num_warps(1) {
    // expected-error @below {{'%x' is not defined on every path to here, or is out of reach}}
    %0 = arith.addi %x, %x : i32
    ttg.warp_return
  } : () -> ()
  tt.return
}

// -----

tt.func @wrong_yield(%x: i32, %y: f32) {
  // expected-error @below {{the operands of its 'scf.yield' do not match its results}}
  %0 = scf.for %i = %x to %x step %x iter_args(%a = %x) -> (i32) : i32 {
    scf.yield %y : f32
  }
  tt.return
}

// -----

tt.func @defined_twice(%x: i32) {
  // expected-error @below {{'%x' is defined twice}}
  %x = arith.constant 0 : i32
  tt.return
}

// -----

// expected-error @below {{each block must end with a return or a branch}}
tt.func @no_return() {
  %0 = arith.constant 0 : i32
}

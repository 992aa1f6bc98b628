// RUN: layoutc-opt %s --open-scopes --fold-views --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#cube = #ttg.blocked<{sizePerThread = [1, 1, 8], threadsPerWarp = [1, 4, 8], warpsPerCTA = [1, 4, 1], order = [2, 1, 0]}>
#turned = #ttg.blocked<{sizePerThread = [8, 1], threadsPerWarp = [8, 4], warpsPerCTA = [1, 4], order = [0, 1]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_transpose_becomes_a_view
  // CHECK: %[[TILE:.+]] = tt.descriptor_load
  // CHECK-NOT: tt.trans
  // CHECK: %[[BUFFER:.+]] = ttg.local_alloc %[[TILE]]
  // CHECK: %[[VIEW:.+]] = ttg.memdesc_trans %[[BUFFER]]
  // CHECK-NOT: tt.trans
  // CHECK: ttng.warp_group_dot {{.*}}%[[VIEW]],
  tt.func public @a_transpose_becomes_a_view(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %turned = tt.trans %tile {order = array<i32: 1, 0>} : !tile -> tensor<64x64xf16, #turned>
      %buffer = ttg.local_alloc %turned : (tensor<64x64xf16, #turned>) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_reshape_becomes_a_view
  // CHECK: %[[TILE:.+]] = tt.descriptor_load
  // CHECK-NOT: tt.reshape
  // CHECK: %[[BUFFER:.+]] = ttg.local_alloc %[[TILE]]
  // CHECK: %[[VIEW:.+]] = ttg.memdesc_reshape %[[BUFFER]]
  // CHECK-NOT: tt.reshape
  // CHECK: ttng.warp_group_dot {{.*}}%[[VIEW]],
  tt.func public @a_reshape_becomes_a_view(%n: i32, %a: !tt.tensordesc<2x32x64xf16, #shared>) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %cube = tt.descriptor_load %a[%c0, %c0, %k] : !tt.tensordesc<2x32x64xf16, #shared> -> tensor<2x32x64xf16, #cube>
      %tile = tt.reshape %cube : tensor<2x32x64xf16, #cube> -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_computed_operand_stays_in_registers
  // CHECK: %[[SQUARE:.+]] = arith.mulf
  // CHECK-NEXT: ttg.local_alloc %[[SQUARE]]
  tt.func public @a_computed_operand_stays_in_registers(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %square = arith.mulf %tile, %tile : !tile
      %buffer = ttg.local_alloc %square : (!tile) -> !buffer
      // expected-remark @below {{through registers: it is the result of 'arith.mulf'}}
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_dot_outside_the_scope_stays
  // CHECK: tt.trans
  // CHECK-NOT: ttg.memdesc_trans
  tt.func public @a_dot_outside_the_scope_stays(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %turned = tt.trans %tile {order = array<i32: 1, 0>} : !tile -> tensor<64x64xf16, #turned>
      %buffer = ttg.local_alloc %turned : (tensor<64x64xf16, #turned>) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    }
    tt.return %result : !sum
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --overlap-softmax --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
!p = tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @both_dots_are_issued_before_softmax
  // CHECK: math.exp2
  // CHECK: scf.for
  // CHECK-COUNT-2: ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK-NEXT: ttng.warp_group_dot_wait {{.*}}pendings = 1
  // CHECK: math.exp2
  // CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 0
  tt.func public @both_dots_are_issued_before_softmax(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{the register work overlaps the last trip's dots}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to !half
      %p = ttg.convert_layout %narrow : !half -> !p
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_bare_product_has_no_register_work
  // CHECK-NOT: isAsync
  // CHECK-NOT: ttng.warp_group_dot_wait
  tt.func public @a_bare_product_has_no_register_work(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_slot
  // CHECK-NOT: isAsync
  // CHECK-NOT: ttng.warp_group_dot_wait
  tt.func public @one_slot(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{the register work does not overlap the dots: the loader cannot be a trip ahead}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to !half
      %p = ttg.convert_layout %narrow : !half -> !p
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, lc.plan = {options = {num_stages = 1}}}
    tt.return %result : !sum
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
!p = tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @several_programs_fit
  // CHECK-NOT: isAsync
  // CHECK-NOT: ttng.warp_group_dot_wait
  tt.func public @several_programs_fit(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{the register work does not overlap the dots: another program on the multiprocessor fills the gaps}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to !half
      %p = ttg.convert_layout %narrow : !half -> !p
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, lc.plan = {options = {num_stages = 2}}}
    tt.return %result : !sum
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
!p = tensor<128x128xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @too_many_registers
  // CHECK-NOT: isAsync
  // CHECK-NOT: ttng.warp_group_dot_wait
  tt.func public @too_many_registers(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{the register work does not overlap the dots: it would need}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to !half
      %p = ttg.convert_layout %narrow : !half -> !p
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

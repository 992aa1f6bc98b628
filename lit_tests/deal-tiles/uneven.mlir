// RUN: layoutc-opt %s --open-scopes --deal-tiles="multiprocessors=132" --split-input-file | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --deal-tiles="multiprocessors=132 deal=strided" --split-input-file \
// RUN:   | FileCheck %s --check-prefix=STRIDED

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @trips_from_memory_get_halving_shares
  // CHECK: arith.shrsi
  // CHECK: scf.if
  // CHECK: lc.scope
  // CHECK: scf.for
  // CHECK: tt.load
  // CHECK: tt.descriptor_load
  // CHECK: } {lc.programs
  // STRIDED-LABEL: @trips_from_memory_get_halving_shares
  // STRIDED-NOT: arith.shrsi
  // STRIDED: } {lc.programs
  tt.func public @trips_from_memory_get_halving_shares(%a: !desc, %c: !desc, %lengths: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %place = tt.addptr %lengths, %x : !tt.ptr<i32>, i32
    %n = tt.load %place : !tt.ptr<i32>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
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
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @an_early_return_skips_a_tile_and_a_descriptor_is_made_once
  // CHECK-NOT: cf.cond_br
  // CHECK: tt.make_tensor_descriptor
  // CHECK: lc.scope
  // CHECK: scf.for
  // CHECK: %[[EMPTY:.+]] = arith.cmpi eq
  // CHECK-NEXT: scf.if %[[EMPTY]] {
  // CHECK-NEXT: } else {
  // CHECK: tt.descriptor_store
  // CHECK-NEXT: }
  // CHECK-NEXT: } {lc.programs
  tt.func public @an_early_return_skips_a_tile_and_a_descriptor_is_made_once(%base: !tt.ptr<f16>, %c: !desc, %lengths: !tt.ptr<i32>, %size: i32, %stride: i64) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %place = tt.addptr %lengths, %x : !tt.ptr<i32>, i32
    %n = tt.load %place : !tt.ptr<i32>
    %empty = arith.cmpi eq, %n, %c0 : i32
    cf.cond_br %empty, ^done, ^work
  ^done:
    tt.return
  ^work:
    %c1 = arith.constant 1 : i64
    %a = tt.make_tensor_descriptor %base, [%size, %size], [%stride, %c1] : <f16>, !desc
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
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
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_tile_that_is_searched_for_would_hold_up_the_loader
  // CHECK-NOT: tt.get_num_programs
  // CHECK: lc.scope
  tt.func public @a_tile_that_is_searched_for_would_hold_up_the_loader(%a: !desc, %c: !desc, %lengths: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %row = scf.while (%i = %c0) : (i32) -> i32 {
      %place = tt.addptr %lengths, %i : !tt.ptr<i32>, i32
      %end = tt.load %place : !tt.ptr<i32>
      %before = arith.cmpi slt, %end, %x : i32
      scf.condition(%before) %i : i32
    } do {
    ^bb0(%j: i32):
      %later = arith.addi %j, %c64 : i32
      scf.yield %later : i32
    }
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%row, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
  }
}

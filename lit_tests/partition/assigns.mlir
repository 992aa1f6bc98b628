// RUN: layoutc-opt %s --open-scopes --partition --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_load_goes_to_a_worker
  // CHECK: lc.scope {{.*}}}, roles = ["compute", "load"]}
  // CHECK: tt.descriptor_load {{.*}} {ttg.partition = array<i32: 1>}
  // CHECK-NEXT: ttg.local_alloc {{.*}} {ttg.partition = array<i32: 0>}
  // CHECK-NEXT: ttng.warp_group_dot {{.*}} {ttg.partition = array<i32: 0>}
  tt.func public @the_load_goes_to_a_worker(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @index_arithmetic_is_repeated_where_it_is_needed
  // CHECK: %both = arith.addi {{.*}} {ttg.partition = array<i32: 0, 1>}
  // CHECK: %loader = arith.muli {{.*}} {ttg.partition = array<i32: 1>}
  tt.func public @index_arithmetic_is_repeated_where_it_is_needed(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %both = arith.addi %k, %n : i32
      %loader = arith.muli %k, %n : i32
      %tile = tt.descriptor_load %a[%both, %loader] : !desc -> !tile
      tt.descriptor_store %c[%c0, %both], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_load_that_may_be_overwritten_stays_with_the_consumer
  // CHECK: tt.descriptor_load %a{{.*}} {ttg.partition = array<i32: 1>}
  // CHECK: tt.descriptor_load %c{{.*}} {ttg.partition = array<i32: 0>}
  tt.func public @a_load_that_may_be_overwritten_stays_with_the_consumer(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %new_tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      // expected-remark @below {{this load does not run ahead}}
      %old_tile = tt.descriptor_load %c[%c0, %c0] : !desc -> !tile
      %tile = arith.addf %new_tile, %old_tile : !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_dead_load_goes
  // CHECK-NOT: tt.descriptor_load %b
  // CHECK: tt.descriptor_load %a
  tt.func public @a_dead_load_goes(%a: !desc, %b: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %dead_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#rows = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #rows>
!accumulator = !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @a_queued_mma_has_a_worker_of_its_own
  // CHECK: tt.descriptor_load {{.*}} {ttg.partition = array<i32: 2>}
  // CHECK: ttng.tc_gen5_mma {{.*}} {ttg.partition = array<i32: 1>}
  tt.func public @a_queued_mma_has_a_worker_of_its_own(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
    %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
    %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %false, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
      scf.yield %true, %next : i1, !ttg.async.token
    } {tt.warp_specialize}
    %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
    tt.return %result : !sum
  }
}

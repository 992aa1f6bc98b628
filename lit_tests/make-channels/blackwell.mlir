// RUN: layoutc-opt %s --open-scopes --simplify-accumulators --partition --place-buffers --make-channels \
// RUN:   | FileCheck %s --implicit-check-not=async.token

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
#rows = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!sum = tensor<64x64xf32, #rows>
!accumulator = !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @read_once_after_the_loop
  // CHECK: ttng.tmem_store
  // CHECK: lc.scope {{.*}}roles = ["compute", "mma", "load"]
  // CHECK: lc.acquire @a {ttg.partition = array<i32: 2>}
  // CHECK: lc.publish @a copies
  // CHECK: %[[SLOT:.*]] = lc.wait @a {ttg.partition = array<i32: 1>}
  // CHECK-NEXT: ttng.tc_gen5_mma %[[SLOT]], %[[SLOT]], {{.*}}is_async
  // CHECK-NEXT: lc.release @a mmas
  // CHECK: lc.publish @done mmas
  // CHECK-NEXT: lc.wait @done {ttg.partition = array<i32: 0>}
  // CHECK: ttng.tmem_load
  tt.func public @read_once_after_the_loop(%a: !desc, %n: i32) -> !sum {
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
    %sum, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
    tt.return %sum : !sum
  }

  // The scope grows to the tile loop, and the accumulator becomes a ring of two.
  // CHECK-LABEL: @one_accumulator_a_tile
  // CHECK: lc.channel @acc depth 2 {buffers = [!accumulator]}
  // CHECK: lc.scope
  // CHECK-NEXT: scf.for
  // CHECK: lc.acquire @acc
  // CHECK-NEXT: scf.for
  // CHECK: lc.publish @acc mmas
  // CHECK: %[[SLOT:.*]] = lc.wait @acc
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: ttng.tmem_store %zero, %[[SLOT]]
  // CHECK: ttng.tmem_load %[[SLOT]]
  // CHECK-NEXT: lc.release @acc now
  tt.func public @one_accumulator_a_tile(%a: !desc, %n: i32, %out: tensor<64x64x!tt.ptr<f32>, #rows>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
      %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
      %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %false, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
        scf.yield %true, %next : i1, !ttg.async.token
      } {tt.warp_specialize}
      %sum, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
      tt.store %out, %sum : tensor<64x64x!tt.ptr<f32>, #rows>
    }
    tt.return
  }
}

// RUN: layoutc-opt %s --open-scopes --fold-views --size-consumers --simplify-accumulators \
// RUN:   --partition --verify-diagnostics \
// RUN:   | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 128], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #rows>
!accumulator = !ttg.memdesc<128x128xf32, #tmem, #ttng.tensor_memory, mutable>
!row = tensor<128xf32, #ttg.slice<{dim = 1, parent = #rows}>>
!column = tensor<128x1xf32, #rows>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @the_factor_is_made_before_the_other_work
  // CHECK: roles = ["compute", "mma", "load", "rescale"]
  // CHECK: %factor = math.exp2 %peak {ttg.partition = array<i32: 0>}
  // CHECK: %weights = math.exp2 %s {ttg.partition = array<i32: 0>}
  // CHECK: %spread = {{.*}} {ttg.partition = array<i32: 3>}
  // CHECK: %old = {{.*}} {ttg.partition = array<i32: 3>}
  // CHECK: %new = {{.*}} {ttg.partition = array<i32: 3>}
  // CHECK: ttng.tmem_store %new, {{.*}} {ttg.partition = array<i32: 3>}
  tt.func public @the_factor_is_made_before_the_other_work(%a: !desc, %n: i32) -> (!sum, !sum) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    %other = scf.for %k = %c0 to %n step %c128 iter_args(%total = %zero) -> !sum : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.tmem_alloc : () -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %scores, %false, %true : !buffer, !buffer, !accumulator
      %s = ttng.tmem_load %scores : !accumulator -> !sum
      %peak = "tt.reduce"(%s) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (!sum) -> !row
      %weights = math.exp2 %s : !sum
      %next = arith.addf %total, %weights : !sum
      %factor = math.exp2 %peak : !row
      %column = tt.expand_dims %factor {axis = 1 : i32} : !row -> !column
      %spread = tt.broadcast %column : !column -> !sum
      %old = ttng.tmem_load %acc : !accumulator -> !sum
      %new = arith.mulf %old, %spread : !sum
      ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result, %other : !sum, !sum
  }

  // CHECK-LABEL: @a_product_stays_with_its_sum
  // CHECK: %new = {{.*}} {ttg.partition = array<i32: 0>}
  tt.func public @a_product_stays_with_its_sum(%a: !desc, %n: i32) -> (!sum, !sum) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    %other = scf.for %k = %c0 to %n step %c128 iter_args(%total = %zero) -> !sum : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.tmem_alloc : () -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %scores, %false, %true : !buffer, !buffer, !accumulator
      %s = ttng.tmem_load %scores : !accumulator -> !sum
      %peak = "tt.reduce"(%s) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (!sum) -> !row
      %weights = math.exp2 %s : !sum
      %next = arith.addf %total, %weights : !sum
      %factor = arith.mulf %peak, %peak : !row
      %column = tt.expand_dims %factor {axis = 1 : i32} : !row -> !column
      %spread = tt.broadcast %column : !column -> !sum
      %old = ttng.tmem_load %acc : !accumulator -> !sum
      // expected-remark @below {{no 'rescale' worker: a channel would part this sum from the product}}
      %new = arith.addf %old, %spread : !sum
      ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
      scf.yield %next : !sum
    } {tt.warp_specialize, lc.plan = {roles = ["compute", "mma", "load", "rescale"]}}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result, %other : !sum, !sum
  }

  // CHECK-LABEL: @no_whole_tile_crosses
  // CHECK: %new = {{.*}} {ttg.partition = array<i32: 0>}
  tt.func public @no_whole_tile_crosses(%a: !desc, %n: i32) -> (!sum, !sum) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    %other = scf.for %k = %c0 to %n step %c128 iter_args(%total = %zero) -> !sum : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.tmem_alloc : () -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %scores, %false, %true : !buffer, !buffer, !accumulator
      %s = ttng.tmem_load %scores : !accumulator -> !sum
      %peak = "tt.reduce"(%s) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (!sum) -> !row
      // expected-remark @below {{no 'rescale' worker: it needs a whole tile}}
      %weights = math.exp2 %s : !sum
      %next = arith.addf %total, %weights : !sum
      %factor = math.exp2 %peak : !row
      %column = tt.expand_dims %factor {axis = 1 : i32} : !row -> !column
      %spread = tt.broadcast %column : !column -> !sum
      %old = ttng.tmem_load %acc : !accumulator -> !sum
      %scaled = arith.mulf %old, %spread : !sum
      %new = arith.maxnumf %scaled, %weights : !sum
      ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
      scf.yield %next : !sum
    } {tt.warp_specialize, lc.plan = {roles = ["compute", "mma", "load", "rescale"]}}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result, %other : !sum, !sum
  }
}

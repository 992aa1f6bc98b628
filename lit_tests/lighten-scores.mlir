// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --lighten-scores --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!peaks = tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>
!range = tensor<64xi32, #ttg.slice<{dim = 0, parent = #mma}>>
!row = tensor<1x64xi32, #mma>
!mask = tensor<64x64xi1, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_mask_is_applied_only_where_it_hides_something
  // CHECK: %[[SCORES:.+]] = ttng.warp_group_dot
  // CHECK-NOT: arith.select
  // CHECK: %[[MASKED:.+]] = scf.if
  // CHECK-NEXT: scf.yield %[[SCORES]]
  // CHECK-NEXT: } else {
  // CHECK: arith.select %{{.+}}, %[[SCORES]], %zero
  // CHECK: arith.maxnumf %sum, %[[MASKED]]
  tt.func public @the_mask_is_applied_only_where_it_hides_something(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %range = tt.make_range {start = 0 : i32, end = 64 : i32} : !range
      %columns = tt.expand_dims %range {axis = 0 : i32} : !range -> !row
      %limit = tt.splat %k : i32 -> !row
      %inside = arith.cmpi slt, %columns, %limit : !row
      %mask = tt.broadcast %inside : tensor<1x64xi1, #mma> -> !mask
      %masked = arith.select %mask, %scores, %zero : !mask, !sum
      %next = arith.maxnumf %sum, %masked : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_unknown_mask_is_always_applied
  // CHECK-NOT: scf.if
  // CHECK: arith.select %mask
  tt.func public @an_unknown_mask_is_always_applied(%a: !desc, %n: i32, %mask: !mask) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %masked = arith.select %mask, %scores, %zero : !mask, !sum
      %next = arith.maxnumf %sum, %masked : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @the_maxima_are_scaled_and_not_the_scores
  // CHECK: %[[SCORES:.+]] = ttng.warp_group_dot
  // CHECK: arith.cmpf ogt, %x
  // CHECK: %[[UNSCALED:.+]] = scf.if
  // CHECK-NEXT: scf.yield %[[SCORES]]
  // CHECK: %[[PEAKS:.+]] = "tt.reduce"(%[[UNSCALED]])
  // CHECK: arith.mulf %[[PEAKS]]
  tt.func public @the_maxima_are_scaled_and_not_the_scores(%a: !desc, %x: f32, %n: i32, %start: !peaks) -> !peaks {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!peaks) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %factor = tt.splat %x : f32 -> !sum
      %scaled = arith.mulf %scores, %factor : !sum
      %peaks = "tt.reduce"(%scaled) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.maxnumf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !peaks
      %new = arith.maxnumf %old, %peaks : !peaks
      scf.yield %new : !peaks
    } {tt.warp_specialize}
    tt.return %result : !peaks
  }

  // CHECK-LABEL: @a_sum_is_scaled_first
  // CHECK-NOT: scf.if
  // CHECK: "tt.reduce"(%scaled)
  tt.func public @a_sum_is_scaled_first(%a: !desc, %x: f32, %n: i32, %start: !peaks) -> !peaks {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!peaks) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %factor = tt.splat %x : f32 -> !sum
      %scaled = arith.mulf %scores, %factor : !sum
      %peaks = "tt.reduce"(%scaled) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !peaks
      %new = arith.maxnumf %old, %peaks : !peaks
      scf.yield %new : !peaks
    } {tt.warp_specialize}
    tt.return %result : !peaks
  }
}

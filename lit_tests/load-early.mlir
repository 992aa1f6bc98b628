// RUN: layoutc-opt %s --open-scopes --load-early --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!pointers = tensor<64x64x!tt.ptr<f32>, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_bias_is_loaded_before_the_dot
  // CHECK: %[[BIAS:.+]] = tt.load
  // CHECK-NEXT: ttng.warp_group_dot
  // CHECK-NOT: tt.load
  // CHECK: tt.splat %[[BIAS]]
  tt.func public @a_bias_is_loaded_before_the_dot(%a: !desc, %in: !tt.ptr<f32>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      %bias = tt.load %in : !tt.ptr<f32>
      %spread = tt.splat %bias : f32 -> !sum
      %biased = arith.addf %next, %spread : !sum
      scf.yield %biased : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @it_stays_behind_a_store_to_the_same_place
  // CHECK: ttng.warp_group_dot
  // CHECK: tt.store
  // CHECK: tt.load
  tt.func public @it_stays_behind_a_store_to_the_same_place(%a: !desc, %in: !tt.ptr<f32>, %x: f32, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      tt.store %in, %x : !tt.ptr<f32>
      %bias = tt.load %in : !tt.ptr<f32>
      %spread = tt.splat %bias : f32 -> !sum
      %biased = arith.addf %next, %spread : !sum
      scf.yield %biased : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_whole_tile_would_hold_too_many_registers
  // CHECK: ttng.warp_group_dot
  // CHECK: tt.load
  tt.func public @a_whole_tile_would_hold_too_many_registers(%a: !desc, %n: i32, %from: !pointers) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      %bias = tt.load %from : !pointers
      %biased = arith.addf %next, %bias : !sum
      tt.store %from, %biased : !pointers
      scf.yield %biased : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @it_stays_outside_the_scope
  // CHECK: ttng.warp_group_dot
  // CHECK: tt.load
  tt.func public @it_stays_outside_the_scope(%a: !desc, %in: !tt.ptr<f32>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      %bias = tt.load %in : !tt.ptr<f32>
      %spread = tt.splat %bias : f32 -> !sum
      %biased = arith.addf %next, %spread : !sum
      scf.yield %biased : !sum
    }
    tt.return %result : !sum
  }
}

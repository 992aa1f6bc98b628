// RUN: layoutc-opt %s --open-scopes --prefetch-scalars | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_scale_becomes_a_tensor
  // CHECK: %[[LOADED:.+]] = tt.load {{.*}} : tensor<1x!tt.ptr<f32>
  // CHECK: %[[SCALE:.+]] = tt.unsplat %[[LOADED]]
  // CHECK-NEXT: tt.splat %[[SCALE]]
  tt.func public @a_scale_becomes_a_tensor(%a: !desc, %n: i32, %in: !tt.ptr<f32>) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %scale = tt.load %in : !tt.ptr<f32>
      %spread = tt.splat %scale : f32 -> !sum
      %next = arith.mulf %dot, %spread : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_is_not_zero_behind_its_mask_stays_a_scalar
  // CHECK: tt.load %in, %live, %other : !tt.ptr<f32>
  tt.func public @one_that_is_not_zero_behind_its_mask_stays_a_scalar(%a: !desc, %n: i32, %in: !tt.ptr<f32>, %live: i1, %other: f32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %scale = tt.load %in, %live, %other : !tt.ptr<f32>
      %spread = tt.splat %scale : f32 -> !sum
      %next = arith.mulf %dot, %spread : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_that_decides_something_stays_a_scalar
  // CHECK: tt.load %in : !tt.ptr<f32>
  tt.func public @one_that_decides_something_stays_a_scalar(%a: !desc, %n: i32, %in: !tt.ptr<f32>, %least: f32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %scale = tt.load %in : !tt.ptr<f32>
      %large = arith.cmpf ogt, %scale, %least : f32
      %next = arith.select %large, %dot, %sum : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

// RUN: layoutc-opt %s --open-scopes --fold-scales | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --fold-scales=exact-floats=true | FileCheck %s --check-prefix=EXACT

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
#columns = #ttg.slice<{dim = 0, parent = #mma}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @constants_become_one
  // CHECK: %[[BOTH:.+]] = arith.constant 1.5{{0*}}e+00 : f32
  // CHECK: %[[SPREAD:.+]] = tt.splat %[[BOTH]]
  // CHECK: arith.mulf %dot, %[[SPREAD]]
  // CHECK-NOT: arith.mulf
  // EXACT-LABEL: @constants_become_one
  // EXACT: arith.mulf %once, %second
  tt.func public @constants_become_one(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = arith.constant dense<0.5> : !sum
    %second = arith.constant dense<3.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %once = arith.mulf %dot, %first : !sum
      %twice = arith.mulf %once, %second : !sum
      %next = arith.addf %sum, %twice : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_constant_passes_a_mask
  // CHECK: %[[SCALED:.+]] = arith.mulf %dot,
  // CHECK-NOT: arith.mulf %[[SCALED]]
  // CHECK: arith.select %mask, %[[SCALED]],
  tt.func public @a_constant_passes_a_mask(%a: !desc, %n: i32, %mask: tensor<64x64xi1, #mma>) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = arith.constant dense<0.5> : !sum
    %second = arith.constant dense<3.0> : !sum
    %hidden = arith.constant dense<0xFF800000> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %once = arith.mulf %dot, %first : !sum
      %seen = arith.select %mask, %once, %hidden : tensor<64x64xi1, #mma>, !sum
      %twice = arith.mulf %seen, %second : !sum
      %next = arith.addf %sum, %twice : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_huge_constant_keeps_its_place
  // CHECK: arith.mulf %dot, %first
  // CHECK: arith.mulf %once, %second
  tt.func public @a_huge_constant_keeps_its_place(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = arith.constant dense<1.0e30> : !sum
    %second = arith.constant dense<3.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %once = arith.mulf %dot, %first : !sum
      %twice = arith.mulf %once, %second : !sum
      %next = arith.addf %sum, %twice : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_exponential_keeps_its_place
  // CHECK: arith.mulf %dot, %first
  // CHECK: arith.mulf %once, %second
  tt.func public @an_exponential_keeps_its_place(%a: !desc, %n: i32, %x: f32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %power = math.exp2 %x : f32
    %first = tt.splat %power : f32 -> !sum
    %second = arith.constant dense<3.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %once = arith.mulf %dot, %first : !sum
      %twice = arith.mulf %once, %second : !sum
      %next = arith.addf %sum, %twice : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_exact_product_that_is_both_fused_and_rounded_stays_exact
  // CHECK: arith.mulf %dot, %first
  // CHECK: arith.mulf %once, %second
  tt.func public @an_exact_product_that_is_both_fused_and_rounded_stays_exact(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = arith.constant dense<3.0> : !sum
    %second = arith.constant dense<2.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %once = arith.mulf %dot, %first : !sum
      %twice = arith.mulf %once, %second : !sum
      %peak = arith.maxnumf %sum, %twice : !sum
      %next = arith.subf %twice, %peak : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_vector_from_one_address_joins_the_rows
  // CHECK: scf.for
  // CHECK: %[[FIRST:.+]] = tt.load {{.*}} : !tt.ptr<f32>
  // CHECK-NOT: arith.cmpi
  // CHECK: arith.select %[[UNIFORM:.+]], %[[FIRST]],
  // CHECK: %[[TILE:.+]] = scf.if %[[UNIFORM]]
  // CHECK-NEXT: scf.yield %dot
  // CHECK: arith.mulf %dot,
  // CHECK: arith.mulf %[[TILE]],
  // CHECK-NOT: arith.mulf
  tt.func public @a_vector_from_one_address_joins_the_rows(%a: !desc, %n: i32, %rows: tensor<64x1xf32, #mma>, %scales: !tt.ptr<f32>, %group: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %lanes = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #columns>
    %size = tt.splat %group : i32 -> tensor<64xi32, #columns>
    %groups = arith.divsi %lanes, %size : tensor<64xi32, #columns>
    %base = tt.splat %scales : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #columns>
    %at = tt.addptr %base, %groups : tensor<64x!tt.ptr<f32>, #columns>, tensor<64xi32, #columns>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %dot = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %scale = tt.load %at : tensor<64x!tt.ptr<f32>, #columns>
      %thin = tt.expand_dims %scale {axis = 0 : i32} : tensor<64xf32, #columns> -> tensor<1x64xf32, #mma>
      %first = tt.broadcast %rows : tensor<64x1xf32, #mma> -> !sum
      %second = tt.broadcast %thin : tensor<1x64xf32, #mma> -> !sum
      %once = arith.mulf %dot, %first : !sum
      %twice = arith.mulf %once, %second : !sum
      %next = arith.addf %sum, %twice : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}

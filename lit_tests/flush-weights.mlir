// RUN: layoutc-opt %s --open-scopes --flush-weights | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --flush-weights=exact-floats=true | FileCheck %s --check-prefix=EXACT
// EXACT-NOT: math.exp2

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!vector = tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @scores_less_their_maximum
  // CHECK: %[[LOG2_E:.+]] = arith.constant dense<1.44269
  // CHECK: %[[SCALED:.+]] = arith.mulf %exponents, %[[LOG2_E]]
  // CHECK: math.exp2 %[[SCALED]]
  tt.func public @scores_less_their_maximum(%a: !desc, %n: i32, %start: !vector) -> !vector {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!vector) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %peaks = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.maxnumf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      %column = tt.expand_dims %peaks {axis = 1 : i32} : !vector -> tensor<64x1xf32, #mma>
      %spread = tt.broadcast %column : tensor<64x1xf32, #mma> -> !sum
      %exponents = arith.subf %scores, %spread : !sum
      %weights = math.exp %exponents : !sum
      %new = "tt.reduce"(%weights) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      scf.yield %new : !vector
    } {tt.warp_specialize}
    tt.return %result : !vector
  }

  // CHECK-LABEL: @scores_less_anything_else
  // CHECK: math.exp %exponents
  tt.func public @scores_less_anything_else(%a: !desc, %n: i32, %start: !vector) -> !vector {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!vector) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %column = tt.expand_dims %old {axis = 1 : i32} : !vector -> tensor<64x1xf32, #mma>
      %spread = tt.broadcast %column : tensor<64x1xf32, #mma> -> !sum
      %exponents = arith.subf %scores, %spread : !sum
      %weights = math.exp %exponents : !sum
      %new = "tt.reduce"(%weights) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      scf.yield %new : !vector
    } {tt.warp_specialize}
    tt.return %result : !vector
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions \
// RUN:   --defer-reductions | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions \
// RUN:   --defer-reductions=exact-floats=true | FileCheck %s --check-prefix=EXACT

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!vector = tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_thread_keeps_one_part_of_each_row
  // CHECK: arith.constant dense<-0.0{{.*}}> : tensor<64x8xf32
  // CHECK: tt.reshape %scores {{.*}} -> tensor<64x8x4x2xf32
  // CHECK: %[[PARTS:.+]] = arith.addf {{.*}} : tensor<64x4xf32
  // CHECK: scf.yield %[[PARTS]]
  // CHECK: "tt.reduce"
  // EXACT-LABEL: @a_thread_keeps_one_part_of_each_row
  // EXACT: "tt.reduce"(%scores)
  tt.func public @a_thread_keeps_one_part_of_each_row(%a: !desc, %n: i32, %start: !vector) -> !vector {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!vector) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %sums = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      %new = arith.addf %old, %sums : !vector
      scf.yield %new : !vector
    } {tt.warp_specialize}
    tt.return %result : !vector
  }

  // CHECK-LABEL: @each_part_is_rescaled
  // CHECK: arith.select {{.*}} tensor<64x8xf32, #mma>
  // CHECK: tt.reshape %weights {{.*}} -> tensor<64x8x4x2xf32
  // CHECK: %[[SCALED:.+]] = arith.mulf {{.*}} : tensor<64x4xf32
  // CHECK: %[[PARTS:.+]] = arith.addf %[[SCALED]]
  // CHECK: scf.yield %[[PARTS]]
  // CHECK: "tt.reduce"
  tt.func public @each_part_is_rescaled(%a: !desc, %n: i32, %start: !vector, %factor: !vector) -> !vector {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!vector) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %sums = "tt.reduce"(%weights) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      %scaled = arith.mulf %old, %factor : !vector
      %new = arith.addf %scaled, %sums : !vector
      scf.yield %new : !vector
    } {tt.warp_specialize}
    tt.return %result : !vector
  }

  // CHECK-LABEL: @a_sum_that_is_read_twice_stays
  // CHECK: "tt.reduce"(%scores)
  tt.func public @a_sum_that_is_read_twice_stays(%a: !desc, %n: i32, %start: !vector) -> !vector {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%old = %start) -> (!vector) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %sums = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        tt.reduce.return %both : f32
      }) : (!sum) -> !vector
      %scaled = arith.mulf %old, %sums : !vector
      %new = arith.addf %scaled, %sums : !vector
      scf.yield %new : !vector
    } {tt.warp_specialize}
    tt.return %result : !vector
  }
}

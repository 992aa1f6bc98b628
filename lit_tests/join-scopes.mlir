// RUN: layoutc-opt %s --open-scopes --join-scopes | FileCheck %s
// RUN: layoutc-opt %s --plan-specialization="join-scopes=false" --open-scopes --join-scopes \
// RUN:   | FileCheck %s --check-prefix=OFF

// OFF-COUNT-8: lc.scope

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @loops_in_sequence
  // CHECK: %[[SUM:.+]] = lc.scope -> (!sum) {{.*}}joined = true
  // CHECK-NOT: lc.scope
  // CHECK: scf.for
  // CHECK: tt.load %more
  // CHECK-NOT: lc.scope
  // CHECK: scf.for
  // CHECK: tt.return %[[SUM]]
  tt.func public @loops_in_sequence(%a: !desc, %more: !tt.ptr<i32>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %m = tt.load %more : !tt.ptr<i32>
    %second = scf.for %k = %c0 to %m step %c64 iter_args(%sum = %first) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %second : !sum
  }

  // CHECK-LABEL: @loops_in_two_arms
  // CHECK: lc.scope
  // CHECK-NEXT: scf.if
  // CHECK-NOT: lc.scope
  tt.func public @loops_in_two_arms(%a: !desc, %flag: i1, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %second = scf.if %flag -> (!sum) {
      %left = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      } {tt.warp_specialize}
      scf.yield %left : !sum
    } else {
      %right = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c64, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      } {tt.warp_specialize}
      scf.yield %right : !sum
    }
    tt.return %second : !sum
  }

  // CHECK-LABEL: @a_store_between_them_may_change_what_the_second_reads
  // CHECK-COUNT-2: lc.scope
  tt.func public @a_store_between_them_may_change_what_the_second_reads(%a: !desc, %c: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %first : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    %second = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %second : !sum
  }

  // CHECK-LABEL: @each_asks_for_its_own_depth
  // CHECK-COUNT-2: lc.scope
  tt.func public @each_asks_for_its_own_depth(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %second = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %first) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %second : !sum
  }
}

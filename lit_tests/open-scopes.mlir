// RUN: layoutc-opt %s --open-scopes --verify-diagnostics | FileCheck %s
// RUN: layoutc-opt %s --open-scopes="first-only=true num-stages=2 assume-disjoint=false" \
// RUN:   | FileCheck %s --check-prefix=OPTIONS
// RUN: layoutc-opt %s --open-scopes --open-scopes | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_scope_takes_over_the_plan_and_the_results
  // CHECK: %[[OUTER:.+]] = lc.scope -> (!sum) attributes {stages = 3 : i32, lc.plan = {after = "open-scopes"
  // CHECK-NEXT: %[[INNER:.+]] = scf.for
  // CHECK: } {lc.pipelined, tt.num_stages = 0 : i32}
  // CHECK-NEXT: lc.yield %[[INNER]]
  // CHECK: tt.return %[[OUTER]]
  tt.func public @the_scope_takes_over_the_plan_and_the_results(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @two_loops
  // CHECK-COUNT-2: lc.scope
  // OPTIONS-LABEL: @two_loops
  // OPTIONS: lc.scope -> (!sum) attributes {stages = 2 : i32, disjoint = false
  // OPTIONS-NOT: lc.scope
  // OPTIONS: } {tt.warp_specialize
  tt.func public @two_loops(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %second = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %both = arith.addf %result, %second : !sum
    tt.return %both : !sum
  }

  // CHECK-LABEL: @tritons_partitions_and_schedule_go
  // CHECK: lc.scope
  // CHECK-NOT: ttg.partition
  // CHECK-NOT: loop.stage
  tt.func public @tritons_partitions_and_schedule_go(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] {ttg.partition = array<i32: 5>} : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile {loop.stage = 2 : i32} : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @an_unmarked_loop_stays
  // CHECK-NOT: lc.scope
  tt.func public @an_unmarked_loop_stays(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    }
    tt.return
  }

  // CHECK-LABEL: @a_declined_loop_loses_its_mark
  // CHECK-NOT: lc.scope
  // CHECK-NOT: tt.warp_specialize
  tt.func public @a_declined_loop_loses_its_mark(%out: !tt.ptr<f32>, %x: f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{it has no load of a tile that could run ahead}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      tt.store %out, %x : !tt.ptr<f32>
    } {tt.warp_specialize}
    tt.return
  }
}

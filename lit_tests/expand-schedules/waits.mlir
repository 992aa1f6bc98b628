// RUN: layoutc-opt %s --expand-schedules --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=lc.stage

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_late_release_needs_no_prologue
  // CHECK-NOT: ttng.warp_group_dot
  // CHECK: scf.for {{.*}} %[[HOLDING:holding]] = %false
  // CHECK: %[[RUNNING:.+]] = ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK-NEXT: ttng.warp_group_dot_wait %[[RUNNING]] {pendings = 1
  // CHECK-NEXT: lc.release @a now if %[[HOLDING]]
  // CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 0
  // CHECK-NEXT: lc.release @a now
  tt.func public @a_late_release_needs_no_prologue(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %next = ttng.warp_group_dot %slot, %slot, %sum {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 1 : i32, lc.order = 2 : i32}
        scf.yield %next : !sum
      }
      ttg.warp_yield %total : !sum
    }
    partition0(%trips: i32) num_warps(1) {
      %first = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      scf.for %k = %first to %trips step %step : i32 {
        %empty = lc.acquire @a : !slot
        lc.publish @a now
      }
      ttg.warp_return
    } : (i32) -> !sum
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_dot_that_is_needed_at_once_stays_synchronous
  // CHECK-NOT: isAsync
  // CHECK-NOT: ttng.warp_group_dot_wait
  tt.func public @a_dot_that_is_needed_at_once_stays_synchronous(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %next = ttng.warp_group_dot %slot, %slot, %sum {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 0 : i32, lc.order = 2 : i32}
        scf.yield %next : !sum
      }
      ttg.warp_yield %total : !sum
    }
    partition0(%trips: i32) num_warps(1) {
      %first = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      scf.for %k = %first to %trips step %step : i32 {
        %empty = lc.acquire @a : !slot
        lc.publish @a now
      }
      ttg.warp_return
    } : (i32) -> !sum
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_unrolled_loop_has_a_branch_for_the_odd_trip
  // CHECK: scf.for
  // CHECK-COUNT-2: ttng.warp_group_dot %
  // CHECK: scf.yield
  // CHECK-NOT: lc.unrolled
  // CHECK: scf.if
  // CHECK: ttng.warp_group_dot %
  // CHECK: } else {
  tt.func public @an_unrolled_loop_has_a_branch_for_the_odd_trip(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %next = ttng.warp_group_dot %slot, %slot, %sum {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 0 : i32, lc.order = 2 : i32}
        scf.yield %next : !sum
      } {lc.unrolled}
      ttg.warp_yield %total : !sum
    }
    partition0(%trips: i32) num_warps(1) {
      %first = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      scf.for %k = %first to %trips step %step : i32 {
        %empty = lc.acquire @a : !slot
        lc.publish @a now
      }
      ttg.warp_return
    } : (i32) -> !sum
    tt.return %result : !sum
  }
}

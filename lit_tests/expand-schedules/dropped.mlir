// RUN: layoutc-opt %s --expand-schedules --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=lc.stage

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_use_before_its_value
  // CHECK-NOT: scf.if
  // CHECK-NOT: lc.synchronous
  // CHECK-NOT: isAsync
  tt.func public @a_use_before_its_value(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        // expected-remark @below {{did not follow the schedule: 'arith.addf' must come after the 'math.exp2'}}
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %product = ttng.warp_group_dot %slot, %slot, %zero {lc.synchronous, lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 0 : i32, lc.order = 2 : i32}
        %weights = math.exp2 %product {lc.stage = 1 : i32, lc.order = 3 : i32} : !sum
        %next = arith.addf %sum, %weights {lc.stage = 0 : i32, lc.order = 4 : i32} : !sum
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

  // CHECK-LABEL: @a_slot_that_is_held_until_the_ring_has_gone_round
  // CHECK-NOT: scf.if
  // CHECK-NOT: lc.synchronous
  // CHECK-NOT: isAsync
  tt.func public @a_slot_that_is_held_until_the_ring_has_gone_round(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 1 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 1 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        // expected-remark @below {{did not follow the schedule: 'lc.wait' must come after the 'lc.release' of 1 trip(s) before}}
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

  // CHECK-LABEL: @two_ops_in_one_place
  // CHECK-NOT: scf.if
  // CHECK-NOT: lc.synchronous
  // CHECK-NOT: isAsync
  tt.func public @two_ops_in_one_place(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        // expected-remark @below {{did not follow the schedule: each op needs a stage, and an order of its own}}
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %next = ttng.warp_group_dot %slot, %slot, %sum {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 1 : i32, lc.order = 1 : i32}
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

  // CHECK-LABEL: @a_loader_keeps_its_order
  // CHECK-NOT: scf.if
  // CHECK-NOT: lc.unrolled
  // CHECK-NOT: isAsync
  tt.func public @a_loader_keeps_its_order(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a : !slot
        %next = ttng.warp_group_dot %slot, %slot, %sum : !slot * !slot -> !sum
        lc.release @a now
        scf.yield %next : !sum
      } {lc.unrolled}
      ttg.warp_yield %total : !sum
    }
    partition0(%trips: i32) num_warps(1) {
      %first = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      scf.for %k = %first to %trips step %step : i32 {
        // expected-remark @below {{its ops are not those of a loop with MMAs}}
        %empty = lc.acquire @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        lc.publish @a now {lc.stage = 0 : i32, lc.order = 1 : i32}
      }
      ttg.warp_return
    } : (i32) -> !sum
    tt.return %result : !sum
  }
}

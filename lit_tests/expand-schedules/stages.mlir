// RUN: layoutc-opt %s --expand-schedules --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=lc.stage

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @two_stages_need_one_trip
  // CHECK: %[[RUNS:.+]] = arith.cmpi slt, %c0, %n
  // CHECK: scf.if %[[RUNS]]
  // CHECK: ttng.warp_group_dot
  // CHECK: %[[FIRST:.+]] = math.exp2
  // CHECK-NEXT: %[[SECOND:.+]] = arith.addi %c0, %c1
  // CHECK-NEXT: %[[LOOP:.+]]:2 = scf.for %{{.+}} = %[[SECOND]] to %n
  // CHECK-SAME: iter_args(%[[SUM:.+]] = %zero, %[[EARLIER:.+]] = %[[FIRST]])
  // CHECK: %[[RUNNING:.+]] = ttng.warp_group_dot {{.*}}isAsync = true
  // CHECK: arith.addf %[[SUM]], %[[EARLIER]]
  // CHECK: %[[PRODUCT:.+]] = ttng.warp_group_dot_wait %[[RUNNING]] {pendings = 0
  // CHECK-NEXT: lc.release @a now
  // CHECK-NEXT: math.exp2 %[[PRODUCT]]
  // CHECK: arith.addf %[[LOOP]]#0, %[[LOOP]]#1
  // CHECK: } else {
  // CHECK-NEXT: scf.yield %zero
  tt.func public @two_stages_need_one_trip(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %product = ttng.warp_group_dot %slot, %slot, %zero {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 0 : i32, lc.order = 3 : i32}
        %weights = math.exp2 %product {lc.stage = 0 : i32, lc.order = 4 : i32} : !sum
        %next = arith.addf %sum, %weights {lc.stage = 1 : i32, lc.order = 2 : i32} : !sum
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

  // CHECK-LABEL: @three_stages_keep_the_loop_for_fewer_than_two_trips
  // CHECK: %[[RUNS:.+]] = arith.andi
  // CHECK: scf.if %[[RUNS]]
  // CHECK-COUNT-2: ttng.warp_group_dot %
  // CHECK: math.exp2
  // CHECK-NOT: arith.addf
  // CHECK: scf.for
  // CHECK: ttng.warp_group_dot %
  // CHECK: arith.addf
  // CHECK: math.exp2
  // CHECK: scf.yield
  // CHECK-NOT: ttng.warp_group_dot
  // CHECK: arith.addf
  // CHECK-NEXT: math.exp2
  // CHECK-NEXT: arith.addf
  // CHECK: } else {
  // CHECK-NEXT: scf.for %{{.+}} = %c0 to %n
  // CHECK-NOT: isAsync
  // CHECK: math.exp2
  // CHECK-NEXT: arith.addf
  tt.func public @three_stages_keep_the_loop_for_fewer_than_two_trips(%n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    lc.channel @a depth 3 {buffers = [!slot]}
    %result = ttg.warp_specialize(%n) attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "schedule-loops"}}
    default {
      %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> (!sum) : i32 {
        %slot = lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32} : !slot
        %product = ttng.warp_group_dot %slot, %slot, %zero {lc.stage = 0 : i32, lc.order = 1 : i32} : !slot * !slot -> !sum
        lc.release @a now {lc.stage = 0 : i32, lc.order = 4 : i32}
        %weights = math.exp2 %product {lc.stage = 1 : i32, lc.order = 3 : i32} : !sum
        %next = arith.addf %sum, %weights {lc.stage = 2 : i32, lc.order = 2 : i32} : !sum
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
}

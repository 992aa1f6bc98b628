// RUN: layoutc-opt %s --lower-channels --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=lc.

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_channel_becomes_a_ring_and_two_sets_of_barriers
  // CHECK: %[[RING:.+]] = ttg.local_alloc : () -> !ttg.memdesc<3x64x64xf16
  // CHECK: %[[FULL:.+]] = ttg.local_alloc : () -> !ttg.memdesc<3x1xi64
  // CHECK-COUNT-3: ttng.init_barrier
  // CHECK: %[[EMPTY:.+]] = ttg.local_alloc : () -> !ttg.memdesc<3x1xi64
  // CHECK-COUNT-3: ttng.init_barrier
  // CHECK: ttg.warp_specialize
  // CHECK: scf.for {{.*}} iter_args(
  // CHECK: %[[FILLED:.+]] = ttg.memdesc_index %[[FULL]][
  // CHECK: ttng.wait_barrier %[[FILLED]],
  // CHECK: %[[FREED:.+]] = ttg.memdesc_index %[[EMPTY]][
  // CHECK: ttng.arrive_barrier %[[FREED]], 1
  // CHECK: partition0
  // CHECK: %[[FREED:.+]] = ttg.memdesc_index %a_empty{{.*}}[
  // CHECK: ttng.wait_barrier %[[FREED]],
  // CHECK: %[[FILLED:.+]] = ttg.memdesc_index %a_full{{.*}}[
  // CHECK: ttng.arrive_barrier %[[FILLED]], 1
  // CHECK-COUNT-6: ttng.inval_barrier
  // CHECK: ttg.local_dealloc %[[RING]]
  tt.func public @a_channel_becomes_a_ring_and_two_sets_of_barriers() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "order-accesses"}}
    default {
      %lower = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      %upper = arith.constant 9 : i32
      scf.for %k = %lower to %upper step %step : i32 {
        %full = lc.wait @a : !slot
        lc.release @a now
      }
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %lower = arith.constant 0 : i32
      %step = arith.constant 1 : i32
      %upper = arith.constant 9 : i32
      scf.for %k = %lower to %upper step %step : i32 {
        %empty = lc.acquire @a : !slot
        lc.publish @a now
      }
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @a_signal_that_is_never_released_has_one_barrier
  // CHECK-NOT: _empty
  // CHECK: ttng.init_barrier
  // CHECK-NOT: ttng.init_barrier
  // CHECK: ttng.wait_barrier
  // CHECK: ttng.arrive_barrier
  tt.func public @a_signal_that_is_never_released_has_one_barrier() {
    lc.channel @done depth 1
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "order-accesses"}}
    default {
      lc.wait @done
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      lc.publish @done now
      ttg.warp_return
    } : () -> ()
    tt.return
  }
}

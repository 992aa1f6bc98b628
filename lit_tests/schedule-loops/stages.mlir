// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions \
// RUN:   --schedule-loops | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels --split-partitions \
// RUN:   --schedule-loops="schedule-stages=1" | FileCheck %s --check-prefix=ONE
// RUN: not layoutc-opt %s --schedule-loops="schedule-stages=0" 2>&1 | FileCheck %s --check-prefix=NONE

// NONE: error: {{.*}}schedule-stages

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
!p = tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_second_dot_comes_a_trip_late
  // CHECK: %scores = ttng.warp_group_dot {{.*}}lc.stage = 0 : i32, lc.order =
  // CHECK: math.exp2 %scores {lc.stage = 0 : i32, lc.order =
  // CHECK: %next = ttng.warp_group_dot {{.*}}lc.stage = 1 : i32, lc.order =
  // CHECK-NEXT: lc.release @b now {lc.stage = 1 : i32, lc.order =
  // CHECK: partition0
  // CHECK-NOT: lc.stage

  // ONE-LABEL: @the_second_dot_comes_a_trip_late
  // ONE: %scores = ttng.warp_group_dot {{.*}}lc.stage = 0
  // ONE-NOT: lc.stage = 1
  // ONE: partition0
  tt.func public @the_second_dot_comes_a_trip_late(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %weights = math.exp2 %scores : !sum
      %narrow = arith.truncf %weights : !sum to !half
      %p = ttg.convert_layout %narrow : !half -> !p
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %p, %v_buffer, %sum : !p * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_running_sum_frees_its_slot_a_trip_late
  // CHECK: lc.wait @a {lc.stage = 0 : i32, lc.order = 0 : i32}
  // CHECK-NEXT: ttng.warp_group_dot {{.*}}%sum {lc.stage = 0 : i32, lc.order = 1 : i32}
  // CHECK-NEXT: lc.release @a now {lc.stage = 1 : i32, lc.order = 2 : i32}

  // ONE-LABEL: @a_running_sum_frees_its_slot_a_trip_late
  // ONE: lc.release @a now {lc.stage = 1
  tt.func public @a_running_sum_frees_its_slot_a_trip_late(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @a_loop_without_dots_gets_no_schedule
  // CHECK: ttg.warp_specialize
  // CHECK-NOT: lc.stage
  tt.func public @a_loop_without_dots_gets_no_schedule(%a: !desc, %n: i32, %start: !tile) -> !tile {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %start) -> (!tile) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %next = arith.addf %sum, %tile : !tile
      scf.yield %next : !tile
    } {tt.warp_specialize}
    tt.return %result : !tile
  }
}

// RUN: layoutc-opt %s --plan-specialization --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=lc.scope --implicit-check-not=ttg.partition

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_plan_is_printed_on_the_unchanged_loop
  // CHECK: scf.for
  // CHECK-NEXT: tt.descriptor_load
  // CHECK-NEXT: ttg.local_alloc
  // CHECK-NEXT: ttng.warp_group_dot
  // CHECK-NEXT: scf.yield
  // CHECK-NEXT: } {tt.warp_specialize, lc.plan = {after = "plan-specialization", stages = 3, consumers = 1, warps = 4,
  // CHECK-SAME: persistent = false, roles = ["compute", "load"], direct_stores = false, store_slices = [], depths = [3],
  // CHECK-SAME: resident_programs = {{[0-9]+}}, registers = [{{[0-9]*}}]}}
  tt.func public @the_plan_is_printed_on_the_unchanged_loop(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @the_loop_gives_the_stages
  // CHECK: lc.plan = {{.*}} stages = 5, {{.*}} depths = [5]
  tt.func public @the_loop_gives_the_stages(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_unmarked_loop_gets_no_plan
  // CHECK-NOT: lc.plan
  tt.func public @an_unmarked_loop_gets_no_plan(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    }
    tt.return %result : !sum
  }

  // CHECK-LABEL: @the_mark_moves_out_to_the_loop_over_tiles
  // CHECK: scf.yield
  // CHECK-NEXT: }{{$}}
  // CHECK: tt.descriptor_store
  // CHECK-NEXT: } {tt.warp_specialize, lc.plan
  tt.func public @the_mark_moves_out_to_the_loop_over_tiles(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      } {tt.warp_specialize}
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%m, %c0], %half : !desc, !half
    }
    tt.return
  }

  // The next step may read what this one wrote, through another argument.
  // CHECK-LABEL: @the_mark_stays_inside_a_loop_over_time_steps
  // CHECK: scf.yield
  // CHECK-NEXT: } {tt.warp_specialize, lc.plan
  // CHECK-NOT: lc.plan
  tt.func public @the_mark_stays_inside_a_loop_over_time_steps(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    scf.for %m = %c0 to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      } {tt.warp_specialize}
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%m, %c0], %half : !desc, !half
    }
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#rows = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #rows>
!accumulator = !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @blackwell_gets_a_worker_for_its_mmas
  // CHECK: lc.plan = {{.*}} roles = ["compute", "mma", "load"]
  // CHECK-NOT: registers
  tt.func public @blackwell_gets_a_worker_for_its_mmas(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
    %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
    %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %false, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
      scf.yield %true, %next : i1, !ttg.async.token
    } {tt.warp_specialize}
    %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
    tt.return %result : !sum
  }
}

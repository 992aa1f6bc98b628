// A loop gives up a part of its plan before it gives up its mark.
// RUN: layoutc-opt %s --plan-specialization="multiprocessors=132 shared-bytes=80000" \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @persistence
  // CHECK: lc.plan = {{.*}} persistent = false
  tt.func public @persistence(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{the kernel is not made persistent}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_loop_over_tiles
  // CHECK: scf.yield
  // CHECK-NEXT: } {tt.warp_specialize, lc.plan
  // CHECK-NOT: lc.plan
  tt.func public @the_loop_over_tiles(%a: !desc, %b: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    // expected-remark @below {{no load runs ahead from one tile into the next}}
    scf.for %m = %first to %n step %c64 : i32 {
      %b_tile = tt.descriptor_load %b[%m, %c0] : !desc -> !tile
      %b_buffer = ttg.local_alloc %b_tile : (!tile) -> !buffer
      %late_tile = tt.descriptor_load %b[%n, %m] : !desc -> !tile
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %b_buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%m, %c0], %half : !desc, !half
      tt.descriptor_store %c[%n, %m], %late_tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

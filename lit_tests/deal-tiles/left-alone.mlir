// RUN: layoutc-opt %s --open-scopes --deal-tiles="multiprocessors=132" --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // The others differ from this one in what their names say.
  // CHECK-LABEL: @one_program_fills_a_multiprocessor
  // CHECK: tt.get_num_programs
  // CHECK: } {lc.programs
  tt.func public @one_program_fills_a_multiprocessor(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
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
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @two_programs_fit
  // CHECK-NOT: tt.get_num_programs
  // CHECK: lc.scope
  tt.func public @two_programs_fit(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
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
  // CHECK-LABEL: @a_print_names_its_program
  // CHECK-NOT: tt.get_num_programs
  // CHECK: lc.scope
  tt.func public @a_print_names_its_program(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.print "done" {hex = false, isSigned = array<i32>}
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
  // CHECK-LABEL: @the_kernel_already_loops_over_tiles
  // CHECK-NOT: tt.get_num_programs
  // CHECK: lc.scope
  tt.func public @the_kernel_already_loops_over_tiles(%a: !desc, %c: !desc, %n: i32) {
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
      }
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    tt.return
  }
}

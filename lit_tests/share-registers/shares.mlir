// RUN: layoutc-opt %examples/matmul_hopper.ttgir --warp-specialize="consumers=2" | FileCheck %s --check-prefix=ONE --implicit-check-not=ttg.maxnreg
// RUN: layoutc-opt %s --warp-specialize --remarks 2>&1 | FileCheck %s --check-prefix=SEVERAL

// Twelve warps start with 168 registers a thread, and 232 + 232 + 40 = 3 * 168.
// ONE-LABEL: @matmul
// ONE: ttg.warp_specialize({{.*}}requestedRegisters = array<i32: 232, 40>

// Four programs of eight warps have 64 registers a thread.
// SEVERAL: remark: 4 programs fit on a multiprocessor
// SEVERAL: ttg.maxnreg = 64
// SEVERAL-LABEL: @small_tile
// SEVERAL: ttg.warp_specialize({{.*}}requestedRegisters = array<i32: 24>

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!a = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @small_tile(%a: !tt.tensordesc<64x64xf16, #shared>, %b: !tt.tensordesc<64x64xf16, #shared>, %c: !tt.tensordesc<64x64xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x64xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x64xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x64xf16, #shared>, tensor<64x64xf16, #mma>
    tt.return
  }
}

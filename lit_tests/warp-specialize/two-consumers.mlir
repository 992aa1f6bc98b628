// RUN: layoutc-opt %s --warp-specialize | FileCheck %s --check-prefix=WIDE
// RUN: layoutc-opt %s --warp-specialize="consumers=2" | FileCheck %s --check-prefix=HALVES

// A 128x256 sum would take 256 registers a thread on four warps.
// WIDE: #ttg.nvidia_mma<{{.*}}warpsPerCTA = [8, 1]
// WIDE: "ttg.num-warps" = 8
// WIDE-LABEL: @large_tile
// WIDE: ttng.warp_group_dot {{.*}} -> tensor<128x256xf32
// WIDE: partition0({{.*}}) num_warps(1)
// WIDE-NOT: ttng.warp_group_dot

// HALVES: "ttg.num-warps" = 4
// HALVES-LABEL: @large_tile
// HALVES-SAME: %c: !tt.tensordesc<64x256xf16
// HALVES: %[[UPPER:.+]] = ttg.memdesc_subslice %{{.+}}[0, 0]
// HALVES: ttng.warp_group_dot %[[UPPER]], {{.*}} -> tensor<64x256xf32
// HALVES: partition0({{.*}}) num_warps(4)
// HALVES: %[[LOWER:.+]] = ttg.memdesc_subslice %{{.+}}[64, 0]
// HALVES: ttng.warp_group_dot %[[LOWER]], {{.*}} -> tensor<64x256xf32
// HALVES: partition1({{.*}}) num_warps(1)

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 256, 16]}>
!a = !ttg.memdesc<128x64xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<64x256xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x256xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @large_tile(%a: !tt.tensordesc<128x64xf16, #shared>, %b: !tt.tensordesc<64x256xf16, #shared>, %c: !tt.tensordesc<128x256xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<128x64xf16, #shared> -> tensor<128x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<128x64xf16, #blocked>) -> !a
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x256xf16, #shared> -> tensor<64x256xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x256xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<128x256xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<128x256xf16, #shared>, tensor<128x256xf16, #mma>
    tt.return
  }
}

// RUN: layoutc-opt %s --open-scopes --partition --make-channels | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // The loader cannot repeat the reduction, so the sum is sent to it.
  // CHECK-LABEL: @a_load_that_depends_on_loaded_data
  // CHECK: lc.channel @sum depth 2 {buffers = [!ttg.memdesc<1xf16
  // CHECK: tt.reduce.return
  // CHECK: lc.acquire @sum {ttg.partition = array<i32: 0>}
  // CHECK: lc.wait @sum {ttg.partition = array<i32: 1>}
  // CHECK: scf.if
  // CHECK: lc.acquire @b {ttg.partition = array<i32: 1>}
  tt.func public @a_load_that_depends_on_loaded_data(%a: !desc, %b: !desc, %out: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant 0.0 : f16
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %flat = tt.reshape %tile allow_reorder : !tile -> tensor<4096xf16, #ttg.blocked<{sizePerThread = [8], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>>
      %sum = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
      ^bb0(%x: f16, %y: f16):
        %both = arith.addf %x, %y : f16
        tt.reduce.return %both : f16
      }) : (tensor<4096xf16, #ttg.blocked<{sizePerThread = [8], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>>) -> f16
      %live = arith.cmpf ogt, %sum, %zero : f16
      scf.if %live {
        %other = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
        tt.descriptor_store %out[%c0, %k], %other : !desc, !tile
      }
    } {tt.warp_specialize}
    tt.return
  }
}

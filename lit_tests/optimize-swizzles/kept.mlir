// RUN: layoutc-opt %s --optimize-swizzles --remarks 2>%t | FileCheck %s --implicit-check-not=maxPhase --implicit-check-not=shared_linear
// RUN: FileCheck %s --check-prefix=REMARK --implicit-check-not=remark: < %t

// CHECK: maxPhase = 1,
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#tma = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // REMARK: remark: a buffer still has bank conflicts: 'ttg.memdesc_reinterpret' depends on its layout
  tt.func @seen_as_bytes(%x: tensor<32x32xf32, #columns>) {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #columns>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %other = ttg.memdesc_reinterpret %tile : !ttg.memdesc<32x32xf32, #plain, #smem> -> !ttg.memdesc<32x32xi32, #plain, #smem>
    tt.return
  }

  // REMARK: remark: a buffer still has bank conflicts: 'tt.return' depends on its layout
  tt.func @handed_to_the_caller(%x: tensor<32x32xf32, #columns>) -> !ttg.memdesc<32x32xf32, #plain, #smem> {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #columns>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    tt.return %tile : !ttg.memdesc<32x32xf32, #plain, #smem>
  }

  // REMARK: remark: a buffer still has bank conflicts: it is merged with a buffer from outside
  tt.func @merged_with_an_argument(%x: tensor<32x32xf32, #columns>, %given: !ttg.memdesc<32x32xf32, #plain, #smem>, %which: i1) {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #columns>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %either = arith.select %which, %tile, %given : !ttg.memdesc<32x32xf32, #plain, #smem>
    tt.return
  }

  // REMARK: remark: a buffer still has bank conflicts: 'my.copy' depends on its layout
  // CHECK: #tma, #smem>
  tt.func @an_unknown_op_takes_it(%x: tensor<32x32xf32, #columns>) {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #columns>) -> !ttg.memdesc<32x32xf32, #tma, #smem>
    "my.copy"(%tile) : (!ttg.memdesc<32x32xf32, #tma, #smem>) -> ()
    tt.return
  }
}

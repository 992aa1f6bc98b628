// RUN: layoutc-opt %s --plan-specialization="multiprocessors=132" --open-scopes \
// RUN:   --size-consumers --deal-tiles --partition --place-buffers --make-channels \
// RUN:   --split-partitions --overlap-dots --sink-indices | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_row_is_found_while_the_last_dot_runs
  // CHECK: default {
  // CHECK-NOT: arith.remsi
  // CHECK: %[[GUARD:.*]]:2 = scf.if
  // CHECK: lc.wait @a
  // CHECK: %[[ROW:.*]] = arith.remsi
  // CHECK-NEXT: ttng.warp_group_dot_wait {{.*}}pendings = 0
  // CHECK: scf.yield %{{.*}}, %[[ROW]]
  // CHECK: } else {
  // CHECK: arith.remsi
  // CHECK: tt.descriptor_store %c[%[[GUARD]]#1,
  tt.func public @the_row_is_found_while_the_last_dot_runs(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %row = arith.remsi %x, %n : i32
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%row, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 4 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%row, %c0], %half : !desc, !half
    tt.return
  }
}

// RUN: layoutc-opt %s --plan-specialization | FileCheck %s --check-prefix=DEFAULT
// RUN: layoutc-opt %s --plan-specialization="num-stages=2 consumers=2" | FileCheck %s \
// RUN:   --check-prefix=HALVES
// RUN: layoutc-opt %s --plan-specialization="multiprocessors=7" | FileCheck %s \
// RUN:   --check-prefix=PERSISTENT
// RUN: layoutc-opt %s --plan-specialization="shared-bytes=90000" | FileCheck %s \
// RUN:   --check-prefix=TIGHT
// RUN: layoutc-opt %s --plan-specialization="match=exact assume-disjoint=false" \
// RUN:   | FileCheck %s --check-prefix=KEPT
// RUN: layoutc-opt %s --plan-specialization="num-stages=2 consumers=2" \
// RUN:   --plan-specialization="consumers=1" | FileCheck %s --check-prefix=AGAIN
// RUN: not layoutc-opt %s --plan-specialization="consumers=4" 2>&1 | FileCheck %s \
// RUN:   --check-prefix=RANGE

// DEFAULT: lc.plan = {after = "plan-specialization", stages = 5, consumers = 1, {{.*}} persistent = false
// HALVES: options = {num_stages = 2, consumers = 2}, stages = 2, consumers = 2, warps = 4, {{.*}} depths = [2]
// PERSISTENT: options = {multiprocessors = 7}, {{.*}} persistent = true
// TIGHT: options = {shared_bytes = 90000}, stages = 5, {{.*}} depths = [{{[12]}}]
// KEPT: options = {match = "exact", assume_disjoint = false}
// AGAIN: options = {num_stages = 2, consumers = 1}, stages = 2, consumers = 1
// RANGE: error: {{.*}}consumers{{.*}}from 1 to 3

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @matmul(%a: !desc, %c: !desc, %n: i32) {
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

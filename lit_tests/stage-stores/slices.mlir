// RUN: layoutc-opt %examples/matmul_hopper.ttgir --warp-specialize="multiprocessors=132 num-stages=4" | FileCheck %s
// RUN: layoutc-opt %examples/matmul_hopper.ttgir --warp-specialize="multiprocessors=132 num-stages=3" | FileCheck %s --check-prefix=WHOLE

// Four slots leave room for half of a 128x256 tile, so two buffers take its quarters in turn.
// CHECK-LABEL: @matmul
// CHECK-SAME: %c: !tt.tensordesc<128x64xf16
// CHECK: %[[EVEN:staged[_0-9]*]] = ttg.local_alloc : () -> !ttg.memdesc<128x64xf16
// CHECK: %[[ODD:staged[_0-9]*]] = ttg.local_alloc : () -> !ttg.memdesc<128x64xf16
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<4x128x64xf16
// CHECK: ttng.async_tma_store_wait {pendings = 1
// CHECK-NEXT: ttg.local_store %{{.+}}, %[[EVEN]] :
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.async_tma_copy_local_to_global %c[{{.*}}] %[[EVEN]] :
// CHECK: ttng.async_tma_copy_local_to_global %c[{{.*}}] %[[ODD]] :
// CHECK: ttng.async_tma_copy_local_to_global %c[{{.*}}] %[[EVEN]] :
// CHECK: ttng.async_tma_copy_local_to_global %c[{{.*}}] %[[ODD]] :
// CHECK: ttng.async_tma_store_wait {pendings = 0

// WHOLE-LABEL: @matmul
// WHOLE-SAME: %c: !tt.tensordesc<128x256xf16
// WHOLE: ttng.async_tma_copy_local_to_global
// WHOLE-NOT: ttng.async_tma_copy_local_to_global

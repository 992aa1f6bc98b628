// RUN: layoutc-opt %examples/tile_copy.ttir --pointers-to-descriptors | FileCheck %s
// RUN: layoutc-opt %examples/tile_copy.ttir --pointers-to-descriptors="marked=true" | FileCheck %s --check-prefix=UNMARKED

// The window depends on the stride alone, and the second arm is the kernel's own load.

// CHECK: %[[ANCHOR:.+]] = ttg.global_scratch_alloc
// CHECK: %[[BASE:.+]] = tt.bitcast %[[ANCHOR]]
// CHECK: %[[WINDOW:.+]] = tt.make_tensor_descriptor %[[BASE]], {{.*}}!tt.tensordesc<1x1x64x64xf16>
// CHECK: %[[TILE:.+]] = scf.if
// CHECK-NEXT: tt.descriptor_load %[[WINDOW]]
// CHECK: } else {
// CHECK-NEXT: tt.load %at, %live, %zeros
// CHECK: } {lc.window = 1}
// CHECK-NEXT: tt.descriptor_store {{.*}}, %[[TILE]]

// UNMARKED-NOT: tt.make_tensor_descriptor
// UNMARKED: tt.load %at, %live, %zeros

// RUN: layoutc-opt %examples/scaled_two_steps.ttgir --optimize-scales --remarks 2>%t \
// RUN:   | FileCheck %s --implicit-check-not=tt.reshape --implicit-check-not=tt.trans
// RUN: FileCheck %s --check-prefix=REMARK < %t

// CHECK: #[[PLAIN:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 0, {{.*}} rank = 5}>
// CHECK: #[[VIEW:.*]] = #ttg.shared_linear<{offset = {{\[}}[0, 1], [0, 2], [32, 0], [64, 0], [1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 4]]}
// CHECK: %b_scale: !tt.tensordesc<1x2x2x2x256xui8, #[[PLAIN]]>
// CHECK: scf.for
// CHECK-NOT: ttng.tmem_alloc
// CHECK: ttng.tc_gen5_mma_scaled {{.*}} !ttg.memdesc<128x8xi8, #[[VIEW]], #smem>

// REMARK: no copy of the left scales
// REMARK: changed the descriptor's swizzle to 0 bytes
// REMARK: no copy of the right scales

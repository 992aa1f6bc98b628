// RUN: layoutc-opt %examples/matmul_hopper.ttgir --warp-specialize="num-stages=4" -o %t.flag
// RUN: layoutc-opt - --pass-pipeline='builtin.module(warp-specialize{num-stages=4})' < %examples/matmul_hopper.ttgir | diff - %t.flag
// RUN: layoutc-opt %examples/matmul_hopper.ttgir -tritongpu-automatic-warp-specialization=num-stages=4 | diff - %t.flag

// RUN: layoutc-opt %examples/matmul_hopper.ttgir --warp-specialize --mlir-print-ir-after-all --timing --remarks 2>%t.err | not grep -e remark -e Dump
// RUN: FileCheck %s < %t.err
// CHECK: IR Dump After partition
// CHECK: ttg.partition
// CHECK: IR Dump After lower-channels
// CHECK: matmul_hopper.ttgir:{{[0-9]+}}:{{[0-9]+}}: remark: specialized the loop: {{.*}}(from kernels.py:14:5)
// CHECK: ms {{.*}}% parse
// CHECK: ms {{.*}}% make-channels

// RUN: layoutc-opt --list-passes | FileCheck %s --check-prefix=LIST
// LIST: --optimize-scales
// LIST: --warp-specialize
// LIST-NEXT: match {{.*}}[equivalent or exact]

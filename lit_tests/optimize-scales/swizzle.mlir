// RUN: layoutc-opt %s --optimize-scales --verify-diagnostics | FileCheck %s

#flat = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#cube = #ttg.blocked<{sizePerThread = [1, 1, 4], threadsPerWarp = [8, 4, 1], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#swizzled = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 8}>
#operands = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 8}>
!desc = !tt.tensordesc<16x32xi8, #swizzled>
!packed = tensor<16x32xi8, #flat>
!operand = !ttg.memdesc<128x128xf8E4M3FN, #operands, #ttg.shared_memory>
!scales = !ttg.memdesc<128x4xi8, #ttng.tensor_memory_scales_encoding<>, #ttng.tensor_memory>
!sum = !ttg.memdesc<128x128xf32, #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>, #ttng.tensor_memory, mutable>

// CHECK: #[[PLAIN:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 0,
// CHECK: @only_the_swizzle_is_in_the_way(%desc: !tt.tensordesc<16x32xi8, #[[PLAIN]]>
// CHECK-NOT: ttng.tmem_alloc
tt.func public @only_the_swizzle_is_in_the_way(%desc: !desc, %i: i32, %x: !operand, %other: !scales, %sum: !sum, %yes: i1) {
  %packed = tt.descriptor_load %desc[%i, %i] : !desc -> !packed
  %blocks = tt.reshape %packed : !packed -> tensor<32x4x4xi8, #cube>
  %turned = tt.trans %blocks {order = array<i32: 1, 0, 2>} : tensor<32x4x4xi8, #cube> -> tensor<4x32x4xi8, #cube>
  %view = tt.reshape %turned : tensor<4x32x4xi8, #cube> -> tensor<128x4xi8, #flat>
  %scales = ttng.tmem_alloc %view : (tensor<128x4xi8, #flat>) -> !scales
  ttng.tc_gen5_mma_scaled %x, %x, %sum, %scales, %other, %yes, %yes lhs = e4m3 rhs = e4m3 : !operand, !operand, !sum, !scales, !scales
  tt.return
}

// CHECK-LABEL: @another_view(%desc: !desc
// CHECK: ttng.tmem_alloc
tt.func public @another_view(%desc: !desc, %i: i32, %x: !operand, %other: !scales, %sum: !sum, %yes: i1) {
  %packed = tt.descriptor_load %desc[%i, %i] : !desc -> !packed
  %blocks = tt.reshape %packed : !packed -> tensor<32x4x4xi8, #cube>
  %turned = tt.trans %blocks {order = array<i32: 2, 0, 1>} : tensor<32x4x4xi8, #cube> -> tensor<4x32x4xi8, #cube>
  %view = tt.reshape %turned : tensor<4x32x4xi8, #cube> -> tensor<128x4xi8, #flat>
  %scales = ttng.tmem_alloc %view : (tensor<128x4xi8, #flat>) -> !scales
  // expected-remark @below {{copied the left scales through registers: element (0, 1) lies at offset 4, not at 1}}
  ttng.tc_gen5_mma_scaled %x, %x, %sum, %scales, %other, %yes, %yes lhs = e4m3 rhs = e4m3 : !operand, !operand, !sum, !scales, !scales
  tt.return
}

// CHECK-LABEL: @the_descriptor_escapes(%desc: !desc
// CHECK: ttng.tmem_alloc
tt.func public @the_descriptor_escapes(%desc: !desc, %i: i32, %x: !operand, %other: !scales, %sum: !sum, %yes: i1) {
  other.use %desc : !desc
  // expected-remark @below {{kept the descriptor's swizzle, which is in the way: 'other.use' uses it too}}
  %packed = tt.descriptor_load %desc[%i, %i] : !desc -> !packed
  %blocks = tt.reshape %packed : !packed -> tensor<32x4x4xi8, #cube>
  %turned = tt.trans %blocks {order = array<i32: 1, 0, 2>} : tensor<32x4x4xi8, #cube> -> tensor<4x32x4xi8, #cube>
  %view = tt.reshape %turned : tensor<4x32x4xi8, #cube> -> tensor<128x4xi8, #flat>
  %scales = ttng.tmem_alloc %view : (tensor<128x4xi8, #flat>) -> !scales
  ttng.tc_gen5_mma_scaled %x, %x, %sum, %scales, %other, %yes, %yes lhs = e4m3 rhs = e4m3 : !operand, !operand, !sum, !scales, !scales
  tt.return
}

// RUN: layoutc-opt %s --warp-specialize --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @before
  // CHECK: ttg.warp_specialize
  tt.func public @before(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @declined
  // CHECK-NOT: warp_specialize
  tt.func public @declined(%out: !tt.ptr<f32>, %x: f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{it has no load of a tile}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      tt.store %out, %x : !tt.ptr<f32>
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @after
  // CHECK: ttg.warp_specialize
  tt.func public @after(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @one_loop_of_two_is_declined
  // CHECK-NOT: warp_specialize
  // CHECK: tt.store
  // CHECK-NOT: tt.warp_specialize
  // CHECK: ttg.warp_specialize
  tt.func public @one_loop_of_two_is_declined(%a: !desc, %c: !desc, %out: !tt.ptr<f32>, %x: f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{it has no load of a tile}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      tt.store %out, %x : !tt.ptr<f32>
    } {tt.warp_specialize}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

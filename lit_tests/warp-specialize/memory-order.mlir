// RUN: layoutc-opt %s --warp-specialize --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK
// RUN: layoutc-opt %s --warp-specialize | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // REMARK: [[@LINE+13]]:{{.*}} this load does not run ahead: 'tt.descriptor_store' in the same loop may change what it reads
  // CHECK-LABEL: @a_load_stays_behind_a_store_to_the_same_tensor
  // CHECK: default
  // CHECK: tt.descriptor_load %state
  // CHECK: tt.descriptor_store %state
  // CHECK: partition0
  // CHECK: ttng.async_tma_copy_global_to_local %input
  // CHECK-NOT: ttng.async_tma_copy_global_to_local
  tt.func public @a_load_stays_behind_a_store_to_the_same_tensor(%input: !desc, %state: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %new = tt.descriptor_load %input[%c0, %k] : !desc -> !tile
      %old = tt.descriptor_load %state[%c0, %c0] : !desc -> !tile
      %sum = arith.addf %old, %new : !tile
      tt.descriptor_store %state[%c0, %c0], %sum : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @each_step_has_a_scope_of_its_own
  // CHECK: scf.for %step
  // CHECK: ttg.warp_specialize
  // CHECK: partition0
  // CHECK: ttg.warp_return
  // CHECK: tt.descriptor_store
  // CHECK-NEXT: } {tt.num_stages = 0 : i32}
  tt.func public @each_step_has_a_scope_of_its_own(%state: !desc, %n: i32, %zero: !tile) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %step = %c0 to %n step %c64 : i32 {
      %total = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!tile) : i32 {
        %tile = tt.descriptor_load %state[%c0, %k] : !desc -> !tile
        %next = arith.addf %sum, %tile : !tile
        scf.yield %next : !tile
      }
      tt.descriptor_store %state[%c0, %step], %total : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @two_marked_loops
  // CHECK-COUNT-2: ttg.warp_specialize
  tt.func public @two_marked_loops(%a: !desc, %b: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %b[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %b[%k, %c0] : !desc -> !tile
      tt.descriptor_store %a[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

// RUN: layoutc-opt %s --make-channels --split-input-file --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=lc.channel

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @nothing_crosses
  tt.func public @nothing_crosses(%out: !tt.ptr<f32>, %x: f32) {
    // expected-remark @below {{left the function as it was: nothing passes between its partitions}}
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "place-buffers"}} {
      tt.store %out, %x {ttg.partition = array<i32: 0>} : !tt.ptr<f32>
      lc.yield
    }
    tt.return
  }

  // CHECK-LABEL: @mutable_buffer_in_two_partitions
  tt.func public @mutable_buffer_in_two_partitions(%a: !desc, %c: !desc) {
    %c0 = arith.constant 0 : i32
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "place-buffers"}} {
      %tile = tt.descriptor_load %a[%c0, %c0] {ttg.partition = array<i32: 1>} : !desc -> !tile
      // expected-remark @below {{a buffer that may be written again is used by two partitions}}
      %buffer = ttg.local_alloc %tile {ttg.partition = array<i32: 1>} : (!tile) -> !slot
      %read = ttg.local_load %buffer {ttg.partition = array<i32: 0>} : !slot -> !tile
      tt.descriptor_store %c[%c0, %c0], %read {ttg.partition = array<i32: 0>} : !desc, !tile
      lc.yield
    }
    tt.return
  }

  // CHECK-LABEL: @buffer_through_a_branch
  tt.func public @buffer_through_a_branch(%a: !desc, %c: !desc, %flag: i1, %other: !buffer) {
    %c0 = arith.constant 0 : i32
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "place-buffers"}} {
      %tile = tt.descriptor_load %a[%c0, %c0] {ttg.partition = array<i32: 1>} : !desc -> !tile
      %buffer = ttg.local_alloc %tile {ttg.partition = array<i32: 1>} : (!tile) -> !buffer
      %chosen = scf.if %flag -> (!buffer) {
        // expected-remark @below {{a buffer is passed through a loop or branch}}
        scf.yield %buffer : !buffer
      } else {
        scf.yield %other : !buffer
      }
      %read = ttg.local_load %chosen {ttg.partition = array<i32: 0>} : !buffer -> !tile
      tt.descriptor_store %c[%c0, %c0], %read {ttg.partition = array<i32: 0>} : !desc, !tile
      lc.yield
    }
    tt.return
  }

  // CHECK-LABEL: @value_of_an_unknown_type
  tt.func public @value_of_an_unknown_type() {
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "place-buffers"}} {
      // expected-remark @below {{another partition needs its !other.thing, which cannot be passed on}}
      %thing = "other.make"() {ttg.partition = array<i32: 1>} : () -> !other.thing
      "other.use"(%thing) {ttg.partition = array<i32: 0>} : (!other.thing) -> ()
      lc.yield
    }
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!tile = tensor<64x64xf16, #blocked>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
!accumulator = !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @mma_reads_a_mutable_buffer
  tt.func public @mma_reads_a_mutable_buffer(%tile: !tile) {
    %true = arith.constant true
    // expected-remark @below {{an MMA reads a mutable buffer that it does not own}}
    %scratch = ttg.local_alloc : () -> !slot
    %acc = ttng.tmem_alloc : () -> !accumulator
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "mma"], lc.plan = {after = "place-buffers"}} {
      ttg.local_store %tile, %scratch {ttg.partition = array<i32: 0>} : !tile -> !slot
      ttng.tc_gen5_mma %scratch, %scratch, %acc, %true, %true {ttg.partition = array<i32: 1>} : !slot, !slot, !accumulator
      lc.yield
    }
    tt.return
  }
}

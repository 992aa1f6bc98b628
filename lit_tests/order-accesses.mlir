// RUN: layoutc-opt %s --order-accesses --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=gpu.barrier

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_load_after_a_store
  // CHECK: tt.store
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: tt.load
  tt.func public @a_load_after_a_store(%out: !tt.ptr<f32>, %x: f32) {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "share-registers"}}
    default {
      tt.store %out, %x : !tt.ptr<f32>
      %y = tt.load %out : !tt.ptr<f32>
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @a_store_after_a_load
  // CHECK: tt.load
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: tt.store
  tt.func public @a_store_after_a_load(%out: !tt.ptr<f32>, %x: f32) {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "share-registers"}}
    default {
      %y = tt.load %out : !tt.ptr<f32>
      tt.store %out, %x : !tt.ptr<f32>
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @two_loads_need_none
  tt.func public @two_loads_need_none(%out: !tt.ptr<f32>) {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "share-registers"}}
    default {
      %y = tt.load %out : !tt.ptr<f32>
      %z = tt.load %out : !tt.ptr<f32>
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @two_arguments_may_be_one_tensor
  // CHECK: tt.store
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: tt.load
  tt.func public @two_arguments_may_be_one_tensor(%in: !tt.ptr<f32>, %out: !tt.ptr<f32>, %x: f32) {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "share-registers"}}
    default {
      tt.store %out, %x : !tt.ptr<f32>
      %y = tt.load %in : !tt.ptr<f32>
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.return
  }

  // CHECK-LABEL: @after_the_scope_too
  // CHECK: ttg.warp_return
  // CHECK: tt.store
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: tt.load
  tt.func public @after_the_scope_too(%in: !tt.ptr<f32>, %out: !tt.ptr<f32>, %x: f32) {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "share-registers"}}
    default {
      %full = lc.wait @a : !slot
      lc.release @a now
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %empty = lc.acquire @a : !slot
      lc.publish @a now
      ttg.warp_return
    } : () -> ()
    tt.store %out, %x : !tt.ptr<f32>
    %y = tt.load %in : !tt.ptr<f32>
    tt.return
  }

  // CHECK-LABEL: @a_kernel_without_a_scope_stays
  tt.func public @a_kernel_without_a_scope_stays(%out: !tt.ptr<f32>, %x: f32) {
    tt.store %out, %x : !tt.ptr<f32>
    %y = tt.load %out : !tt.ptr<f32>
    tt.return
  }
}

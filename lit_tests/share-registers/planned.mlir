// RUN: layoutc-opt %s --share-registers --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-NOT: ttg.maxnreg
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_worker_asks_for_its_share
  // CHECK: ttg.warp_specialize({{.*}}requestedRegisters = array<i32: 56>
  tt.func public @the_worker_asks_for_its_share() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 1, registers = [56]}}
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
    tt.return
  }

  // CHECK-LABEL: @an_empty_list_asks_for_nothing
  // CHECK-NOT: requestedRegisters
  tt.func public @an_empty_list_asks_for_nothing() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 1, registers = []}}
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
    tt.return
  }

  // CHECK-LABEL: @a_share_too_many
  // CHECK-NOT: requestedRegisters
  tt.func public @a_share_too_many() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-remark @below {{left the function as it was: the plan must give registers for 1 worker(s)}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 1, registers = [40, 40]}}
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
    tt.return
  }

  // CHECK-LABEL: @the_cap_would_bind_the_other_functions
  // CHECK-NOT: requestedRegisters
  tt.func public @the_cap_would_bind_the_other_functions() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-remark @below {{a cap on registers would hold for the module's other scopes too}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 2, registers = [24]}}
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
    tt.return
  }
}

// -----

// CHECK: ttg.maxnreg = 128
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @two_programs_halve_the_registers
  tt.func public @two_programs_halve_the_registers() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 2, registers = [24]}}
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
    tt.return
  }
}

// -----

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @too_many_programs
  // CHECK-NOT: requestedRegisters
  tt.func public @too_many_programs() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-remark @below {{the plan shares out more registers than a multiprocessor has}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 32, registers = [24]}}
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
    tt.return
  }
}

// -----

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @blackwell_is_left_to_triton
  // CHECK-NOT: requestedRegisters
  tt.func public @blackwell_is_left_to_triton() {
    lc.channel @a depth 3 {buffers = [!slot]}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "expand-schedules", resident_programs = 1, registers = [56]}}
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
    tt.return
  }
}

// Every step admits a scope in the same way. This one is in the middle of the order.
// RUN: layoutc-opt %s --make-channels --split-input-file --verify-diagnostics

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @form_is_too_early() {
    // expected-error @below {{'make-channels' cannot run here: it takes an lc.scope with partitions and no channels, and this is an lc.scope without partitions; run 'partition' first}}
    lc.scope attributes {stages = 3 : i32, lc.plan = {after = "open-scopes"}} {
      lc.yield
    }
    tt.return
  }
}

// -----

#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!slot = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @form_is_too_late() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-error @below {{and this is a ttg.warp_specialize with channels}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {}}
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
  tt.func public @after_a_later_step() {
    lc.channel @a depth 3 {buffers = [!slot]}
    // expected-error @below {{it comes before 'fit-rings', which has already run}}
    ttg.warp_specialize() attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "fit-rings"}}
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

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @after_an_unknown_step() {
    // expected-error @below {{the plan's last step, "polish", is not known}}
    lc.scope attributes {stages = 3 : i32, roles = ["compute", "load"], lc.plan = {after = "polish"}} {
      lc.yield
    }
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @no_scope_yet(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-error @below {{and this is a marked loop; run 'open-scopes' first}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

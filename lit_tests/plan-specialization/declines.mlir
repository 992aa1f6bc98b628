// RUN: layoutc-opt %s --plan-specialization --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tt.warp_specialize --implicit-check-not=lc.plan

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!addresses = tensor<64x64x!tt.ptr<f16>, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @nothing_to_load
  tt.func public @nothing_to_load(%out: !tt.ptr<f32>, %x: f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{did not specialize the loop: it has no load of a tile that could run ahead}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      tt.store %out, %x : !tt.ptr<f32>
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @called_function
  tt.func private @called_function(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{it is in a function that is called, not in the kernel itself}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @already_pipelined
  tt.func public @already_pipelined(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      // expected-remark @below {{it is already pipelined or specialized: it holds 'ttng.warp_group_dot'}}
      %next = ttng.warp_group_dot %buffer, %buffer, %sum {isAsync = true} : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @load_in_a_while_loop
  tt.func public @load_in_a_while_loop(%a: !desc, %c: !desc, %n: i32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      // expected-remark @below {{loads inside a while loop cannot run ahead}}
      scf.while : () -> () {
        scf.condition(%flag)
      } do {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
        scf.yield
      }
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @addresses_from_the_loops_own_work
  tt.func public @addresses_from_the_loops_own_work(%n: i32, %start: !addresses) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %last = scf.for %k = %c0 to %n step %c64 iter_args(%from = %start) -> (!addresses) : i32 {
      // expected-remark @below {{no load can run ahead: its addresses come from what the loop computes}}
      %tile = tt.load %from : !addresses
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %zero : !buffer * !buffer -> !sum
      %steps = arith.fptosi %next : !sum to tensor<64x64xi32, #mma>
      %offsets = ttg.convert_layout %steps : tensor<64x64xi32, #mma> -> tensor<64x64xi32, #blocked>
      %to = tt.addptr %from, %offsets : !addresses, tensor<64x64xi32, #blocked>
      scf.yield %to : !addresses
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @other_from_the_last_trip
  tt.func public @other_from_the_last_trip(%n: i32, %from: !addresses, %mask: tensor<64x64xi1, #blocked>, %first: !tile, %zero: !sum) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%old = %first, %sum = %zero) -> (!tile, !sum) : i32 {
      // expected-remark @below {{no load can run ahead: its 'other' comes from what the loop computes}}
      %tile = tt.load %from, %mask, %old : !addresses
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %tile, %next : !tile, !sum
    } {tt.warp_specialize}
    tt.return %last#1 : !sum
  }

  // CHECK-LABEL: @inside_a_partition
  tt.func public @inside_a_partition(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    ttg.warp_specialize()
    default {
      // expected-remark @below {{it is already inside a partition}}
      scf.for %k = %c0 to %n step %c64 : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
      } {tt.warp_specialize}
      ttg.warp_yield
    } : () -> ()
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32} {
  // CHECK-LABEL: @no_target
  tt.func public @no_target(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{it has no ttg.target}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {ttg.target = "cuda:90"} {
  // CHECK-LABEL: @no_number_of_warps
  tt.func public @no_number_of_warps(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{the module has no ttg.num-warps}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [32, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 32 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @all_warps_taken
  tt.func public @all_warps_taken(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    // expected-remark @below {{the kernel's 32 warps leave no room for more}}
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }
}

// RUN: layoutc-opt %s --open-scopes --swap-operands | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#pairs = #ttg.blocked<{sizePerThread = [1, 8, 2], threadsPerWarp = [4, 8, 1], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 2, 8], threadsPerWarp = [4, 1, 8], warpsPerCTA = [4, 1, 1], order = [1, 2, 0]}>
#flat = #ttg.linear<{register = [[1, 0], [0, 1], [0, 2], [0, 4], [0, 64], [32, 0]], lane = [[0, 8], [0, 16], [0, 32], [2, 0], [4, 0]], warp = [[8, 0], [16, 0]], block = []}>
#wide = #ttg.blocked<{sizePerThread = [1, 16], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#bytes = #ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = false, elementBitWidth = 8}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!a = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<64x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x128xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @computed_weights_stay_in_registers
  // CHECK: %[[A:.+]] = ttg.local_alloc %a_tile
  // CHECK-NOT: ttg.local_alloc
  // CHECK: %[[WEIGHTS:.+]] = arith.mulf
  // CHECK-NEXT: %[[LEFT:.+]] = tt.trans %[[WEIGHTS]] {{.*}} -> tensor<128x64xf16, #ttg.dot_op<{opIdx = 0
  // CHECK-NEXT: %[[RIGHT:.+]] = ttg.memdesc_trans %[[A]]
  // CHECK-NEXT: ttng.warp_group_dot %[[LEFT]], %[[RIGHT]], {{.*}} -> tensor<128x64xf32
  // CHECK: %[[SUM:.+]] = tt.trans {{.*}} -> tensor<64x128xf32
  // CHECK-NEXT: arith.truncf %[[SUM]]
  tt.func public @computed_weights_stay_in_registers(%a: !tt.tensordesc<64x64xf16, #shared>, %b: !tt.tensordesc<64x128xf16, #shared>, %c: !tt.tensordesc<64x128xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x128xf16, #shared> -> tensor<64x128xf16, #blocked>
      %weights = arith.mulf %b_tile, %b_tile : tensor<64x128xf16, #blocked>
      %b_buffer = ttg.local_alloc %weights : (tensor<64x128xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x128xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x128xf16, #shared>, tensor<64x128xf16, #mma>
    tt.return
  }

  // CHECK-LABEL: @loaded_weights_stay_on_the_right
  // CHECK-NOT: trans %
  // CHECK: ttng.warp_group_dot %a_buffer, %b_buffer
  tt.func public @loaded_weights_stay_on_the_right(%a: !tt.tensordesc<64x64xf16, #shared>, %b: !tt.tensordesc<64x128xf16, #shared>, %c: !tt.tensordesc<64x128xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x128xf16, #shared> -> tensor<64x128xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x128xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x128xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x128xf16, #shared>, tensor<64x128xf16, #mma>
    tt.return
  }

  // CHECK-LABEL: @nibbles_of_one_column_are_unpacked_in_place
  // CHECK: %words = tt.descriptor_load
  // CHECK-NEXT: ttg.convert_layout %words
  // CHECK-NOT: {{convert_layout|local_alloc|uitofp}}
  // CHECK: tt.join
  // CHECK-NOT: {{convert_layout|local_alloc|uitofp}}
  // CHECK: %[[RAISED:.+]] = tt.bitcast
  // CHECK: %[[WEIGHTS:.+]] = arith.subf %[[RAISED]]
  // CHECK-NEXT: %[[LEFT:.+]] = tt.trans %[[WEIGHTS]] {{.*}} -> tensor<128x64xf16, #ttg.dot_op<{opIdx = 0
  // CHECK: ttng.warp_group_dot %[[LEFT]]
  tt.func public @nibbles_of_one_column_are_unpacked_in_place(%a: !tt.tensordesc<64x64xf16, #shared>, %b: !tt.tensordesc<32x128xi8, #bytes>, %c: !tt.tensordesc<64x128xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %four = arith.constant dense<4> : tensor<32x128xi8, #blocked>
    %mask = arith.constant dense<15> : tensor<32x128xi8, #blocked>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %words = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<32x128xi8, #bytes> -> tensor<32x128xi8, #blocked>
      %low = arith.andi %words, %mask : tensor<32x128xi8, #blocked>
      %high = arith.shrui %words, %four : tensor<32x128xi8, #blocked>
      %both = tt.join %low, %high : tensor<32x128xi8, #blocked> -> tensor<32x128x2xi8, #pairs>
      %turned = tt.trans %both {order = array<i32: 0, 2, 1>} : tensor<32x128x2xi8, #pairs> -> tensor<32x2x128xi8, #rows>
      %nibbles = tt.reshape %turned : tensor<32x2x128xi8, #rows> -> tensor<64x128xi8, #flat>
      %weights = arith.uitofp %nibbles : tensor<64x128xi8, #flat> to tensor<64x128xf16, #flat>
      %b_buffer = ttg.local_alloc %weights : (tensor<64x128xf16, #flat>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x128xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x128xf16, #shared>, tensor<64x128xf16, #mma>
    tt.return
  }

  // CHECK-LABEL: @nibbles_that_two_threads_need_are_chosen_by_each
  // CHECK-NOT: tt.join
  // CHECK: tt.make_range {{.*}} : tensor<2xi32
  // CHECK: arith.select
  // CHECK-NOT: ttg.local_alloc
  // CHECK: ttng.warp_group_dot {{.*}} -> tensor<128x64xf32
  tt.func public @nibbles_that_two_threads_need_are_chosen_by_each(%a: !tt.tensordesc<64x64xf16, #shared>, %b: !tt.tensordesc<64x64xi8, #bytes>, %c: !tt.tensordesc<64x128xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %four = arith.constant dense<4> : tensor<64x64xi8, #blocked>
    %mask = arith.constant dense<15> : tensor<64x64xi8, #blocked>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %words = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x64xi8, #bytes> -> tensor<64x64xi8, #blocked>
      %low = arith.andi %words, %mask : tensor<64x64xi8, #blocked>
      %high = arith.shrui %words, %four : tensor<64x64xi8, #blocked>
      %both = tt.join %low, %high : tensor<64x64xi8, #blocked> -> tensor<64x64x2xi8, #pairs>
      %nibbles = tt.reshape %both : tensor<64x64x2xi8, #pairs> -> tensor<64x128xi8, #wide>
      %weights = arith.uitofp %nibbles : tensor<64x128xi8, #wide> to tensor<64x128xf16, #wide>
      %b_buffer = ttg.local_alloc %weights : (tensor<64x128xf16, #wide>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<64x128xf16, #mma>
    tt.descriptor_store %c[%c0, %c0], %half : !tt.tensordesc<64x128xf16, #shared>, tensor<64x128xf16, #mma>
    tt.return
  }
}

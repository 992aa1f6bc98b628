// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --store-directly --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!addresses = tensor<128x128x!tt.ptr<f16>, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
!wide = tensor<128x128xf32, #blocked>
!wide_pointers = tensor<128x128x!tt.ptr<f32>, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @the_rings_need_the_room
  // CHECK: %[[SUM:.+]] = scf.for %k
  // CHECK-NOT: ttg.convert_layout
  // CHECK: %[[TO:.+]] = tt.splat %out : !tt.ptr<f32> -> tensor<128x128x!tt.ptr<f32>, #mma>
  // CHECK-NEXT: tt.store %[[TO]], %[[SUM]]
  tt.func public @the_rings_need_the_room(%a: !desc, %out: !tt.ptr<f32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %wide = ttg.convert_layout %result : !sum -> !wide
      %to = tt.splat %out : !tt.ptr<f32> -> !wide_pointers
      // expected-remark @below {{the tile is stored from its registers}}
      tt.store %to, %wide : !wide_pointers
    } {tt.warp_specialize, tt.num_stages = 7 : i32}
    tt.return
  }

  // CHECK-LABEL: @there_is_room_for_the_conversion
  // CHECK: %[[WIDE:.+]] = ttg.convert_layout
  // CHECK: tt.store %{{.+}}, %[[WIDE]]
  tt.func public @there_is_room_for_the_conversion(%a: !desc, %out: !tt.ptr<f32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %wide = ttg.convert_layout %result : !sum -> !wide
      %to = tt.splat %out : !tt.ptr<f32> -> !wide_pointers
      tt.store %to, %wide : !wide_pointers
    } {tt.warp_specialize, tt.num_stages = 2 : i32}
    tt.return
  }

  // CHECK-LABEL: @the_addresses_cannot_be_computed_anew
  // CHECK: %[[WIDE:.+]] = ttg.convert_layout
  // CHECK: tt.store %{{.+}}, %[[WIDE]]
  tt.func public @the_addresses_cannot_be_computed_anew(%a: !desc, %n: i32, %to: !wide_pointers) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %wide = ttg.convert_layout %result : !sum -> !wide
      tt.store %to, %wide : !wide_pointers
    } {tt.warp_specialize, tt.num_stages = 7 : i32}
    tt.return
  }

  // CHECK-LABEL: @sixteen_bits_do_not_fill_a_sector
  // CHECK: %[[WIDE:.+]] = ttg.convert_layout
  // CHECK: tt.store %{{.+}}, %[[WIDE]]
  tt.func public @sixteen_bits_do_not_fill_a_sector(%a: !desc, %n: i32, %base: !tt.ptr<f16>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %half = arith.truncf %result : !sum to !half
      %wide = ttg.convert_layout %half : !half -> !tile
      %to = tt.splat %base : !tt.ptr<f16> -> !addresses
      tt.store %to, %wide : !addresses
    } {tt.warp_specialize, tt.num_stages = 7 : i32}
    tt.return
  }
}

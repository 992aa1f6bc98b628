// RUN: layoutc-opt %s --plan-specialization="multiprocessors=132" --open-scopes \
// RUN:   --size-consumers --deal-tiles --partition --place-buffers --make-channels \
// RUN:   --split-partitions --tabulate-tiles --split-input-file | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @three_divisions_leave_one_column_which_keeps_its_divisor
  // CHECK: default {
  // CHECK: %[[TABLE:.*]] = scf.if %{{.*}} -> (tensor<32xi32, #{{[a-z0-9]+}}>) {
  // CHECK-COUNT-3: arith.{{div|rem}}si {{.*}} : tensor<32xi
  // CHECK: } else {
  // CHECK: %[[ENTRY:.*]] = tt.gather %[[TABLE]]
  // CHECK-NEXT: %[[ROW:.*]] = tt.unsplat %[[ENTRY]] {tt.divisibility = dense<128>
  // CHECK-NOT: arith.{{div|rem}}si
  // CHECK: tt.descriptor_store %c[%[[ROW]],
  tt.func public @three_divisions_leave_one_column_which_keeps_its_divisor(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %band = arith.divsi %x, %n : i32
    %place = arith.remsi %band, %n : i32
    %row = arith.muli %place, %c128 : i32
    %result = scf.for %k = %c0 to %n step %c128 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%row, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 4 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%row, %c0], %half : !desc, !half
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_lane_whose_program_returns_divides_by_one
  // CHECK: default {
  // CHECK: %[[RUNS:.*]] = arith.cmpi ne, %[[REST:[a-z_0-9]+]], {{.*}} : tensor<32xi32
  // CHECK: %[[ONE:.*]] = arith.constant dense<1> : tensor<32xi32
  // CHECK-NEXT: %[[DIVISOR:.*]] = arith.select %[[RUNS]], %[[REST]], %[[ONE]]
  // CHECK-NEXT: arith.divsi %{{.*}}, %[[DIVISOR]]
  tt.func public @a_lane_whose_program_returns_divides_by_one(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !sum
    %x = tt.get_program_id x : i32
    %rest = arith.remsi %x, %n : i32
    %runs = arith.cmpi ne, %rest, %c0 : i32
    scf.if %runs {
      %row = arith.divsi %x, %rest : i32
      %result = scf.for %k = %c0 to %n step %c128 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%row, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      } {tt.warp_specialize, tt.num_stages = 4 : i32}
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%row, %c0], %half : !desc, !half
    }
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @one_division_stays
  // CHECK-NOT: tt.gather
  // CHECK: tt.return
  tt.func public @one_division_stays(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !sum
    %row = tt.get_program_id x : i32
    %result = scf.for %k = %c0 to %n step %c128 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%row, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 4 : i32}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%row, %c0], %half : !desc, !half
    tt.return
  }
}

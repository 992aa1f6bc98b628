// RUN: layoutc-opt %s --choose-loops="unmarked=true" --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=tt.warp_specialize
// RUN: layoutc-opt %s --choose-loops="unmarked=true cost-model=false" | FileCheck %s --check-prefix=ANY

// ANY-LABEL: @loads_through_pointers
// ANY: } {tt.warp_specialize, lc.unasked}
// ANY-LABEL: @a_small_bare_product
// ANY: } {tt.warp_specialize, lc.unasked}

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!addresses = tensor<64x64x!tt.ptr<f16>, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @loads_through_pointers
  tt.func public @loads_through_pointers(%n: i32, %from: !addresses {tt.contiguity = dense<[1, 64]> : tensor<2xi32>, tt.divisibility = dense<16> : tensor<2xi32>}) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{left the loop to Triton: Triton prefetches its tiles, and 4 programs on a multiprocessor fill}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.load %from : !addresses
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    }
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_small_bare_product
  tt.func public @a_small_bare_product(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    // expected-remark @below {{it is a bare product, and two programs on a multiprocessor fill each other's gaps}}
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    }
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_bare_product_in_a_loop_that_overwrites_its_input
  tt.func public @a_bare_product_in_a_loop_that_overwrites_its_input(%a: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    scf.for %m = %c0 to %n step %c64 : i32 {
      // expected-remark @below {{it is a bare product, and the next tile's loads must wait}}
      %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
        scf.yield %next : !sum
      }
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %a[%c0, %c0], %half : !desc, !half
    }
    tt.return
  }
}

// RUN: layoutc-opt %s --canonicalize-layouts | FileCheck %s --implicit-check-not=convert_layout

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#wide = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @there_and_back
  // CHECK-NEXT: tt.return %x
  tt.func @there_and_back(%x: tensor<512xf32, #blocked>) -> tensor<512xf32, #blocked> {
    %0 = ttg.convert_layout %x : tensor<512xf32, #blocked> -> tensor<512xf32, #wide>
    %1 = ttg.convert_layout %0 : tensor<512xf32, #wide> -> tensor<512xf32, #blocked>
    tt.return %1 : tensor<512xf32, #blocked>
  }
}

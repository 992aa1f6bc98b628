// RUN: layoutc-opt %s --canonicalize-layouts --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK --implicit-check-not=remark: < %t

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#linear = #ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16]], warp = [[32], [64]], block = []}>
#wide = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @moves_data
  // CHECK: ttg.convert_layout
  tt.func @moves_data() -> tensor<128xi32, #wide> {
    %0 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #blocked>
    %1 = ttg.convert_layout %0 : tensor<128xi32, #blocked> -> tensor<128xi32, #wide>
    tt.return %1 : tensor<128xi32, #wide>
  }

  // CHECK-LABEL: @the_signature_holds_both_names
  // CHECK: ttg.convert_layout
  tt.func @the_signature_holds_both_names(%x: tensor<128xf32, #blocked>) -> tensor<128xf32, #linear> {
    // REMARK: :[[@LINE+1]]:{{.*}} remark: kept a conversion between equivalent layouts
    %0 = ttg.convert_layout %x : tensor<128xf32, #blocked> -> tensor<128xf32, #linear>
    tt.return %0 : tensor<128xf32, #linear>
  }

  // CHECK-LABEL: @the_names_part_at_another_shape
  // CHECK: ttg.convert_layout
  tt.func @the_names_part_at_another_shape(%x: tensor<256x1xf32, #rows>) {
    // REMARK: :[[@LINE+1]]:{{.*}} remark: kept a conversion between equivalent layouts
    %0 = ttg.convert_layout %x : tensor<256x1xf32, #rows> -> tensor<256x1xf32, #columns>
    %1 = tt.broadcast %0 : tensor<256x1xf32, #columns> -> tensor<256x2xf32, #columns>
    tt.return
  }
}

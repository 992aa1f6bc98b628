// RUN: layoutc-opt %s --canonicalize-layouts | FileCheck %s --implicit-check-not=convert_layout --implicit-check-not=#linear

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#linear = #ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16]], warp = [[32], [64]], block = []}>
#tile = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
#same = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @users_take_the_sources_name
  // CHECK: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<128xf32, #blocked>
  // CHECK: arith.addf %x, %[[ONE]] : tensor<128xf32, #blocked>
  tt.func @users_take_the_sources_name(%x: tensor<128xf32, #blocked>, %out: !tt.ptr<f32>) {
    %one = arith.constant dense<1.000000e+00> : tensor<128xf32, #linear>
    %0 = ttg.convert_layout %x : tensor<128xf32, #blocked> -> tensor<128xf32, #linear>
    %1 = arith.addf %0, %one : tensor<128xf32, #linear>
    %2 = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #linear>
    tt.store %2, %1 : tensor<128x!tt.ptr<f32>, #linear>
    tt.return
  }

  // CHECK-LABEL: @a_loop_takes_the_results_name
  // CHECK: %[[SUM:.*]] = scf.for {{.*}} -> (tensor<128xi32, #blocked>)
  // CHECK: tt.return %[[SUM]]
  tt.func @a_loop_takes_the_results_name(%from: i32, %to: i32, %by: i32) -> tensor<128xi32, #blocked> {
    %0 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #linear>
    %1 = scf.for %i = %from to %to step %by iter_args(%sum = %0) -> (tensor<128xi32, #linear>) : i32 {
      %3 = arith.addi %sum, %0 : tensor<128xi32, #linear>
      scf.yield %3 : tensor<128xi32, #linear>
    }
    %2 = ttg.convert_layout %1 : tensor<128xi32, #linear> -> tensor<128xi32, #blocked>
    tt.return %2 : tensor<128xi32, #blocked>
  }

  // CHECK-LABEL: @slices_follow_their_parent
  // CHECK: tt.expand_dims {{.*}} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #tile}>> -> tensor<128x1xi32, #tile>
  tt.func @slices_follow_their_parent() -> tensor<128x1xi32, #tile> {
    %0 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #same}>>
    %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #same}>> -> tensor<128x1xi32, #same>
    %2 = ttg.convert_layout %1 : tensor<128x1xi32, #same> -> tensor<128x1xi32, #tile>
    tt.return %2 : tensor<128x1xi32, #tile>
  }
}

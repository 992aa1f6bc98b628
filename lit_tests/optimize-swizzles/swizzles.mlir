// RUN: layoutc-opt %s --optimize-swizzles | FileCheck %s

// CHECK-DAG: #[[$XOR:.+]] = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>
// CHECK-DAG: #[[$TURNED:.+]] = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [0, 1]}>
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [1, 0]}>
#across = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [0, 1]}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#turned = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0, 1]}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @written_by_rows_and_read_by_columns
  // CHECK: ttg.local_load {{.*}} !ttg.memdesc<32x32xf32, #[[$XOR]], #smem>
  tt.func @written_by_rows_and_read_by_columns(%x: tensor<32x32xf32, #rows>) -> tensor<32x32xf32, #columns> {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %y = ttg.local_load %tile : !ttg.memdesc<32x32xf32, #plain, #smem> -> tensor<32x32xf32, #columns>
    tt.return %y : tensor<32x32xf32, #columns>
  }

  // CHECK-LABEL: @no_conflict_no_change
  // CHECK: ttg.local_load {{.*}} !ttg.memdesc<32x32xf32, #plain, #smem>
  tt.func @no_conflict_no_change(%x: tensor<32x32xf32, #rows>) -> tensor<32x32xf32, #rows> {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %y = ttg.local_load %tile : !ttg.memdesc<32x32xf32, #plain, #smem> -> tensor<32x32xf32, #rows>
    tt.return %y : tensor<32x32xf32, #rows>
  }

  // CHECK-LABEL: @a_view_follows
  // CHECK: ttg.memdesc_trans {{.*}} #[[$XOR]], #smem> -> !ttg.memdesc<32x32xf32, #[[$TURNED]], #smem>
  tt.func @a_view_follows(%x: tensor<32x32xf32, #rows>) -> tensor<32x32xf32, #across> {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %view = ttg.memdesc_trans %tile {order = array<i32: 1, 0>} : !ttg.memdesc<32x32xf32, #plain, #smem> -> !ttg.memdesc<32x32xf32, #turned, #smem>
    %y = ttg.local_load %view : !ttg.memdesc<32x32xf32, #turned, #smem> -> tensor<32x32xf32, #across>
    tt.return %y : tensor<32x32xf32, #across>
  }

  // CHECK-LABEL: @buffers_that_loops_and_selects_merge
  // CHECK-NOT: #plain
  // CHECK: tt.return
  tt.func @buffers_that_loops_and_selects_merge(%x: tensor<32x32xf32, #rows>, %n: i32, %which: i1) -> tensor<32x32xf32, #columns> {
    %a = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    %b = ttg.local_alloc : () -> !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    %r:2 = scf.for %i = %n to %n step %n iter_args(%p = %a, %q = %b) -> (!ttg.memdesc<32x32xf32, #plain, #smem, mutable>, !ttg.memdesc<32x32xf32, #plain, #smem, mutable>) : i32 {
      ttg.local_store %x, %q : tensor<32x32xf32, #rows> -> !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
      scf.yield %q, %p : !ttg.memdesc<32x32xf32, #plain, #smem, mutable>, !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    }
    %w = scf.while (%p = %r#0) : (!ttg.memdesc<32x32xf32, #plain, #smem, mutable>) -> !ttg.memdesc<32x32xf32, #plain, #smem, mutable> {
      scf.condition(%which) %p : !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    } do {
    ^bb0(%p: !ttg.memdesc<32x32xf32, #plain, #smem, mutable>):
      scf.yield %p : !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    }
    %either = arith.select %which, %w, %b : !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
    %y = ttg.local_load %either : !ttg.memdesc<32x32xf32, #plain, #smem, mutable> -> tensor<32x32xf32, #columns>
    tt.return %y : tensor<32x32xf32, #columns>
  }

  // CHECK-LABEL: @a_jump_and_the_default_partition_pass_it_on
  // CHECK-NOT: #plain
  // CHECK: tt.return
  tt.func @a_jump_and_the_default_partition_pass_it_on(%x: tensor<32x32xf32, #rows>, %which: i1) -> tensor<32x32xf32, #columns> {
    %a = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    %b = ttg.warp_specialize()
    default {
      %own = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
      ttg.warp_yield %own : !ttg.memdesc<32x32xf32, #plain, #smem>
    } : () -> !ttg.memdesc<32x32xf32, #plain, #smem>
    cf.cond_br %which, ^end(%a : !ttg.memdesc<32x32xf32, #plain, #smem>), ^other
  ^other:
    cf.br ^end(%b : !ttg.memdesc<32x32xf32, #plain, #smem>)
  ^end(%either: !ttg.memdesc<32x32xf32, #plain, #smem>):
    %y = ttg.local_load %either : !ttg.memdesc<32x32xf32, #plain, #smem> -> tensor<32x32xf32, #columns>
    tt.return %y : tensor<32x32xf32, #columns>
  }

  // CHECK-LABEL: @a_worker_reads
  // CHECK: partition0(%{{.+}}: !ttg.memdesc<32x32xf32, #[[$XOR]], #smem>)
  tt.func @a_worker_reads(%x: tensor<32x32xf32, #rows>) {
    %tile = ttg.local_alloc %x : (tensor<32x32xf32, #rows>) -> !ttg.memdesc<32x32xf32, #plain, #smem>
    ttg.warp_specialize(%tile)
    default {
      ttg.warp_yield
    }
    partition0(%seen: !ttg.memdesc<32x32xf32, #plain, #smem>) num_warps(4) {
      %y = ttg.local_load %seen : !ttg.memdesc<32x32xf32, #plain, #smem> -> tensor<32x32xf32, #columns>
      ttg.warp_return
    } : (!ttg.memdesc<32x32xf32, #plain, #smem>) -> ()
    tt.return
  }
}

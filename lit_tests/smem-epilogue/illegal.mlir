// RUN: layoutc-opt %s --smem-epilogue=force --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=descriptor

!tile = tensor<16x16xf32>
!indices = tensor<16x16xi32>
!pointers = tensor<16x16x!tt.ptr<f32>>

// CHECK-LABEL: @scattered
tt.func public @scattered(%a: !tile, %out: !pointers) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  // expected-remark @below {{its columns are not known to be adjacent}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @gathered_rows
tt.func public @gathered_rows(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %picked: tensor<16x1xi32>) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %picks = tt.broadcast %picked : tensor<16x1xi32> -> !indices
  %moved = tt.addptr %out, %picks : !pointers, !indices
  // expected-remark @below {{its address is not base + row * stride + column}}
  tt.store %moved, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @triangle
tt.func public @triangle(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %mask = arith.cmpi slt, %rows, %columns : !indices
  // expected-remark @below {{its mask is not just rows < M and columns < N}}
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @guards_a_shift
tt.func public @guards_a_shift(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %by: i32) {
  %c0 = arith.constant 0 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %shift = tt.splat %by : i32 -> !indices
  %shifted = arith.addi %columns, %shift : !indices
  %moved = tt.addptr %out, %shift : !pointers, !indices
  %sizes = tt.splat %c0 : i32 -> !indices
  %mask = arith.cmpi sge, %shifted, %sizes : !indices
  // expected-remark @below {{its mask is not just rows < M and columns < N}}
  tt.store %moved, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @doubles
tt.func public @doubles(%a: tensor<16x16xf64>, %c: !tt.ptr<f64> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : tensor<16x16xf64> * tensor<16x16xf64> -> tensor<16x16xf64>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f64> -> tensor<16x16x!tt.ptr<f64>>
  %out = tt.addptr %bases, %offsets : tensor<16x16x!tt.ptr<f64>>, !indices
  // expected-remark @below {{its elements are f64}}
  tt.store %out, %sum : tensor<16x16x!tt.ptr<f64>>
  tt.return
}

// CHECK-LABEL: @long_rows
tt.func public @long_rows(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %m: i64) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %wide = arith.extsi %rows : !indices to tensor<16x16xi64>
  %sizes = tt.splat %m : i64 -> tensor<16x16xi64>
  %mask = arith.cmpi slt, %wide, %sizes : tensor<16x16xi64>
  // expected-remark @below {{not counted in 32 bits}}
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @one_row
tt.func public @one_row(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %c0 = arith.constant 0 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %c0 : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{its rows are not known to be apart}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @upside_down
tt.func public @upside_down(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %c0 = arith.constant 0 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %back = arith.subi %c0, %stride : i32
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %back : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{is negative}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @halo
tt.func public @halo(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %c8 = arith.constant 8 : i32
  %c16 = arith.constant 16 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %id = tt.get_program_id x : i32
  %own = arith.muli %id, %c16 : i32
  %first = arith.subi %own, %c8 : i32
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %shift = tt.splat %first : i32 -> !indices
  %shifted = arith.addi %columns, %shift : !indices
  %moved = tt.addptr %out, %shift : !pointers, !indices
  %sizes = tt.splat %stride : i32 -> !indices
  %mask = arith.cmpi slt, %shifted, %sizes : !indices
  // expected-remark @below {{is negative}}
  tt.store %moved, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @odd_stride
tt.func public @odd_stride(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{the row stride is not a known multiple of 16 bytes}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @odd_base
tt.func public @odd_base(%a: !tile, %c: !tt.ptr<f32>, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{the base address is not a known multiple}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @odd_columns
tt.func public @odd_columns(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %n: i32) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %sizes = tt.splat %n : i32 -> !indices
  %mask = arith.cmpi slt, %columns, %sizes : !indices
  // expected-remark @below {{the number of columns is not a known multiple}}
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @odd_start
tt.func public @odd_start(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %by: i32) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %shift = tt.splat %by : i32 -> !indices
  %shifted = arith.addi %columns, %shift : !indices
  %moved = tt.addptr %out, %shift : !pointers, !indices
  %sizes = tt.splat %stride : i32 -> !indices
  %mask = arith.cmpi slt, %shifted, %sizes : !indices
  // expected-remark @below {{the first column is not a known multiple}}
  tt.store %moved, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @narrow
tt.func public @narrow(%a: tensor<2x2xf32>, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : tensor<2x2xf32> * tensor<2x2xf32> -> tensor<2x2xf32>
  %range = tt.make_range {start = 0 : i32, end = 2 : i32} : tensor<2xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<2xi32> -> tensor<2x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<2xi32> -> tensor<1x2xi32>
  %rows = tt.broadcast %down : tensor<2x1xi32> -> tensor<2x2xi32>
  %columns = tt.broadcast %across : tensor<1x2xi32> -> tensor<2x2xi32>
  %strides = tt.splat %stride : i32 -> tensor<2x2xi32>
  %starts = arith.muli %rows, %strides : tensor<2x2xi32>
  %offsets = arith.addi %starts, %columns : tensor<2x2xi32>
  %bases = tt.splat %c : !tt.ptr<f32> -> tensor<2x2x!tt.ptr<f32>>
  %out = tt.addptr %bases, %offsets : tensor<2x2x!tt.ptr<f32>>, tensor<2x2xi32>
  %sizes = tt.splat %stride : i32 -> tensor<2x2xi32>
  %mask = arith.cmpi slt, %columns, %sizes : tensor<2x2xi32>
  // expected-remark @below {{the tile's width is not a known multiple}}
  tt.store %out, %sum, %mask : tensor<2x2x!tt.ptr<f32>>
  tt.return
}

// CHECK-LABEL: @reads_it_back
tt.func public @reads_it_back(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{'tt.load' may touch the same memory}}
  tt.store %out, %sum : !pointers
  %again = tt.load %out : !pointers
  tt.return
}

// CHECK-LABEL: @cleared_by_a_call
tt.func public @cleared_by_a_call(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  tt.call @clear(%c) : (!tt.ptr<f32>) -> ()
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{'tt.call' may touch the same memory}}
  tt.store %out, %sum : !pointers
  tt.return
}
tt.func private @clear(%p: !tt.ptr<f32>) {
  %nothing = arith.constant 0.0 : f32
  tt.store %p, %nothing : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @same_tile_again
tt.func public @same_tile_again(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %c1 = arith.constant 1 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %id = tt.get_program_id x : i32
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  scf.for %i = %id to %stride step %c1 : i32 {
    // expected-remark @below {{may store the same tile again}}
    tt.store %out, %sum : !pointers
  }
  tt.return
}

// For a negative %n, the mask hides the whole tile.
// CHECK-LABEL: @lower_bound_on_another_index
tt.func public @lower_bound_on_another_index(%c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %a = arith.constant dense<1.0> : !tile
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c256 = arith.constant 256 : i32
  %w = arith.constant dense<16> : !indices
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %id = tt.get_program_id x : i32
  %q = arith.divsi %id, %n : i32
  %ok = arith.cmpi sge, %q, %c0 : i32
  %mask = tt.splat %ok : i1 -> tensor<16x16xi1>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %starts = arith.muli %rows, %w : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %at = arith.muli %id, %c256 : i32
  %base = tt.addptr %c, %at : !tt.ptr<f32>, i32
  %bases = tt.splat %base : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{its mask is not just rows < M and columns < N}}
  tt.store %out, %sum, %mask : !pointers
  tt.return
}

// RUN: layoutc-opt %s --open-scopes --deal-tiles="multiprocessors=132" | FileCheck %s
// RUN: layoutc-opt %s --open-scopes --deal-tiles="multiprocessors=0" | FileCheck %s --check-prefix=OFF

// OFF-NOT: tt.get_num_programs

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [8, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 256, 16]}>
!a = !ttg.memdesc<128x64xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<64x256xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x256xf32, #mma>
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @first_programs_do_every_tile
  // CHECK-COUNT-3: tt.get_num_programs
  // CHECK: %[[WORKS:.+]] = arith.cmpi slt, %{{.+}}, %c132_i64
  // CHECK-NEXT: scf.if %[[WORKS]]
  // CHECK: lc.scope
  // CHECK-NOT: tt.get_program_id
  // CHECK: scf.for {{.*}} : i64
  // CHECK: %[[X:.+]] = arith.trunci
  // CHECK-NOT: tt.get_program_id
  // CHECK: %[[ROW:.+]] = arith.muli %[[X]], %c128
  // CHECK: tt.descriptor_load %a[%[[ROW]],
  // CHECK: tt.descriptor_store %c[%[[ROW]],
  // CHECK-NEXT: } {lc.programs, tt.num_stages = 0 : i32}
  tt.func public @first_programs_do_every_tile(%a: !tt.tensordesc<128x64xf16, #shared>, %b: !tt.tensordesc<64x256xf16, #shared>, %c: !tt.tensordesc<128x256xf16, #shared>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %c128 = arith.constant 128 : i32
    %id = tt.get_program_id x : i32
    %row = arith.muli %id, %c128 : i32
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%row, %k] : !tt.tensordesc<128x64xf16, #shared> -> tensor<128x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<128x64xf16, #blocked>) -> !a
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x256xf16, #shared> -> tensor<64x256xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x256xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %a_buffer, %b_buffer, %sum : !a * !b -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to tensor<128x256xf16, #mma>
    tt.descriptor_store %c[%row, %c0], %half : !tt.tensordesc<128x256xf16, #shared>, tensor<128x256xf16, #mma>
    tt.return
  }
}

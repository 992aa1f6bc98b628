// One kernel, with its scales' buffers matched to their loads by map, and by name.
// RUN: layoutc-opt %examples/scaled_mxfp8.ttgir --optimize-scales --warp-specialize \
// RUN:   | FileCheck %s --check-prefix=MAPS --implicit-check-not=ttg.local_load \
// RUN:     --implicit-check-not=ttg.local_store --implicit-check-not=ttng.wait_barrier
// RUN: layoutc-opt %examples/scaled_mxfp8.ttgir --optimize-scales --warp-specialize="match=exact" \
// RUN:   | FileCheck %s --check-prefix=NAMES
// RUN: layoutc-opt %examples/scaled_mxfp8.ttgir --open-scopes --partition --place-buffers="match=exact" \
// RUN:   | FileCheck %s --check-prefix=PLACED

// By map, the default partition only waits for the end.
// MAPS: default {
// MAPS: ttng.wait_barrier %done
// MAPS: partition0
// MAPS: ttng.wait_barrier
// MAPS: ttng.tc_gen5_mma_scaled
// MAPS: partition1
// MAPS: ttng.wait_barrier
// MAPS-COUNT-4: ttng.async_tma_copy_global_to_local

// By name, the scales' buffers fall into the default partition ...
// PLACED: %sa_11 = ttg.local_alloc %sa {ttg.partition = array<i32: 0>}
// PLACED: %sb_15 = ttg.local_alloc %sb_14 {ttg.partition = array<i32: 0>}
// PLACED: %acc_21 = ttg.local_alloc %acc_20 {ttg.partition = array<i32: 2>}

// ... which copies each from shared memory to shared memory, between barriers.
// NAMES: default {
// NAMES: scf.for
// NAMES: ttng.wait_barrier
// NAMES: %[[A:.*]] = ttg.local_load
// NAMES: %[[B:.*]] = ttg.local_load
// NAMES: ttng.arrive_barrier
// NAMES: ttng.wait_barrier
// NAMES: ttg.local_store %[[A]]
// NAMES: ttng.arrive_barrier
// NAMES: ttng.wait_barrier
// NAMES: ttg.local_store %[[B]]
// NAMES: partition0

// RUN: not layoutc-opt %s --bind-args="" 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: needs an argument and its value

// RUN: not layoutc-opt %s --bind-args="lenght=16" 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: the kernel has no argument 'lenght'

// RUN: not layoutc-opt %s --bind-args="4=16" 2>&1 | FileCheck %s --check-prefix=POSITION
// POSITION: the kernel has no argument '4'

// RUN: not layoutc-opt %s --bind-args="x=0" 2>&1 | FileCheck %s --check-prefix=POINTER
// POINTER: 'x' is a !tt.ptr<f32>, and only numbers can be bound

// RUN: not layoutc-opt %s --bind-args="length=1.5" 2>&1 | FileCheck %s --check-prefix=FRACTION
// FRACTION: 'length' is an i32, which cannot be '1.5'

// RUN: not layoutc-opt %s --bind-args="small=128" 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: 'small' is an i8, which cannot be '128'

// RUN: not layoutc-opt %s --bind-args="scale=1e39" 2>&1 | FileCheck %s --check-prefix=OVERFLOW
// OVERFLOW: 'scale' is an f32, which cannot be '1e39'

// RUN: not layoutc-opt %s --bind-args="scale=nan" 2>&1 | FileCheck %s --check-prefix=NAN
// NAN: 'scale' is an f32, which cannot be 'nan'

// RUN: not layoutc-opt %s --bind-args="length=1000" 2>&1 | FileCheck %s --check-prefix=MULTIPLE
// MULTIPLE: 'length' is declared a multiple of 16; 1000 is not

// RUN: not layoutc-opt %s --bind-args="length=16" --bind-args="length=32" 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: 'length' is already bound to 16

tt.func public @kernel(%x: !tt.ptr<f32>, %length: i32 {tt.divisibility = 16 : i32}, %small: i8, %scale: f32) {
  tt.return
}

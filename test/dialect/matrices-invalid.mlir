// RUN: %metalx-opt --split-input-file --verify-diagnostics %s

func.func @f() {
  // expected-error @+1 {{8x8 vector}}
  %0 = metalx.matrix_zero : vector<4x8xf32>
  return
}

// -----

func.func @f(%m: memref<64xf32, "thread">) {
  // expected-error @+1 {{needs "device" or "threadgroup" memory}}
  %0 = metalx.matrix_load %m[0] stride 8 : memref<64xf32, "thread"> -> vector<8x8xf32>
  return
}

// -----

func.func @f(%m: memref<64xf16, "device">, %v: vector<8x8xf32>) {
  // expected-error @+1 {{but the memory holds 'f16'}}
  metalx.matrix_store %m[0] stride 8 = %v : memref<64xf16, "device">, vector<8x8xf32>
  return
}

// -----

func.func @f(%v: vector<8x8xf16>) {
  // expected-error @+1 {{sums in f32 only}}
  %0 = metalx.matrix_multiply %v, %v plus %v : vector<8x8xf16>, vector<8x8xf16>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{needs a metalx.score}}
  %0 = metalx.attention tensor<2xf32> over [2, 2] channels [2] rows [0] columns [] attributes {kind = "mean"} (%i, %k, %c) {
    metalx.yield %x, %x : f32, f32
  }
  return
}

// -----

metalx.kernel @k threads 128 attributes {origin = [], traffic = 0, micros = 0} () {
  // expected-error @+1 {{takes factors of f16 or bf16 only}}
  %0 = metalx.tile_sums 32 by 32 depth 32 of f32 : memref<8xf32, "thread">
}

// -----

metalx.kernel @k threads 128 attributes {origin = [], traffic = 0, micros = 0} () {
  // expected-error @+1 {{whose layout is unknown, so 'metalx.load' cannot use them}}
  %0 = metalx.tile_sums 32 by 32 depth 32 of f16 : memref<8xf32, "thread">
  %1 = metalx.load %0[0] : memref<8xf32, "thread"> -> f32
}

// -----

!factors = memref<4096xf16, "threadgroup">
metalx.kernel @k threads 128 attributes {origin = [], traffic = 0, micros = 0} (%bytes: memref<8192xi8, "threadgroup">) {
  %m = metalx.view %bytes at 0 : memref<8192xi8, "threadgroup"> to !factors
  %0 = metalx.tile_sums 64 by 32 depth 32 of f16 left_transposed : memref<16xf32, "thread">
  // expected-error @+1 {{needs a stride of at least 64}}
  metalx.tile_multiply %m, %m at [0, 2048] strides 32, 32 into %0 : !factors, !factors, memref<16xf32, "thread">
}

// What the place and plan stages record is declared and verified.

// RUN: %metalx-opt --split-input-file --verify-diagnostics %s

func.func @axis_out_of_range(%x: f32) {
  %0 = metalx.team of 32 instances [4] -> tensor<4x6xf32> attributes {threads = 32} {
    // expected-error @+1 {{needs 'axes' to be distinct axes below 2}}
    %1 = metalx.map tensor<4x6xf32> attributes {axes = array<i64: 7>} (%i, %j) { metalx.yield %x : f32 }
    metalx.yield %1 : tensor<4x6xf32>
  }
  return
}

// -----

func.func @axis_of_another_size(%x: f32) {
  %0 = metalx.team of 32 instances [4] -> tensor<4x6xf32> attributes {threads = 32} {
    // expected-error @+1 {{needs the sizes of its 'result_axes' to be its team's instances, [4]}}
    %1 = metalx.map tensor<4x6xf32> attributes {result_axes = [array<i64: 1>]} (%i, %j) { metalx.yield %x : f32 }
    metalx.yield %1 : tensor<4x6xf32>
  }
  return
}

// -----

func.func @axes_without_a_team(%x: f32) {
  // expected-error @+1 {{has 'axes', but is in no team}}
  %0 = metalx.map tensor<4xf32> attributes {axes = array<i64: 0>} (%i) { metalx.yield %x : f32 }
  return
}

// -----

func.func @misspelt(%x: f32) {
  // expected-error @+1 {{has no attribute named "bundel"}}
  %0 = metalx.map tensor<4xf32> attributes {bundel = 0} (%i) { metalx.yield %x : f32 }
  return
}

// -----

func.func @bundle_out_of_range(%x: f32) {
  // expected-error @+1 {{needs 'bundle' to be distinct axes below 1}}
  %0 = metalx.map tensor<4xf32> attributes {bundle = 1} (%i) { metalx.yield %x : f32 }
  return
}

// -----

func.func @prologue_without_a_grid(%x: f32) {
  // expected-error @+1 {{is a 'prologue', but not of a team that is the whole grid}}
  %0 = metalx.map tensor<4xf32> attributes {prologue} (%i) { metalx.yield %x : f32 }
  return
}

// -----

// expected-error @+1 {{the sizes of a tiling must be powers of two}}
#tile = #metalx.tiling<rows = 48, columns = 64, depth = 8, groups_down = 2, groups_across = 2, buffers = 1, matrices = true, cooperative = false>

// -----

func.func @part_of_a_team() {
  // expected-error @+1 {{needs 'threads' to be a whole number of teams}}
  metalx.team of 64 instances [] attributes {threads = 96} { metalx.yield }
  return
}

// -----

func.func @beside_its_producer(%x: f32) {
  %0 = metalx.team instances [] -> tensor<f32> attributes {threads = 32} {
    %1 = metalx.map tensor<f32> () { metalx.yield %x : f32 }
    metalx.yield %1 : tensor<f32>
  }
  // expected-error @+1 {{is 'beside' a team whose results it uses}}
  %2 = metalx.team instances [] beside -> tensor<f32> attributes {threads = 32} { metalx.yield %0 : tensor<f32> }
  return
}

// -----

func.func @swaps_what_it_lacks(%x: tensor<4xf32>) {
  %0 = metalx.for 3 carrying %x : tensor<4xf32> (%i, %y: tensor<4xf32>) {
    // expected-error @+1 {{needs 'swaps' to be distinct axes below 1}}
    metalx.carry {swaps = array<i64: 1>} %y : tensor<4xf32>
  }
  return
}

// -----

func.func @carries_another_type(%x: tensor<4xf32>, %z: tensor<f32>) {
  // expected-error @+1 {{needs its body to yield ('tensor<4xf32>'), but it yields ('tensor<f32>')}}
  %0 = metalx.for 3 carrying %x : tensor<4xf32> (%i, %y: tensor<4xf32>) { metalx.carry %z : tensor<f32> }
  return
}

// -----

// expected-error @+1 {{has 1 in "metalx.donated", which must be below 1}}
func.func @donates_what_it_lacks(%x: tensor<f32>) attributes {metalx.donated = array<i64: 1>} { return }

// -----

// expected-error @+1 {{has the attribute "metalx.donate", which metalx does not know}}
func.func @unknown_annotation() attributes {metalx.donate = array<i64>} { return }

// -----

// expected-error @+1 {{has the wrong kind of value for "metalx.tiles"}}
module attributes {metalx.tiles = 64} {}

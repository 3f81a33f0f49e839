//! A case for each form of kernel, at sizes that make the compiler choose it.

use super::case::{Case, small_numbers, table};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![elementwise(4096), elementwise(1027), transpose(), many_buffers(), gather(), update()];
    cases.push(update_from_product());
    cases.extend([(300, 7, 1), (64, 200, 1), (48, 4096, 1), (1, 300_000, 1), (2000, 40, 0)].map(sum));
    cases.extend([argmax(), centred_rows(), pooling(), prefix_sum(40, 50), prefix_sum(1, 70_000)]);
    cases.extend(["f32", "f16", "bf16", "i32"].map(|ty| product(128, 64, 192, ty)));
    cases.extend([(67, 45, 33), (1, 512, 300), (300, 512, 1), (16, 4096, 16)].map(|(m, k, n)| product(m, k, n, "f32")));
    cases.extend([convolution(), attention(), sort(20, 100), sort(1, 9000), top_k()]);
    // In turn: two kinds of atomic addition, sums kept in `f32`, compare-exchange on half a word, and a sort.
    cases.extend(["f32", "i32", "f16", "i16", "i64"].map(scatter));
    cases
}

fn elementwise(n: usize) -> Case {
    let (x, y) = (small_numbers(n, 1), small_numbers(n, 2));
    let function = format!(
        "(%x: tensor<{n}xf32>, %y: tensor<{n}xf32>) -> tensor<{n}xf32> {{
           %p = stablehlo.multiply %x, %y : tensor<{n}xf32>
           %r = stablehlo.subtract %p, %x : tensor<{n}xf32>
           return %r : tensor<{n}xf32> }}"
    );
    Case::new(format!("elementwise, {n}"), function).gives(x.iter().zip(&y).map(|(x, y)| x * y - x)).input(x).input(y)
}

fn transpose() -> Case {
    let function = "(%x: tensor<330x270xf32>) -> tensor<270x330xf32> {
      %r = stablehlo.transpose %x, dims = [1, 0] : (tensor<330x270xf32>) -> tensor<270x330xf32>
      return %r : tensor<270x330xf32> }";
    let at = |row, column| (row * 270 + column) as f64;
    Case::new("transpose", function).input(table(330, 270, at)).gives(table(270, 330, |row, column| at(column, row)))
}

fn many_buffers() -> Case {
    let parameters: Vec<_> = (0..40).map(|n| format!("%x{n}: tensor<8xf32>")).collect();
    let sums: String = (1..40).map(|n| format!("%s{n} = stablehlo.add %s{}, %x{n} : tensor<8xf32>\n", n - 1)).collect();
    let function = format!(
        "({}) -> tensor<8xf32> {{ %s0 = stablehlo.abs %x0 : tensor<8xf32>\n{sums} return %s39 : tensor<8xf32> }}",
        parameters.join(", ")
    );
    (0..40).fold(Case::new("forty operands", function), |case, n| case.input([f64::from(n); 8])).gives([780.0; 8])
}

fn gather() -> Case {
    let (x, rows) = (small_numbers(50 * 8, 3), [49.0, -3.0, 7.0, 1000.0]);
    let function = r#"(%x: tensor<50x8xf32>, %i: tensor<4x1xi32>) -> tensor<4x8xf32> {
      %r = "stablehlo.gather"(%x, %i) {slice_sizes = array<i64: 1, 8>, dimension_numbers = #stablehlo.gather<
        offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
        : (tensor<50x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
      return %r : tensor<4x8xf32> }"#;
    let answer = table(4, 8, |row, column| x[f64::clamp(rows[row], 0.0, 49.0) as usize * 8 + column]);
    Case::new("gather", function).input(x).input(rows).gives(answer)
}

fn update() -> Case {
    let function = "(%x: tensor<6xf32> {tf.aliasing_output = 0 : i32}, %u: tensor<2xf32>, %i: tensor<i32>)
        -> tensor<6xf32> {
      %r = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<6xf32>, tensor<2xf32>, tensor<i32>) -> tensor<6xf32>
      return %r : tensor<6xf32> }";
    Case::new("update in place", function)
        .input([1.0; 6])
        .input([7.0, 8.0])
        .input([3.0])
        .gives([1., 1., 1., 7., 8., 1.])
}

fn update_from_product() -> Case {
    let function = "(%cache: tensor<4x100xf32> {tf.aliasing_output = 0 : i32}, %x: tensor<256xf32>,
        %w: tensor<256x300xf32>, %i: tensor<i32>) -> tensor<4x100xf32> {
      %p = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0]
        : (tensor<256xf32>, tensor<256x300xf32>) -> tensor<300xf32>
      %s = stablehlo.slice %p [150:250] : (tensor<300xf32>) -> tensor<100xf32>
      %u = stablehlo.reshape %s : (tensor<100xf32>) -> tensor<1x100xf32>
      %r = stablehlo.dynamic_update_slice %cache, %u, %i, %i
        : (tensor<4x100xf32>, tensor<1x100xf32>, tensor<i32>, tensor<i32>) -> tensor<4x100xf32>
      return %r : tensor<4x100xf32> }";
    let (x, w) = (small_numbers(256, 6), small_numbers(256 * 300, 7));
    let product = |column: usize| (0..256).map(|k| x[k] * w[k * 300 + 150 + column]).sum();
    let answer = table(4, 100, |row, column| if row == 2 { product(column) } else { 1.0 });
    Case::new("an update that follows a product", function)
        .input([1.0; 400])
        .input(x)
        .input(w)
        .input([2.0])
        .gives(answer)
}

fn sum((rows, columns, axis): (usize, usize, usize)) -> Case {
    let (x, kept) = (small_numbers(rows * columns, 4), [columns, rows][axis]);
    let function = format!(
        "(%x: tensor<{rows}x{columns}xf32>) -> tensor<{kept}xf32> {{
           %zero = stablehlo.constant dense<0.0> : tensor<f32>
           %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [{axis}]
             : (tensor<{rows}x{columns}xf32>, tensor<f32>) -> tensor<{kept}xf32>
           return %r : tensor<{kept}xf32> }}"
    );
    let mut sums = vec![0.0; kept];
    for (position, value) in x.iter().enumerate() {
        sums[[position % columns, position / columns][axis]] += value;
    }
    Case::new(format!("sum of {rows}x{columns} along axis {axis}"), function).input(x).gives(sums)
}

/// A permutation of the numbers below `count`, which differs with `row`.
fn shuffled(count: usize, row: usize, column: usize) -> f64 {
    ((column * 7919 + row * 31) % count) as f64
}

fn argmax() -> Case {
    let function = "(%x: tensor<6x3000xf32>) -> (tensor<6xf32>, tensor<6xi64>) {
      %i = stablehlo.iota dim = 1 : tensor<6x3000xi64>
      %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %zero = stablehlo.constant dense<0> : tensor<i64>
      %r:2 = stablehlo.reduce(%x init: %least), (%i init: %zero) across dimensions = [1]
        : (tensor<6x3000xf32>, tensor<6x3000xi64>, tensor<f32>, tensor<i64>) -> (tensor<6xf32>, tensor<6xi64>)
        reducer(%a: tensor<f32>, %b: tensor<f32>) (%j: tensor<i64>, %k: tensor<i64>) {
          %first = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          %value = stablehlo.select %first, %a, %b : tensor<i1>, tensor<f32>
          %index = stablehlo.select %first, %j, %k : tensor<i1>, tensor<i64>
          stablehlo.return %value, %index : tensor<f32>, tensor<i64> }
      return %r#0, %r#1 : tensor<6xf32>, tensor<6xi64> }";
    let x = table(6, 3000, |row, column| shuffled(3000, row, column));
    let places: Vec<_> = (0..x.len()).filter(|&at| x[at] == 2999.0).map(|at| (at % 3000) as f64).collect();
    Case::new("argmax", function).input(x).gives([2999.0; 6]).gives(places)
}

fn centred_rows() -> Case {
    let function = "(%x: tensor<96x1000xf32>) -> tensor<96x1000xf32> {
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<96x1000xf32>, tensor<f32>) -> tensor<96xf32>
      %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<96xf32>) -> tensor<96x1000xf32>
      %r = stablehlo.subtract %x, %b : tensor<96x1000xf32>
      return %r : tensor<96x1000xf32> }";
    let x = small_numbers(96_000, 5);
    let sums: Vec<f64> = x.chunks(1000).map(|row| row.iter().sum()).collect();
    let answer = table(96, 1000, |row, column| x[row * 1000 + column] - sums[row]);
    Case::new("a reduction and its user in one kernel", function).input(x).gives(answer)
}

/// A function that sums windows of a matrix.
fn window_sums(operand: &str, result: &str, attributes: &str) -> String {
    format!(
        r#"(%x: tensor<{operand}xf32>) -> tensor<{result}xf32> {{
          %zero = stablehlo.constant dense<0.0> : tensor<f32>
          %r = "stablehlo.reduce_window"(%x, %zero) ({{ ^body(%a: tensor<f32>, %b: tensor<f32>):
            %s = stablehlo.add %a, %b : tensor<f32>
            stablehlo.return %s : tensor<f32>
          }}) {{{attributes}}} : (tensor<{operand}xf32>, tensor<f32>) -> tensor<{result}xf32>
          return %r : tensor<{result}xf32> }}"#
    )
}

fn pooling() -> Case {
    let x = small_numbers(400, 6);
    let function =
        window_sums("20x20", "10x10", "window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>");
    let answer = table(10, 10, |row, column| [0, 1, 20, 21].iter().map(|at| x[row * 40 + column * 2 + at]).sum());
    Case::new("pooling", function).input(x).gives(answer)
}

fn prefix_sum(rows: usize, columns: usize) -> Case {
    let (x, shape, before) = (small_numbers(rows * columns, 7), format!("{rows}x{columns}"), columns - 1);
    let window = format!("window_dimensions = array<i64: 1, {columns}>");
    let padding = format!("padding = dense<[[0, 0], [{before}, 0]]> : tensor<2x2xi64>");
    let mut sums = x.clone();
    for position in (0..sums.len()).filter(|position| position % columns > 0) {
        sums[position] += sums[position - 1];
    }
    let function = window_sums(&shape, &shape, &format!("{window}, {padding}"));
    Case::new(format!("prefix sum of {shape}"), function).input(x).gives(sums)
}

fn product(m: usize, k: usize, n: usize, ty: &str) -> Case {
    let (a, b) = (small_numbers(m * k, 8), small_numbers(k * n, 9));
    let wide = if ty == "i32" { "i32" } else { "f32" };
    let function = format!(
        "(%a: tensor<{m}x{k}xf32>, %b: tensor<{k}x{n}xf32>) -> tensor<{m}x{n}x{wide}> {{
           %l = stablehlo.convert %a : (tensor<{m}x{k}xf32>) -> tensor<{m}x{k}x{ty}>
           %r = stablehlo.convert %b : (tensor<{k}x{n}xf32>) -> tensor<{k}x{n}x{ty}>
           %p = stablehlo.dot_general %l, %r, contracting_dims = [1] x [0]
             : (tensor<{m}x{k}x{ty}>, tensor<{k}x{n}x{ty}>) -> tensor<{m}x{n}x{wide}>
           return %p : tensor<{m}x{n}x{wide}> }}"
    );
    let answer = table(m, n, |row, column| (0..k).map(|at| a[row * k + at] * b[at * n + column]).sum());
    Case::new(format!("{ty} product of {m}x{k} and {k}x{n}"), function).input(a).input(b).gives(answer)
}

fn convolution() -> Case {
    let function = "(%x: tensor<2x100x16xf32>, %w: tensor<3x16x32xf32>) -> tensor<2x100x32xf32> {
      %r = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<2x100x16xf32>, tensor<3x16x32xf32>) -> tensor<2x100x32xf32>
      return %r : tensor<2x100x32xf32> }";
    let (x, w) = (small_numbers(3200, 10), small_numbers(1536, 11));
    let answer = table(200, 32, |place, output| {
        let inside = (0..48).filter(|tap| (1..=100).contains(&(place % 100 + tap / 16)));
        inside.map(|tap| x[place * 16 + tap - 16] * w[tap * 32 + output]).sum()
    });
    Case::new("convolution", function).input(x).input(w).gives(answer)
}

fn attention() -> Case {
    let function = "(%q: tensor<96x32xf32>, %k: tensor<160x32xf32>, %v: tensor<160x32xf32>) -> tensor<96x32xf32> {
      %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1]
        : (tensor<96x32xf32>, tensor<160x32xf32>) -> tensor<96x160xf32>
      %max = stablehlo.reduce(%scores init: %least) applies stablehlo.maximum across dimensions = [1]
        : (tensor<96x160xf32>, tensor<f32>) -> tensor<96xf32>
      %maxes = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<96xf32>) -> tensor<96x160xf32>
      %shifted = stablehlo.subtract %scores, %maxes : tensor<96x160xf32>
      %exp = stablehlo.exponential %shifted : tensor<96x160xf32>
      %sum = stablehlo.reduce(%exp init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<96x160xf32>, tensor<f32>) -> tensor<96xf32>
      %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<96xf32>) -> tensor<96x160xf32>
      %weights = stablehlo.divide %exp, %sums : tensor<96x160xf32>
      %r = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0]
        : (tensor<96x160xf32>, tensor<160x32xf32>) -> tensor<96x32xf32>
      return %r : tensor<96x32xf32> }";
    // The scores are exact, and positive values keep the sums from cancelling.
    let q: Vec<_> = small_numbers(96 * 32, 15).iter().map(|q| q / 32.0).collect();
    let k = small_numbers(160 * 32, 16);
    let v: Vec<_> = small_numbers(160 * 32, 17).iter().map(|v| v + 5.0).collect();
    let weights = table(96, 160, |row, key| libm::exp((0..32).map(|at| q[row * 32 + at] * k[key * 32 + at]).sum()));
    let answer = table(96, 32, |row, column| {
        let weights = &weights[row * 160..][..160];
        (0..160).map(|key| weights[key] * v[key * 32 + column]).sum::<f64>() / weights.iter().sum::<f64>()
    });
    // Two sums of 160 terms may each round 160 times, by half an ulp.
    Case::new("attention", function).input(q).input(k).input(v).gives_within("the result", 200, answer)
}

fn sort(rows: usize, columns: usize) -> Case {
    let (keys, places) = (format!("tensor<{rows}x{columns}xf32>"), format!("tensor<{rows}x{columns}xi32>"));
    let function = format!(
        r#"(%x: {keys}) -> {places} {{
          %i = stablehlo.iota dim = 1 : {places}
          %r:2 = "stablehlo.sort"(%x, %i) ({{ ^less(%a: tensor<f32>, %b: tensor<f32>, %j: tensor<i32>, %k: tensor<i32>):
            %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %less : tensor<i1>
          }}) {{dimension = 1 : i64, is_stable = true}} : ({keys}, {places}) -> ({keys}, {places})
          return %r#1 : {places} }}"#
    );
    let x = small_numbers(rows * columns, 12);
    let mut answer = table(rows, columns, |_, column| column as f64);
    for (places, keys) in answer.chunks_mut(columns).zip(x.chunks(columns)) {
        places.sort_by_key(|&place| keys[place as usize] as i32);
    }
    Case::new(format!("stable argsort of {rows}x{columns}"), function).input(x).gives(answer)
}

fn top_k() -> Case {
    let function = "(%x: tensor<3x5000xf32>) -> tensor<3x4xf32> {
      %values, %places = chlo.top_k(%x, k = 4) : tensor<3x5000xf32> -> (tensor<3x4xf32>, tensor<3x4xi32>)
      return %values : tensor<3x4xf32> }";
    let x = table(3, 5000, |row, column| shuffled(5000, row, column));
    Case::new("top k", function).input(x).gives(table(3, 4, |_, rank| (4999 - rank) as f64))
}

fn scatter(ty: &str) -> Case {
    let function = format!(
        r#"(%i: tensor<900x1xi32>, %u: tensor<900xf32>) -> tensor<7xf32> {{
          %zeros = stablehlo.constant dense<0> : tensor<7xi32>
          %bins = stablehlo.convert %zeros : (tensor<7xi32>) -> tensor<7x{ty}>
          %v = stablehlo.convert %u : (tensor<900xf32>) -> tensor<900x{ty}>
          %s = "stablehlo.scatter"(%bins, %i, %v) ({{ ^body(%a: tensor<{ty}>, %b: tensor<{ty}>):
            %sum = stablehlo.add %a, %b : tensor<{ty}>
            stablehlo.return %sum : tensor<{ty}>
          }}) {{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
            scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
            : (tensor<7x{ty}>, tensor<900x1xi32>, tensor<900x{ty}>) -> tensor<7x{ty}>
          %r = stablehlo.convert %s : (tensor<7x{ty}>) -> tensor<7xf32>
          return %r : tensor<7xf32> }}"#
    );
    let (bins, updates) = (small_numbers(900, 13), small_numbers(900, 14));
    let answer = table(1, 7, |_, bin| (0..900).filter(|&at| bins[at] == bin as f64).map(|at| updates[at]).sum());
    Case::new(format!("{ty} scatter with collisions"), function).input(bins).input(updates).gives(answer)
}

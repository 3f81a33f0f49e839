//! A case for each way in which a loop or a branch runs.

use super::case::{Case, small_numbers};

/// More elements than one threadgroup should loop over.
const LARGE: usize = 600_000;

pub fn cases() -> Vec<Case> {
    vec![
        reversals("a counted loop in one kernel", 100, 7, true),
        suspended(),
        reversals("a counted loop on the host", LARGE, 3, true),
        reversals("a loop that is queued ahead", LARGE, 3, false),
        branch(5, 1),
        branch(LARGE, 0),
    ]
}

pub fn suspended() -> Case {
    reversals("a loop that suspends and resumes", 2, 100_001, false)
}

/// Reverses a vector and adds 1 to it, an odd number of times: a constant, or else until its first element is so large.
fn reversals(name: &str, n: usize, trips: usize, counted: bool) -> Case {
    let test = if counted {
        format!(
            "%limit = stablehlo.constant dense<{trips}> : tensor<i32>
             %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>"
        )
    } else {
        format!(
            "%limit = stablehlo.constant dense<{trips}.0> : tensor<f32>
             %head = stablehlo.slice %v [0:1] : (tensor<{n}xf32>) -> tensor<1xf32>
             %first = stablehlo.reshape %head : (tensor<1xf32>) -> tensor<f32>
             %go = stablehlo.compare LT, %first, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>"
        )
    };
    let function = format!(
        "(%x: tensor<{n}xf32>) -> (tensor<i32>, tensor<{n}xf32>) {{
           %zero = stablehlo.constant dense<0> : tensor<i32>
           %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<{n}xf32> cond {{
             {test}
             stablehlo.return %go : tensor<i1>
           }} do {{
             %one = stablehlo.constant dense<1> : tensor<i32>
             %ones = stablehlo.constant dense<1.0> : tensor<{n}xf32>
             %next = stablehlo.add %i, %one : tensor<i32>
             %back = stablehlo.reverse %v, dims = [0] : tensor<{n}xf32>
             %sum = stablehlo.add %back, %ones : tensor<{n}xf32>
             stablehlo.return %next, %sum : tensor<i32>, tensor<{n}xf32>
           }}
           return %r#0, %r#1 : tensor<i32>, tensor<{n}xf32> }}"
    );
    let mut x = small_numbers(n, 20);
    (x[0], x[n - 1]) = (0.0, 0.5);
    Case::new(name, function).gives([trips as f64]).gives(x.iter().rev().map(|x| x + trips as f64)).input(x)
}

fn branch(n: usize, taken: i32) -> Case {
    let function = format!(
        r#"(%which: tensor<i32>, %x: tensor<{n}xf32>) -> tensor<{n}xf32> {{
          %r = "stablehlo.case"(%which) ({{
            %zero = stablehlo.constant dense<0.0> : tensor<f32>
            %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
              : (tensor<{n}xf32>, tensor<f32>) -> tensor<f32>
            %sums = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<{n}xf32>
            stablehlo.return %sums : tensor<{n}xf32>
          }}, {{
            %back = stablehlo.reverse %x, dims = [0] : tensor<{n}xf32>
            stablehlo.return %back : tensor<{n}xf32>
          }}) : (tensor<i32>) -> tensor<{n}xf32>
          return %r : tensor<{n}xf32> }}"#
    );
    let x = small_numbers(n, 21);
    let answer: Vec<_> = if taken == 0 { vec![x.iter().sum(); n] } else { x.iter().rev().copied().collect() };
    Case::new(format!("a branch over {n} elements"), function).input([taken.into()]).input(x).gives(answer)
}

//! The figures of `metalx doctor --bench`.

use std::time::{Duration, Instant};

use anyhow::Result;
use metalx_compiler::Target;
use metalx_program::{Program, Step};
use metalx_runtime::Runtime;

/// Each figure is the best of the runs that fit in this time.
const TIME: Duration = Duration::from_millis(300);
const LAUNCHES: u32 = 2000;

type Measure = fn(&Runtime, &Target) -> Result<String>;

pub const MEASURES: [(&str, Measure); 5] = [
    ("bandwidth", bandwidth),
    ("f32 product", |runtime, target| product(runtime, target, "f32")),
    ("f16 product", |runtime, target| product(runtime, target, "f16")),
    ("each of a chain of launches", launch),
    ("one launch, and waiting for it", round_trip),
];

fn negation(runtime: &Runtime, target: &Target, elements: usize) -> Result<Program> {
    let ty = format!("tensor<{elements}xf32>");
    let source = format!("func.func @main(%x: {ty}) -> {ty} {{ %r = stablehlo.negate %x : {ty}\n return %r : {ty} }}");
    super::compile_for(runtime, target, &source)
}

/// The seconds of the fastest run, on arguments whose every byte is that of an ordinary float.
fn fastest(runtime: &Runtime, program: Program) -> Result<f64> {
    let mut arguments = Vec::new();
    for argument in &program.arguments {
        arguments.push(runtime.upload(argument.ty.clone(), &vec![0x31; argument.ty.bytes() as usize])?);
    }
    let executable = runtime.load(program)?;
    executable.run(arguments.clone())?.done.wait()?;
    let (begun, mut best) = (Instant::now(), Duration::MAX);
    while begun.elapsed() < TIME {
        let start = Instant::now();
        executable.run(arguments.clone())?.done.wait()?;
        best = best.min(start.elapsed());
    }
    Ok(best.as_secs_f64())
}

fn bandwidth(runtime: &Runtime, target: &Target) -> Result<String> {
    let elements = 1 << 26;
    Ok(format!("{:.1} GB/s", 8.0 * elements as f64 / fastest(runtime, negation(runtime, target, elements)?)? / 1e9))
}

fn product(runtime: &Runtime, target: &Target, element: &str) -> Result<String> {
    let n = if runtime.info().kind == "cpu" { 256 } else { 2048 };
    let ty = format!("tensor<{n}x{n}x{element}>");
    let source = format!(
        "func.func @main(%a: {ty}, %b: {ty}) -> {ty} {{
           %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({ty}, {ty}) -> {ty}
           return %r : {ty} }}"
    );
    let program = super::compile_for(runtime, target, &source)?;
    Ok(format!("{:.1} GFLOP/s at size {n}", 2.0 * f64::from(n).powi(3) / fastest(runtime, program)? / 1e9))
}

fn launch(runtime: &Runtime, target: &Target) -> Result<String> {
    let mut program = negation(runtime, target, 1)?;
    program.steps = vec![Step::Repeat { count: LAUNCHES, body: program.steps }];
    Ok(format!("{:.2} us", fastest(runtime, program)? / f64::from(LAUNCHES) * 1e6))
}

fn round_trip(runtime: &Runtime, target: &Target) -> Result<String> {
    Ok(format!("{:.1} us", fastest(runtime, negation(runtime, target, 1)?)? * 1e6))
}

//! A StableHLO program with its inputs and its known answers.

use anyhow::{Result, anyhow, ensure};
use metalx_compiler::Target;
use metalx_program::{Call, Element, Program, Tensor};
use metalx_runtime::Runtime;

use super::compile_for;
use crate::expect;

pub struct Case {
    pub name: String,
    source: String,
    /// The numbers of each argument. Those of a one-byte type are its bit patterns.
    inputs: Vec<Vec<f64>>,
    answers: Vec<Answer>,
}

/// What one result must be.
struct Answer {
    label: String,
    values: Vec<f64>,
    ulps: u64,
}

/// Whole numbers from -4 to 4, on which sums and products are exact in any order.
pub fn small_numbers(count: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i32(-4..=4).into()).collect()
}

/// A row-major matrix.
pub fn table(rows: usize, columns: usize, element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..rows * columns).map(|position| element(position / columns, position % columns)).collect()
}

impl Case {
    /// `function` is what follows the name of `main`.
    pub fn new(name: impl Into<String>, function: impl AsRef<str>) -> Case {
        let source = format!("func.func @main{}", function.as_ref());
        Case { name: name.into(), source, inputs: Vec::new(), answers: Vec::new() }
    }

    pub fn input(mut self, values: impl Into<Vec<f64>>) -> Case {
        self.inputs.push(values.into());
        self
    }

    /// Adds the exact value of the next result.
    pub fn gives(self, values: impl IntoIterator<Item = f64>) -> Case {
        let label = format!("result {}", self.answers.len());
        self.gives_within(label, 0, values)
    }

    pub fn gives_within(mut self, label: impl Into<String>, ulps: u64, values: impl IntoIterator<Item = f64>) -> Case {
        self.answers.push(Answer { label: label.into(), values: values.into_iter().collect(), ulps });
        self
    }

    pub fn compile(&self, runtime: &Runtime, target: &Target) -> Result<Program> {
        compile_for(runtime, target, &self.source)
    }

    pub fn check(&self, runtime: &Runtime, target: &Target) -> Result<()> {
        let executable = runtime.load(self.compile(runtime, target)?)?;
        let mut arguments = Vec::new();
        for (argument, values) in executable.program().arguments.iter().zip(&self.inputs) {
            arguments.push(runtime.upload(argument.ty.clone(), &encode(argument.ty.element, values))?);
        }
        let results = executable.run(arguments)?.results;
        ensure!(results.len() == self.answers.len(), "there are {} results", results.len());

        for (result, Answer { label, values, ulps }) in results.iter().zip(&self.answers) {
            let (actual, expected) = (result.to_vec()?, encode(result.ty().element, values));
            ensure!(actual.len() == expected.len(), "{label} is a {}", result.ty());
            let comparison = Call {
                target: "check.expect_close".into(),
                config: format!(r#"{{"max_ulp_difference": {ulps}}}"#),
                location: String::new(),
                operands: vec![Tensor { ty: result.ty().clone(), view: 0 }; 2],
                results: Vec::new(),
            };
            expect::answer(&comparison, vec![actual, expected])
                .map_err(|difference| anyhow!("{label}: {difference}"))?;
        }
        Ok(())
    }
}

fn encode(element: Element, values: &[f64]) -> Vec<u8> {
    let bits = |value: f64| match element {
        Element::F64 => value.to_bits(),
        Element::F32 => (value as f32).to_bits().into(),
        _ => value as i128 as u64,
    };
    values.iter().flat_map(|&value| bits(value).to_le_bytes().into_iter().take(element.bytes() as usize)).collect()
}

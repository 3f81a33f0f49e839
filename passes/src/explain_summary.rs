//! The first lines of an explanation: what a run of the program costs the host.

use metalx_program::{Program, Step};

/// The dispatches of one run.
#[derive(Clone, Copy, Default)]
struct Dispatches {
    /// The fewest that there can be.
    least: u64,
    /// Whether there can be more, depending on the data.
    varies: bool,
}

/// `scratch` is the size of the program's scratch, and each of `host_loops` describes a loop that the host runs.
pub fn summary(program: &Program, scratch: &str, host_loops: &[String]) -> String {
    let Dispatches { least, varies } = dispatches(&program.steps);
    let kernels = counted(program.kernels.len() as u64, "kernel", "kernels");
    let dispatches = counted(least, "dispatch", "dispatches");
    let bound = if varies { "at least " } else { "" };
    let loops = match host_loops.len() {
        0 => "no loop".to_owned(),
        count => counted(count as u64, "loop", "loops"),
    };
    let reasons: String = host_loops.iter().map(|reason| format!("  {reason}\n")).collect();
    format!("summary: {kernels}, {bound}{dispatches}, {scratch} of scratch, {loops} on the host\n{reasons}")
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn dispatches(steps: &[Step]) -> Dispatches {
    let of_step = |step: &Step| match step {
        Step::Dispatch(_) => Dispatches { least: 1, varies: false },
        Step::Repeat { count, body } => {
            let trip = dispatches(body);
            Dispatches { least: trip.least.saturating_mul((*count).into()), ..trip }
        }
        Step::While { test: once, .. } | Step::Resume { body: once, .. } => {
            Dispatches { varies: true, ..dispatches(once) }
        }
        Step::If { then, otherwise, .. } => {
            let (then, otherwise) = (dispatches(then), dispatches(otherwise));
            let varies = then.varies || otherwise.varies || then.least != otherwise.least;
            Dispatches { least: then.least.min(otherwise.least), varies }
        }
        Step::Swap(..) | Step::Call(_) => Dispatches::default(),
    };
    steps.iter().map(of_step).fold(Dispatches::default(), |total, step| Dispatches {
        least: total.least.saturating_add(step.least),
        varies: total.varies || step.varies,
    })
}

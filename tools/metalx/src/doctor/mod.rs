//! `metalx doctor`.

mod case;
mod forms;
mod functions;
mod loops;
mod miscompiles;
mod speed;
mod workarounds;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use metalx_compiler::{Compiler, Program, Target};
use metalx_runtime::{Runtime, probes};

use self::case::Case;
use self::workarounds::Workaround;
use crate::options::{Device, TargetOption, supports};
use crate::{describe, files};

/// Check that the device computes correctly, and write a report
///
/// It prints the device and its limits, probes its features, and runs built-in programs with known answers. The exit
/// status is 0 only if all are right.
#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    device: Device,
    #[command(flatten)]
    target: TargetOption,
    /// Also measure bandwidth, product rate and launch cost
    #[arg(long)]
    bench: bool,
    /// Where to write the report, which is the file to attach to a bug
    #[arg(long, value_name = "FILE", default_value = "metalx-doctor.txt", value_hint = ValueHint::FilePath)]
    report: PathBuf,
}

/// What has been printed so far.
#[derive(Default)]
struct Report {
    text: String,
    checks: usize,
    failures: usize,
}

impl Report {
    fn say(&mut self, line: String) {
        // The report is still wanted if nobody reads the output.
        let _ = writeln!(io::stdout(), "{line}");
        self.text += &line;
        self.text.push('\n');
    }

    fn record(&mut self, name: &str, outcome: Result<()>) {
        self.checks += 1;
        self.failures += usize::from(outcome.is_err());
        self.say(match outcome {
            Ok(()) => format!("  ok    {name}"),
            Err(error) => format!("  FAIL  {name}{}", indented(&describe(&error))),
        });
    }
}

/// `text` on lines of its own, under a check's name.
fn indented(text: &str) -> String {
    text.lines().flat_map(|line| ["\n        ", line]).collect()
}

/// A runtime that is opened again after a failure of its device, which may be lost, so that one failure does not hide the other results.
struct Patient<'a> {
    open: &'a dyn Fn() -> Result<Runtime>,
    runtime: Runtime,
}

impl Patient<'_> {
    fn try_out<T>(&mut self, test: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
        if self.runtime.synchronize().is_err() {
            self.runtime = (self.open)()?;
        }
        test(&self.runtime)
    }
}

/// What to try, after the probes.
#[derive(Default)]
struct Plan {
    target: TargetOption,
    groups: Vec<(&'static str, Vec<Case>)>,
    workarounds: Vec<Workaround>,
    bench: bool,
}

impl Doctor {
    pub fn execute(self) -> Result<()> {
        let start = Instant::now();
        let mut report = Report::default();
        let plan =
            Plan { target: self.target, groups: groups().into(), workarounds: workarounds::all(), bench: self.bench };
        examine(&|| self.device.open(), &plan, &mut report);
        let Report { checks, failures, .. } = report;
        report.say(format!(
            "\n{} of {checks} checks passed in {:.0} s",
            checks - failures,
            start.elapsed().as_secs_f64()
        ));
        files::write(&self.report, report.text.as_bytes())?;
        if failures > 0 {
            bail!("{failures} of the checks failed; please attach {} to a bug report", self.report.display());
        }
        Ok(())
    }
}

/// The program that `metalx run` would give this device.
fn compile_for(runtime: &Runtime, target: &Target, source: &str) -> Result<Program> {
    Ok(Compiler::default().with_target(target).compile_supported(source, supports(runtime))?)
}

fn groups() -> [(&'static str, Vec<Case>); 4] {
    [
        ("Kernel forms", forms::cases()),
        ("Control flow", loops::cases()),
        ("Functions", functions::cases()),
        ("Reported miscompiles", miscompiles::cases()),
    ]
}

fn examine(open: &dyn Fn() -> Result<Runtime>, plan: &Plan, report: &mut Report) {
    let system = sysinfo::System::long_os_version().unwrap_or(std::env::consts::OS.into());
    report.say(format!("metalx {} on {system}, {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH));
    let mut patient = match open() {
        Ok(runtime) => Patient { open, runtime },
        Err(error) => return report.record("opening the device", Err(error)),
    };
    let info = patient.runtime.info();
    report.say(format!("device          {} ({})", info.kind, info.name));
    report.say(format!("compiler        {}", info.compiler));
    report.say(format!("memory          {} MB", info.memory_bytes >> 20));
    report.say(format!("largest buffer  {} MB", info.max_buffer_bytes >> 20));

    let target = match plan.target.for_device(&patient.runtime) {
        Ok(target) => target,
        Err(error) => return report.record("choosing the target", Err(error)),
    };
    report.say(format!("target          {target}"));

    report.say("\nFeatures".into());
    for probe in probes::ALL {
        report.record(probe.name, patient.try_out(|runtime| Ok(probe.run(runtime)?)));
    }
    // Only the newest systems have them, so their lack is no failure.
    report.say(match patient.try_out(|runtime| Ok(probes::TENSOR_OPS.run(runtime)?)) {
        Ok(()) => format!("  yes   {}", probes::TENSOR_OPS.name),
        Err(error) => format!("  no    {}{}", probes::TENSOR_OPS.name, indented(&format!("{error:#}"))),
    });
    for (title, cases) in &plan.groups {
        report.say(format!("\n{title}"));
        for case in cases {
            report.record(&case.name, patient.try_out(|runtime| case.check(runtime, &target)));
        }
    }
    for workaround in &plan.workarounds {
        try_workaround(&mut patient, &target, workaround, report);
    }
    if plan.bench {
        report.say("\nSpeed".into());
        for (name, measure) in speed::MEASURES {
            match patient.try_out(|runtime| measure(runtime, &target)) {
                Ok(figure) => report.say(format!("  {name:<32}{figure}")),
                Err(error) => report.record(name, Err(error)),
            }
        }
    }
}

/// Runs a workaround's cases with it and without. Without it they may be wrong, unless `target` does without too.
fn try_workaround(patient: &mut Patient, target: &Target, workaround: &Workaround, report: &mut Report) {
    let [with, without] = [true, false].map(|is_on| workaround.switched(target, is_on));
    report.say(format!("\nWorkaround {}, which is {}", workaround.name, if with == *target { "on" } else { "off" }));
    for case in &workaround.cases {
        report.record(&format!("{}, with it", case.name), patient.try_out(|runtime| case.check(runtime, &with)));
        let name = format!("{}, without it", case.name);
        match patient.try_out(|runtime| case.check(runtime, &without)) {
            Err(error) if with == *target => report.say(format!("  NEEDS {name}{}", indented(&describe(&error)))),
            outcome => report.record(&name, outcome),
        }
    }
}

#[cfg(test)]
mod tests;

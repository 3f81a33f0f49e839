//! `metalx check`.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, anyhow, ensure};
use clap::{Args, ValueHint};
use indicatif::ProgressBar;
use metalx_compiler::{Compiler, Targeted, decode_text};
use metalx_program::Call;
use metalx_runtime::{RunOptions, Runtime};
use walkdir::WalkDir;

use crate::examiner::Examiner;
use crate::options::{Device, TargetOption};
use crate::{describe, files};

const SEPARATOR: &str = "// -----";
/// How often progress is written to a log, where a bar cannot be redrawn.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// Run self-checking programs
///
/// A file is split at each line `// -----`. Every public function without arguments is a test, which passes if it runs
/// and its `check.expect_*` ops and custom calls hold.
#[derive(Args)]
pub struct Check {
    /// Files, or folders to search for .mlir files; - is standard input
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    device: Device,
    #[command(flatten)]
    target: TargetOption,
    /// The number of files to run at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also print each test that passes, with the number of its checks
    #[arg(short, long)]
    verbose: bool,
}

/// The failures have been printed, and only the exit status is left to give.
#[derive(Debug)]
pub struct SomeFailed;

impl fmt::Display for SomeFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("some tests failed")
    }
}

impl std::error::Error for SomeFailed {}

/// A test's name, and the number of checks that held or why it failed.
type Outcome = (String, Result<usize>);

impl Check {
    pub fn execute(self) -> Result<()> {
        let paths = self.find_files()?;
        let jobs = self.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let next = AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        let workers =
            (0..jobs.min(paths.len())).map(|_| Worker::new(&self.device, &self.target)).collect::<Result<Vec<_>>>()?;
        thread::scope(|scope| {
            for (mut worker, sender) in workers.into_iter().zip(std::iter::repeat_n(sender, jobs)) {
                let (paths, next) = (&paths, &next);
                scope.spawn(move || {
                    let mine = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
                    mine.map(|path| check_file(&mut worker, path)).try_for_each(|outcomes| sender.send(outcomes))
                });
            }
            self.report(receiver, paths.len())
        })
    }

    fn find_files(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for path in &self.paths {
            if !path.is_dir() {
                found.push(path.clone());
                continue;
            }
            let before = found.len();
            for entry in WalkDir::new(path).sort_by_file_name() {
                let file = entry?.into_path();
                if file.is_file() && file.extension().is_some_and(|extension| extension == "mlir") {
                    found.push(file);
                }
            }
            ensure!(found.len() > before, "there is no .mlir file in {}", path.display());
        }
        Ok(found)
    }

    /// Prints the outcomes of each file as they come.
    fn report(&self, files: mpsc::Receiver<Vec<Outcome>>, total: usize) -> Result<()> {
        let bar = ProgressBar::new(total as u64);
        let mut logged = Instant::now();
        let (mut passed, mut failed) = (0, 0);
        for outcomes in files {
            for (name, outcome) in outcomes {
                *if outcome.is_ok() { &mut passed } else { &mut failed } += 1;
                let line = match outcome {
                    Ok(_) if !self.verbose => continue,
                    Ok(checks) => format!("PASS {name} (checks: {checks})"),
                    Err(error) => format!("FAIL {name}\n  {}", describe(&error).replace('\n', "\n  ")),
                };
                bar.suspend(|| writeln!(io::stdout(), "{line}"))?;
            }
            bar.inc(1);
            if !io::stderr().is_terminal() && logged.elapsed() > LOG_INTERVAL {
                files::note(format!("{} of {total} files", bar.position()));
                logged = Instant::now();
            }
        }
        bar.finish_and_clear();
        writeln!(io::stdout(), "{passed} passed, {failed} failed")?;
        if failed == 0 { Ok(()) } else { Err(SomeFailed.into()) }
    }
}

fn check_file(worker: &mut Worker, path: &Path) -> Vec<Outcome> {
    let name = files::name(path);
    let source = match files::read_source(path) {
        Ok(source) => source,
        Err(error) => return vec![(name, Err(error))],
    };
    let compiler = Compiler { name: &name, ..Compiler::default() };
    let mut outcomes = Vec::new();
    for_each_part(&name, &source, |place, part| match compiler.entries(part) {
        Err(error) => outcomes.push((place, Err(error.into()))),
        Ok(entries) => {
            for (entry, _) in entries.iter().filter(|(_, arguments)| *arguments == 0) {
                let outcome = worker.check(Compiler { entry: Some(entry), ..compiler }, part);
                outcomes.push((format!("{place} @{entry}"), outcome));
            }
        }
    });
    if outcomes.is_empty() {
        outcomes.push((name, Err(anyhow!("there is no public function without arguments"))));
    }
    outcomes
}

/// Visits each module of a file, with its name. Blank lines stand for what came before, so that line numbers hold.
fn for_each_part(name: &str, source: &[u8], mut visit: impl FnMut(String, &[u8])) {
    let text = decode_text(source);
    let lines: Vec<_> = text.lines().collect();
    let is_separator = |line: &&str| line.trim() == SEPARATOR;
    if !lines.iter().any(is_separator) {
        return visit(name.into(), source);
    }
    let mut before = 0;
    for part in lines.split(is_separator) {
        visit(format!("{name}:{}", before + 1), ("\n".repeat(before) + &part.join("\n")).as_bytes());
        before += part.len() + 1;
    }
}

/// One job's own runtime, because a device that has failed stays failed.
struct Worker<'a> {
    device: &'a Device,
    target: &'a TargetOption,
    runtime: Runtime,
}

impl<'a> Worker<'a> {
    fn new(device: &'a Device, target: &'a TargetOption) -> Result<Self> {
        Ok(Worker { device, target, runtime: device.open()? })
    }

    fn check(&mut self, compiler: Compiler, source: &[u8]) -> Result<usize> {
        let outcome = check_entry(&self.runtime, &self.target.apply(compiler, Some(&self.runtime)), source);
        if let Err(error) = &outcome
            && let Some(metalx_runtime::Error::Device(_)) = error.downcast_ref()
            && let Ok(fresh) = self.device.open()
        {
            self.runtime = fresh;
        }
        outcome
    }
}

fn check_entry(runtime: &Runtime, compiler: &Targeted, source: &[u8]) -> Result<usize> {
    let executable = runtime.load(compiler.compile_supported(source, crate::options::supports(runtime))?)?;
    let mut examiner = Examiner::default();
    let mut host = |call: &Call, operands| examiner.answer(call, operands);
    executable.run_with(Vec::new(), RunOptions { host: Some(&mut host), ..RunOptions::default() })?.done.wait()?;
    Ok(examiner.checks)
}

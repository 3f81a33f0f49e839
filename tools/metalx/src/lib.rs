//! The `metalx` command, as a library so that the Python package can hold it beside the PJRT plugin.

#![forbid(unsafe_code)]
// These macros panic when their stream is full or closed.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod arrays;
mod bench;
mod check;
mod compile;
mod doctor;
mod examiner;
mod expect;
mod explain;
mod files;
mod numbers;
mod options;
mod run;
mod show;
mod tune;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Compiles StableHLO to Metal kernels, and runs, times and checks it.
#[derive(Parser)]
#[command(name = "metalx", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Compile(compile::Compile),
    Explain(explain::Explain),
    Bench(bench::Bench),
    Check(check::Check),
    Doctor(doctor::Doctor),
    Tune(tune::Tune),
    /// Print a script that completes metalx commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs a command line, which starts with the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let outcome = match Cli::parse_from(arguments).command {
        Command::Run(command) => command.execute(),
        Command::Compile(command) => command.execute(),
        Command::Explain(command) => command.execute(),
        Command::Bench(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Doctor(command) => command.execute(),
        Command::Tune(command) => command.execute(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "metalx", &mut script);
            io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let reader_left = error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !reader_left && !error.is::<check::SomeFailed>() {
        files::note(describe(&error));
    }
    ExitCode::FAILURE
}

/// An error with its causes. The compiler's own already say where they are, and that they are errors.
fn describe(error: &anyhow::Error) -> String {
    if error.is::<metalx_compiler::Error>() { error.to_string() } else { format!("error: {error:#}") }
}

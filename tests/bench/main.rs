//! Measures Muster's panes beside tmux, zellij, ssh and mosh, each through its real client. See `docs/performance.md`.

mod client;
mod corpus;
mod link;
mod measures;
mod programs;
mod report;
mod session;
mod subjects;
mod targets;
mod usage;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::measures::{Measure, Scale, Trial};
use crate::report::Report;
use crate::subjects::Subject;

/// Measures Muster's panes beside tmux, zellij, ssh and mosh.
#[derive(Parser)]
#[command(bin_name = "tests/bench/run", arg_required_else_help = true)]
struct Options {
    /// The measures to take [default: all]
    #[arg(long, value_delimiter = ',', value_name = "MEASURES")]
    only: Vec<Measure>,
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    subjects: Vec<Subject>,
    /// How many times to take each measure
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// The Muster binary [default: the one built from this checkout]
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_muster"), hide_default_value = true)]
    muster: PathBuf,
    /// The folder of asciicast files to replay
    #[arg(long, value_name = "DIR", default_value = "tests/fixtures/recordings")]
    recordings: PathBuf,
    /// Tiny sizes, to check that the benchmark runs; the figures mean nothing
    #[arg(long)]
    quick: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    program: Option<programs::Program>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(program) = options.program {
        return if program.run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if let Some(missing) = muster_rig::Need::Namespaces.missing() {
        eprintln!("the benchmark needs {missing}");
        return ExitCode::FAILURE;
    }

    let scale = if options.quick { Scale::QUICK } else { Scale::FULL };
    let subjects = or_all(options.subjects);
    let mut report = Report::default();
    for round in 1..=options.repeat {
        for measure in or_all(options.only.clone()) {
            // Subjects take turns, so that a change in the machine's load falls on all of them.
            for subject in subjects.iter().copied().filter(|subject| measure.applies_to(*subject)) {
                let program = match subject.program(&options.muster, measure.is_remote()) {
                    Ok(program) => program,
                    Err(missing) => {
                        report.note(format!("Skipped {subject}, which needs {missing}."));
                        continue;
                    }
                };
                eprintln!("[{round}/{}] {measure}: {subject}", options.repeat);
                let trial =
                    Trial { subject, program, scale, recordings: options.recordings.clone() };
                match catch_unwind(AssertUnwindSafe(|| measure.take(&trial))) {
                    Ok(figures) => report.add(subject, figures),
                    Err(_) => report.fail(format!("Failed: {measure} on {subject}.")),
                }
            }
        }
    }
    print!("{}", report.markdown());
    if report.failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn or_all<T: ValueEnum>(chosen: Vec<T>) -> Vec<T> {
    if chosen.is_empty() { T::value_variants().to_vec() } else { chosen }
}

/// Writes a value as it is spelled on the command line.
fn write_name(value: &impl ValueEnum, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
    f.write_str(value.to_possible_value().expect("no value is hidden").get_name())
}

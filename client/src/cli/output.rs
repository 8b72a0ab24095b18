//! Results on stdout, remarks and questions on stderr, and failures as exit codes.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
    process::ExitCode,
};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use muster_shared::{Code, Context, Failure, Result, text};
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, Interest, Stdout, unix::AsyncFd};

use super::{
    Global, Invocation, Outcome,
    table::{self, Row},
};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default();

/// Prints `failure` and gives the exit code that goes with it.
pub fn fail(global: &Global, failure: &Failure) -> ExitCode {
    if global.json {
        let _ = print(&json_line(&json!({ "error": failure_json(failure) })));
    } else {
        let mut stderr = anstream::stderr();
        let _ = writeln!(stderr, "{ERROR}error:{ERROR:#} {}", text::printable(&failure.message));
        if let Some(hint) = &failure.hint {
            let _ = writeln!(stderr, "{HINT}hint:{HINT:#} {}", text::printable(hint));
        }
    }
    ExitCode::from(match failure.code {
        Code::Usage => 2,
        Code::AgentBlocked => 3,
        Code::TimedOut => 124,
        _ => 1,
    })
}

/// Ends a command line that did not parse, or that asked for help.
pub fn fail_to_parse(error: &clap::Error) -> ExitCode {
    let mut options = std::env::args_os().take_while(|argument| argument != "--");
    if !error.use_stderr() || !options.any(|option| option == "--json") {
        error.exit();
    }
    let rendered = error.to_string();
    let cause = match error.kind() {
        clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a command is missing",
        _ => rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "),
    };
    let failure = Failure::new(Code::Usage, text::one_line(cause, 400)).hint("see --help");
    fail(&Global { json: true, ..Global::default() }, &failure)
}

/// The message holds the next step as well as the cause.
pub fn failure_json(failure: &Failure) -> Value {
    json!({ "code": failure.code, "message": failure.to_string() })
}

/// JSON leaves the 8-bit controls as they are, and some terminals obey them.
fn json_line(value: &Value) -> String {
    let mut line = value.to_string();
    while let Some(control) = line.chars().find(|character| character.is_control()) {
        line = line.replace(control, &format!("\\u{:04x}", u32::from(control)));
    }
    line + "\n"
}

/// False if the reader has gone, which is no failure.
fn delivered(written: io::Result<()>) -> Result<bool> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).attempting("write the output"),
    }
}

pub fn print(output: &str) -> Outcome {
    let mut stdout = io::stdout().lock();
    delivered(stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush()))?;
    Ok(ExitCode::SUCCESS)
}

/// Progress or advice, for a person rather than a script.
pub fn remark(remark: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::printable(&remark.to_string()));
}

/// Whether a person is there to answer a question.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn wants_colour() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// Runs `work` until it ends or the pipe on stdout closes, so that `events | head -1` returns
/// without waiting for one more event.
pub async fn while_read(work: impl Future<Output = Result<()>>) -> Outcome {
    // SAFETY: nothing in this process closes or replaces stdout.
    let watched = unsafe { AsyncFd::register_with_interest(io::stdout(), Interest::ERROR) };
    // A file cannot be watched, and has no reader to lose.
    let closed = async { watched.as_ref().ok()?.ready(Interest::ERROR).await.ok() };
    tokio::select! {
        outcome = work => outcome?,
        Some(_) = closed => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// JSON lines on stdout. A slow reader holds up the writer, but not the link's own work.
pub struct JsonLines(Stdout);

impl JsonLines {
    pub fn new() -> Self {
        Self(tokio::io::stdout())
    }

    /// False once the reader has gone.
    pub async fn write(&mut self, values: impl IntoIterator<Item = Value>) -> Result<bool> {
        let lines: String = values.into_iter().map(|value| json_line(&value)).collect();
        let written = async {
            self.0.write_all(lines.as_bytes()).await?;
            self.0.flush().await
        };
        delivered(written.await)
    }
}

impl Invocation {
    /// Prints a result in the form that was asked for.
    pub fn show(&self, json: Value, plain: impl Display) -> Outcome {
        if self.global.json {
            return print(&json_line(&json));
        }
        let plain = text::printable(&plain.to_string());
        print(&if plain.is_empty() || plain.ends_with('\n') { plain } else { plain + "\n" })
    }

    /// Ends a command that has nothing to tell.
    pub fn done(&self) -> Outcome {
        self.show(json!({ "ok": true }), "")
    }

    pub fn show_row(&self, row: &impl Row) -> Outcome {
        if self.global.json {
            return print(&json_line(&row.json()));
        }
        print(&table::of(std::slice::from_ref(row), wants_colour(), room()))
    }

    /// `when_empty` stands in for a table with no rows.
    pub fn show_rows<R: Row>(&self, rows: &[R], when_empty: &str) -> Outcome {
        if self.global.json {
            return print(&json_line(&rows.iter().map(R::json).collect()));
        }
        if rows.is_empty() {
            remark(when_empty);
            return Ok(ExitCode::SUCCESS);
        }
        print(&table::of(rows, wants_colour(), room()))
    }

    /// Succeeds only on `--yes` or a typed yes. `action` completes the question "Really …?".
    pub async fn confirm(&self, action: &str) -> Result<()> {
        if self.global.yes {
            return Ok(());
        }
        if !can_ask() {
            return Err(Failure::new(Code::Failed, "this asks first, and there is no terminal")
                .hint(format!("add --yes to {action}")));
        }
        let _ = write!(io::stderr(), "Really {}? [y/N] ", text::printable(action));
        let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        let typed = typed.ok().flatten().and_then(Result::ok).unwrap_or_default();
        match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::new(Code::Failed, "the answer was no, so nothing was done")),
        }
    }
}

/// The columns that a table may fill: all it needs, unless a terminal would wrap it.
fn room() -> usize {
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_col);
    if columns == 0 { usize::MAX } else { columns.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_carries_controls_escaped() {
        let value = json!(["\u{1b}[2J\u{9b}2J\u{7f}\né"]);
        let line = json_line(&value);
        assert_eq!(line, "[\"\\u001b[2J\\u009b2J\\u007f\\né\"]\n");
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), value);
    }
}

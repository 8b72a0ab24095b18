//! The programs that run inside panes. They are hidden subcommands of this binary.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::termios::{self, LocalModes, OptionalActions};

use crate::corpus::Text;

/// The key that the echo program answers with its reply, which no client can predict.
pub const QUESTION: char = '?';
/// No program runs longer than this.
const LIFE: Duration = Duration::from_secs(300);

#[derive(clap::Subcommand)]
pub enum Program {
    /// Prints `ready`, then echoes each key.
    #[command(hide = true)]
    Echo { ready: char, reply: char },
    /// Prints a file over and over.
    #[command(hide = true)]
    Flood { file: PathBuf },
    /// Prints a file, and exits once the terminal has parsed all of it.
    #[command(hide = true)]
    Fill { file: PathBuf },
    /// Streams 40 words a second above a spinner that turns ten times a second.
    #[command(hide = true)]
    Stream { seconds: u32 },
    /// Prints the median milliseconds of `muster hook` and of `/bin/true`, run by turns.
    #[command(hide = true)]
    Hooks { calls: usize },
    /// Loops an asciicast at its own pace, starting `phase` (0 to 1) of the way in.
    #[command(hide = true)]
    Replay { file: PathBuf, phase: f64 },
}

/// The shell command that runs one of these.
pub fn command(args: &[&str]) -> String {
    let binary = std::env::current_exe().expect("find this binary");
    format!("{} {}", shell_words::quote(&binary.to_string_lossy()), shell_words::join(args))
}

impl Program {
    pub fn run(self) -> io::Result<()> {
        // Unbuffered, so that each write is one write to the terminal.
        let mut out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let end = Instant::now() + LIFE;
        match self {
            Self::Echo { ready, reply } => echo(&mut out, ready, reply)?,
            Self::Flood { file } => {
                let text = fs::read(file)?;
                let mut blocks = text.chunks(1 << 16).cycle().take_while(|_| Instant::now() < end);
                blocks.try_for_each(|block| out.write_all(block))?;
            }
            Self::Fill { file } => {
                take_keys_at_once()?;
                out.write_all(&fs::read(file)?)?;
                out.write_all(b"\x1b[6n")?;
                io::stdin().read_exact(&mut [0])?;
            }
            Self::Hooks { calls } => hooks(&mut out, calls)?,
            Self::Stream { seconds } => stream(&mut out, seconds)?,
            Self::Replay { file, phase } => replay(&mut out, &file, phase, end)?,
        }
        Ok(())
    }
}

fn hooks(out: &mut File, calls: usize) -> io::Result<()> {
    let time = |program: &str, payload: &str| -> io::Result<f64> {
        let (input, mut writer) = io::pipe()?;
        writer.write_all(payload.as_bytes())?;
        drop(writer);
        let start = Instant::now();
        std::process::Command::new(program).arg("hook").stdin(input).output()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    let (mut hook, mut floor) = (Vec::new(), Vec::new());
    for call in 0..calls {
        let payload = serde_json::json!({
            "hook_event_name": if call % 2 == 0 { "PreToolUse" } else { "PostToolUse" },
            "session_id": "timed",
            "tool_name": "Bash",
            "tool_input": { "command": "cargo test" },
            "tool_use_id": (call / 2).to_string(),
        });
        for (program, times) in [("muster", &mut hook), ("/bin/true", &mut floor)] {
            std::thread::sleep(Duration::from_millis(5));
            times.push(time(program, &payload.to_string())?);
        }
    }
    write!(out, "{:?}", [hook, floor].map(|times| crate::measures::median(&times)))
}

fn take_keys_at_once() -> io::Result<()> {
    let mut settings = termios::tcgetattr(io::stdin())?;
    settings.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
    Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, &settings)?)
}

fn echo(out: &mut File, ready: char, reply: char) -> io::Result<()> {
    take_keys_at_once()?;
    out.write_all(format!("{ready}\n").as_bytes())?;
    let (mut keys, reply) = ([0; 1024], reply.to_string());
    while let count @ 1.. = io::stdin().read(&mut keys)? {
        let pieces: Vec<_> = keys[..count].split(|byte| char::from(*byte) == QUESTION).collect();
        out.write_all(&pieces.join(reply.as_bytes()))?;
    }
    Ok(())
}

fn stream(out: &mut File, seconds: u32) -> io::Result<()> {
    let text = Text::Plain.lines(100);
    let (mut words, mut line) = (text.split_whitespace().cycle(), String::new());
    // An agent's output is at the bottom of a screen that scrolls.
    out.write_all(&[b'\n'; crate::client::ROWS as usize])?;
    let start = Instant::now();
    for (tick, spinner) in (0..seconds * 10).zip("◐◓◑◒".chars().cycle()) {
        line.extend(words.by_ref().take(4).flat_map(|word| [word, " "]));
        let mut frame = format!("\r\x1b[A\x1b[K{line}\n\x1b[K");
        if line.len() > 90 {
            line.clear();
            frame.push('\n');
        }
        frame += &format!(
            "\x1b[38;5;174m{spinner} Working\x1b[0m \x1b[2m{}s, {} words, esc stops it\x1b[0m",
            tick / 10,
            tick * 4
        );
        out.write_all(frame.as_bytes())?;
        sleep_until(start + Duration::from_millis(100) * (tick + 1));
    }
    Ok(())
}

fn replay(out: &mut File, file: &Path, phase: f64, end: Instant) -> io::Result<()> {
    let cast = fs::read_to_string(file)?;
    let events =
        cast.lines().filter_map(|line| serde_json::from_str::<(f64, String, String)>(line).ok());
    let writes: Vec<_> =
        events.filter(|(_, kind, _)| kind == "o").map(|(at, _, text)| (at, text)).collect();
    let length = writes.last().ok_or(io::ErrorKind::InvalidData)?.0;

    // The recorded program's queries get answers, which must neither echo nor pile up.
    take_keys_at_once()?;
    std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let (start, mut lap_start) = (Instant::now(), -length * phase);
    while Instant::now() < end {
        for (at, text) in &writes {
            sleep_until(start + Duration::from_secs_f64((lap_start + at).max(0.0)));
            out.write_all(text.as_bytes())?;
        }
        lap_start += length;
    }
    Ok(())
}

fn sleep_until(time: Instant) {
    std::thread::sleep(time.saturating_duration_since(Instant::now()));
}

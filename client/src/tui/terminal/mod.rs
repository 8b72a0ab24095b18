//! The person's terminal: its modes, its bytes in and its bytes out. Nothing here blocks.

mod canvas;
mod decode;
mod notify;

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal, Read, Write},
    sync::Arc,
};

pub use canvas::Canvas;
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
pub use decode::{Decoded, LARGEST_PASTE};
use muster_shared::{Code, Context, Failure, Result, screen::Size};
pub use notify::notification;
use rustix::fs::{Mode, OFlags};
use tokio::io::{Interest, unix::AsyncFd};

/// Saves the title; then the alternate screen, no wrapping, bracketed paste, focus reports, and
/// unambiguous keys by kitty's protocol and by xterm's. None of it needs a reply.
const ENTER: &[u8] = b"\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[>5u\x1b[>4;2m";
/// Starts with a cancel, since the last write may have stopped inside a sequence.
const LEAVE: &[u8] = b"\x18\x1b[?2026l\x1b]8;;\x1b\\\x1b[0m\x1b[r\x1b[>4m\x1b[<u\x1b[?1004l\
    \x1b[?2004l\x1b[?1003l\x1b[?1002l\x1b[?1006l\x1b[?7h\x1b[0 q\x1b[?25h\x1b[?1049l\x1b[23;0t";
const READ_SIZE: usize = 2048;

pub fn require() -> Result<()> {
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    Err(Failure::new(Code::Invalid, "the TUI needs a terminal for both input and output")
        .hint("run it in one, or see `muster --help` for commands that work without"))
}

/// Opens the terminal anew, so that the shell's own descriptor does not turn non-blocking.
fn open() -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::termios::ttyname(io::stdin(), Vec::new())
        .and_then(|name| rustix::fs::open(&name, flags, Mode::empty()))
        // After `su` the device belongs to someone else.
        .or_else(|_| rustix::fs::open("/dev/tty", flags, Mode::empty()))?;
    Ok(device.into())
}

fn watch(device: Arc<File>, interest: Interest) -> io::Result<AsyncFd<Arc<File>>> {
    // SAFETY: a `File` keeps its one descriptor open for as long as the `Arc` holds it.
    Ok(unsafe { AsyncFd::register_with_interest(device, interest) }?)
}

/// Takes the terminal over until the [`Output`] is dropped or something panics.
pub fn take_over() -> Result<(Keys, Output)> {
    let device = Arc::new(open().attempting("open the terminal")?);
    let readable = watch(device.clone(), Interest::READABLE);
    let keys = Keys { device: readable.attempting("watch the terminal")?, decoder: <_>::default() };
    enable_raw_mode().attempting("set up the terminal")?;
    let (report, on_panic) = (std::panic::take_hook(), Arc::downgrade(&device));
    std::panic::set_hook(Box::new(move |panic| {
        if let Some(device) = on_panic.upgrade() {
            restore(&device);
        }
        report(panic);
        // A panic in a side task would otherwise leave the rest drawing on a restored terminal.
        std::process::exit(101);
    }));
    Ok((keys, Output { device, unsent: ENTER.to_vec(), writable: None }))
}

fn restore(mut device: &File) {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    // A terminal that has stopped reading must not keep us from exiting.
    let patience = Timespec { tv_sec: 1, tv_nsec: 0 };
    let _ = poll(&mut [PollFd::new(device, PollFlags::OUT)], Some(&patience));
    let _ = device.write_all(LEAVE);
    let _ = disable_raw_mode();
}

pub struct Keys {
    device: AsyncFd<Arc<File>>,
    decoder: decode::Decoder,
}

impl Keys {
    /// What one read brought, or `None` once the terminal has hung up. Cancel-safe.
    pub async fn next(&mut self) -> Option<Vec<Decoded>> {
        loop {
            let mut ready = self.device.readable().await.ok()?;
            let mut bytes = [0; READ_SIZE];
            match (&**ready.get_inner()).read(&mut bytes) {
                Ok(0) => return None,
                Ok(count) => {
                    // A short read emptied the queue, which saves asking again.
                    if count < READ_SIZE {
                        ready.clear_ready();
                    }
                    return Some(self.decoder.feed(&bytes[..count], count == READ_SIZE));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => ready.clear_ready(),
                Err(_) => return None,
            }
        }
    }
}

/// Holds at most one frame: nothing more is drawn until the terminal has taken it.
pub struct Output {
    device: Arc<File>,
    unsent: Vec<u8>,
    /// Watched only while the terminal is behind, or its every read would wake us.
    writable: Option<AsyncFd<Arc<File>>>,
}

impl Output {
    pub fn size(&self) -> Size {
        let reported = rustix::termios::tcgetwinsize(&*self.device).ok();
        let size = reported.map(|size| Size::new(size.ws_col, size.ws_row));
        size.filter(|size| size.cols > 0 && size.rows > 0).unwrap_or_default().clamped()
    }

    pub fn is_behind(&self) -> bool {
        self.writable.is_some()
    }

    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.unsent
    }

    /// Writes as much as the terminal takes now.
    pub fn flush(&mut self) -> io::Result<()> {
        if !write_some(&self.device, &mut self.unsent)? && self.writable.is_none() {
            self.writable = Some(watch(Arc::new(self.device.try_clone()?), Interest::WRITABLE)?);
        }
        Ok(())
    }

    /// Writes the rest as the terminal takes it. Cancel-safe.
    pub async fn catch_up(&mut self) -> io::Result<()> {
        while let Some(writable) = &self.writable {
            let mut ready = writable.writable().await?;
            if write_some(&self.device, &mut self.unsent)? {
                self.writable = None;
            } else {
                ready.clear_ready();
            }
        }
        Ok(())
    }
}

/// Whether all of it went.
fn write_some(mut device: &File, unsent: &mut Vec<u8>) -> io::Result<bool> {
    while !unsent.is_empty() {
        match device.write(unsent) {
            Ok(count) => drop(unsent.drain(..count)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

impl Drop for Output {
    fn drop(&mut self) {
        restore(&self.device);
    }
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command};

    const INSIDE: &str = "MUSTER_TEST_PANIC";

    /// Runs itself again on a terminal, and panics there in a side task.
    #[tokio::test]
    async fn a_panic_restores_the_terminal_and_stays_readable() {
        if env::var_os(INSIDE).is_some() {
            let (mut keys, mut output) = super::take_over().unwrap();
            output.buffer().extend(b"drawn");
            output.flush().unwrap();
            keys.next().await;
            let _ = tokio::spawn(async { panic!("on purpose") }).await;
            return;
        }
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["a_panic_restores_the_terminal", "--nocapture"]);
        again.env(INSIDE, "1").env("RUST_BACKTRACE", "0");
        let mut terminal = muster_rig::Terminal::start(again, 120, 40);
        terminal.wait_for("drawn");
        terminal.send("x");
        assert_eq!(terminal.wait_for_exit().code(), Some(101));
        terminal.wait_for("on purpose");
        terminal.assert_restored();
    }
}

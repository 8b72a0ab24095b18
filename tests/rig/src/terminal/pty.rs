//! A program on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::pty::OpenptFlags;
use rustix::termios::{self, Winsize};

use crate::process::describe;

/// The terminal's side. Dropping it hangs the program up.
pub struct Pty(File);

impl Pty {
    pub fn open(columns: u16, rows: u16) -> Self {
        let master = rustix::pty::openpt(FLAGS).expect("open a PTY");
        rustix::pty::unlockpt(&master).expect("unlock a PTY");
        let pty = Self(master.into());
        pty.resize(columns, rows);
        pty
    }

    /// Starts `command` in a session of its own on this terminal.
    pub fn spawn(&self, mut command: Command) -> Child {
        let slave = rustix::pty::ioctl_tiocgptpeer(&self.0, FLAGS)
            .expect("open the program's side of a PTY");
        let dup = || slave.try_clone().expect("dup");
        command.stdin(dup()).stdout(dup()).stderr(dup());
        if !command.get_envs().any(|(name, _)| name == "TERM") {
            command.env("TERM", "xterm-256color").env("COLORTERM", "truecolor");
        }
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes system calls and nothing else.
        let spawned = unsafe { command.pre_exec(take_terminal) }.spawn();
        spawned.unwrap_or_else(|error| panic!("cannot run `{}`: {error}", describe(&command)))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let size = Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&self.0, size).expect("resize a PTY");
    }

    /// Types `bytes`. They are lost if the program has gone, as on a real terminal.
    pub fn write(&self, bytes: &[u8]) {
        let _ = (&self.0).write_all(bytes);
    }

    /// Waits for output. `None` means that no program has the terminal open; no bytes, that `timeout` passed.
    pub fn read<'a>(&self, buffer: &'a mut [u8], timeout: std::time::Duration) -> Option<&'a [u8]> {
        let timeout = Timespec::try_from(timeout).expect("a short timeout");
        if !matches!(
            rustix::event::poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout)),
            Ok(1)
        ) {
            return Some(&[]);
        }
        (&self.0).read(buffer).ok().filter(|count| *count > 0).map(|count| &buffer[..count])
    }

    /// The input, output and local flags, in a form to compare and print.
    pub(super) fn line_settings(&self) -> String {
        let settings = termios::tcgetattr(&self.0).expect("read a PTY's settings");
        format!("{:?} {:?} {:?}", settings.input_modes, settings.output_modes, settings.local_modes)
    }
}

const FLAGS: OpenptFlags = OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);

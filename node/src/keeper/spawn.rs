//! Starting a program in a session of its own, on a terminal or on pipes.

use std::{
    error::Error,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::{Command, Stdio},
};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::termios::{InputModes, OptionalActions, tcgetattr, tcsetattr};

use super::messages::{Bytes, Program, Wiring};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Spawned {
    pub pid: u32,
    /// Non-blocking, outputs first.
    pub descriptors: Vec<OwnedFd>,
    pub outputs: usize,
}

/// The keeper reaps by pid, so the library's child handles are dropped here.
pub fn spawn(program: &Program, wiring: Wiring) -> Result<Spawned> {
    let spawned = match wiring {
        Wiring::Terminal { cols, rows } => on_terminal(program, cols, rows)?,
        Wiring::Pipes => on_pipes(program)?,
    };
    spawned.descriptors.iter().try_for_each(|fd| rustix::io::ioctl_fionbio(fd, true))?;
    Ok(spawned)
}

fn on_terminal(program: &Program, cols: u16, rows: u16) -> Result<Spawned> {
    let pair = native_pty_system().openpty(PtySize { cols, rows, ..PtySize::default() })?;
    let master = pair.master.as_raw_fd().ok_or("the terminal has no descriptor")?;
    // SAFETY: `pair.master` keeps the descriptor open until after it has been duplicated.
    let master = unsafe { BorrowedFd::borrow_raw(master) }.try_clone_to_owned()?;
    // Without this, backspace in a plain prompt removes one byte of a character.
    let mut modes = tcgetattr(&master)?;
    modes.input_modes |= InputModes::IUTF8;
    tcsetattr(&master, OptionalActions::Now, &modes)?;

    let mut command =
        CommandBuilder::from_argv(program.arguments.iter().map(Bytes::to_os).collect());
    command.cwd(program.cwd.to_os());
    command.env_clear();
    for (name, value) in &program.environment {
        command.env(name.to_os(), value.to_os());
    }
    let pid = pair.slave.spawn_command(command)?.process_id().ok_or("it has no process id")?;
    Ok(Spawned { pid, descriptors: vec![master], outputs: 1 })
}

fn on_pipes(program: &Program) -> Result<Spawned> {
    let mut command = command(program)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: setsid is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let child = command.spawn()?;
    let pid = child.id();
    let pipes = [
        child.stdout.map(OwnedFd::from),
        child.stderr.map(Into::into),
        child.stdin.map(Into::into),
    ];
    Ok(Spawned { pid, descriptors: pipes.into_iter().flatten().collect(), outputs: 2 })
}

pub fn command(program: &Program) -> Result<Command> {
    let (path, arguments) = program.arguments.split_first().ok_or("the command is empty")?;
    let mut command = Command::new(path.to_os());
    command.args(arguments.iter().map(Bytes::to_os)).current_dir(program.cwd.to_os()).env_clear();
    command.envs(program.environment.iter().map(|(name, value)| (name.to_os(), value.to_os())));
    Ok(command)
}

//! What the end-to-end tests and the benchmark stand on. See `docs/testing.md`.
//!
//! Everything here panics when it cannot do its job, saying what it saw: that is how a test fails.

mod agents;
mod cable;
mod git;
mod home;
mod host;
mod model;
mod namespaces;
mod needs;
mod process;
mod sshd;
mod terminal;
mod wait;
mod walk;

pub use agents::Agents;
pub use cable::Cable;
pub use git::Repo;
pub use home::Home;
pub use host::Host;
pub use model::{Api, Model, ModelRequest};
pub use needs::{Need, find_program, skipped, tools_dir};
pub use process::{Daemon, Output, Run, is_running, kill, signal};
pub use rustix::process::Signal;
pub use sshd::Sshd;
pub use terminal::{Modes, Position, Pty, Terminal};
pub use wait::{PATIENCE, wait_for_value, wait_until};
pub use walk::Walk;

//! The command line and the TUI: views over the coordinator's protocol.

mod broadcast;
mod cli;
mod explanation;
mod family;
pub mod session;
pub mod tui;

pub use cli::{Command, Global, fail, fail_to_parse, hook, label, read_token, run};

//! The command line and the TUI: views over the coordinator's protocol.

pub mod session;

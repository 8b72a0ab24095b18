//! End-to-end tests of the real binary, one module a topic. See `docs/testing.md`.

mod api;
mod commands;
mod rig_agents;
mod rig_hosts;
mod rig_terminal;

use muster_rig::{Home, Host};

const MUSTER: &str = env!("CARGO_BIN_EXE_muster");

/// A fresh install on a scratch host of its own.
fn home(host_name: &str) -> Home {
    Home::new(MUSTER, &Host::new(host_name), "muster")
}

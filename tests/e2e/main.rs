//! End-to-end tests of the real binary, one module a topic. See `docs/testing.md`.

mod accounts;
mod adapters;
mod agents;
mod api;
mod checks;
mod commands;
mod cuts;
mod fidelity;
mod fleet;
mod helpers;
mod joining;
mod manifests;
mod messages;
mod notifications;
mod peers;
mod placement;
mod rig_agents;
mod rig_hosts;
mod rig_terminal;
mod rules;
mod soak;
mod ssh;
mod states;
mod stress;
mod survival;
mod tasks;
mod tui;
mod tui_network;
mod tui_panes;
mod tui_splits;
mod usage;

use muster_rig::{Home, Host};

const MUSTER: &str = env!("CARGO_BIN_EXE_muster");

/// A fresh install on a scratch host of its own.
fn home(host_name: &str) -> Home {
    Home::new(MUSTER, &Host::new(host_name), "muster")
}

/// The pane's row in `pane list`.
#[track_caller]
fn pane(home: &Home, id: &str) -> serde_json::Value {
    let panes = home.json(&["pane", "list"]);
    let found = panes.as_array().unwrap().iter().find(|pane| pane["id"] == id);
    found.unwrap_or_else(|| panic!("no pane {id} in {panes}")).clone()
}

/// Waits until the pane's screen holds `text`.
#[track_caller]
fn wait_for_text(home: &Home, pane: &str, text: &str) {
    let read = || home.run(&["pane", "read", pane]);
    muster_rig::wait_for_value(text, read, |output| output.stdout.contains(text));
}

//! The keeper spawns pane programs, holds their terminals, collects their exit codes and restarts
//! the node. The node reads the terminals itself, so either can die without hanging up a pane.

mod client;
mod messages;
mod server;
mod spawn;
mod spool;

pub(crate) use client::{Event, Held, Keeper};
pub(crate) use messages::{Program, Wiring};
pub use server::run;

fn socket(home: &muster_shared::Home) -> std::path::PathBuf {
    home.run("keeper.sock")
}

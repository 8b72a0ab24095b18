//! What every Muster process has in common: ids, the method table, links, identity, state
//! replication, screen frames and config. It knows no PTY, git or widget.

pub mod backoff;
pub mod config;
pub mod daemon;
mod failure;
pub mod home;
pub mod hook;
pub mod identity;
mod ids;
pub mod link;
pub mod linux;
pub mod methods;
pub mod rpc;
pub mod rules;
pub mod screen;
pub mod state;
pub mod store;
pub mod text;
pub mod turns;

pub use failure::{Code, Context, Failure, Result};
pub use home::Home;
pub use ids::{CommandId, MachineId, MessageId, PaneId, ProjectId, RuleId, TaskId, Timestamp};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

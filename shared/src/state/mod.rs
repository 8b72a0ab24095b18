//! Replicated state: a node publishes its machine, and the coordinator publishes the fleet, by the
//! same mechanism. Records carry levels, not edges, so nothing depends on having been connected.

mod accounts;
mod fleet;
mod inbox;
mod node;
mod notice;
mod programs;
mod publisher;
mod replica;
mod tables;
mod usage;

pub use accounts::*;
pub use fleet::*;
pub use inbox::*;
pub use node::*;
pub use notice::*;
pub use programs::*;
pub use publisher::{Publisher, Subscription};
pub use replica::{Part, Replica, Update};
pub use tables::Tables;
pub(crate) use tables::named;
pub use usage::{Spent, Tokens, Usage};

//! Machines that the coordinator installed over ssh, and can reach that way again.

mod add;
mod bridge;
mod host;
mod script;

use std::collections::HashMap;

pub use add::add;
pub use bridge::keep_bridges;
use muster_shared::{MachineId, turns::Turns};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

/// The ssh work in progress.
#[derive(Default)]
pub struct Logins {
    /// Installs at one address take turns, so that one's clean-up cannot undo another.
    installs: Turns,
    bridges: Mutex<HashMap<MachineId, AbortHandle>>,
}

impl Logins {
    fn stop_bridge(&self, machine: &MachineId) {
        if let Some(task) = self.bridges.lock().remove(machine) {
            task.abort();
        }
    }

    pub fn stop_bridges(&self) {
        self.bridges.lock().drain().for_each(|(_, task)| task.abort());
    }
}

//! Machines that the coordinator installed over ssh, and can reach that way again.

mod add;
mod bridge;
mod host;
mod script;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

pub use add::add;
pub use bridge::keep_bridges;
use muster_shared::MachineId;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

type Turn = tokio::sync::Mutex<()>;

/// The ssh work in progress.
#[derive(Default)]
pub struct Logins {
    installs: Mutex<HashMap<String, Weak<Turn>>>,
    bridges: Mutex<HashMap<MachineId, AbortHandle>>,
}

impl Logins {
    /// Installs at one address take turns, so that one's clean-up cannot undo another.
    fn turn(&self, url: &str) -> Arc<Turn> {
        let mut installs = self.installs.lock();
        installs.retain(|_, turn| turn.strong_count() > 0);
        let turn = installs.get(url).and_then(Weak::upgrade).unwrap_or_default();
        installs.insert(url.to_owned(), Arc::downgrade(&turn));
        turn
    }

    fn stop_bridge(&self, machine: &MachineId) {
        if let Some(task) = self.bridges.lock().remove(machine) {
            task.abort();
        }
    }

    pub fn stop_bridges(&self) {
        self.bridges.lock().drain().for_each(|(_, task)| task.abort());
    }
}

//! What is shown where: pages, the splits of a tab, the tabs, and the screen's regions.

mod regions;
mod splits;
mod tabs;

use muster_shared::{MachineId, PaneId, ProjectId, state::BranchRef};
pub use regions::{Regions, Slot};
use serde::{Deserialize, Serialize};
pub use splits::{Arrangement, Axis, Direction, Divider};
pub use tabs::{Tab, Tabs};

use super::net::requests::JobId;

/// Whatever a split can show. No page is shown in two places.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Page {
    #[default]
    Queue,
    Machine(MachineId),
    Project(MachineId, ProjectId),
    Branch(MachineId, BranchRef),
    Pane(PaneId),
    /// Holds the place of a terminal that is being opened.
    #[serde(skip)]
    Starting(JobId),
}

impl Page {
    pub fn pane(&self) -> Option<&PaneId> {
        match self {
            Page::Pane(id) => Some(id),
            _ => None,
        }
    }
}

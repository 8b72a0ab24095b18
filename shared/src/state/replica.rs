//! The subscriber's side: a copy of the state, which never shows half a snapshot.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::Tables;
use crate::{Code, Failure, Result};

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
pub struct Update<C> {
    /// Each snapshot starts a new epoch.
    pub epoch: u64,
    /// Counts from 1 within the epoch.
    pub number: u64,
    /// The publisher's revision that this update brings the subscriber to, or 0 on the way there.
    pub revision: u64,
    pub part: Part,
    pub changes: Vec<C>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Snapshot,
    SnapshotEnd,
    Changes,
}

/// May be kept across subscriptions: a new snapshot then yields only what differs.
#[derive(Default)]
pub struct Replica<S> {
    state: S,
    arriving: S,
    position: (u64, u64),
    revision: Option<u64>,
}

impl<S: Tables> Replica<S> {
    /// Starts from a remembered state, until the first snapshot replaces it.
    pub fn remembering(state: S) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn state(&self) -> &S {
        &self.state
    }

    /// `None` until a whole snapshot has arrived.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }

    /// Applies an update and returns what it changed. After a failure, subscribe again.
    pub fn accept(&mut self, update: Update<S::Change>) -> Result<Vec<S::Change>> {
        let Update { epoch, number, revision, part, mut changes } = update;
        if number == 1 && part != Part::Changes {
            self.arriving = S::default();
        } else if (epoch, number.wrapping_sub(1)) != self.position {
            return Err(Failure::new(Code::Malformed, "a state update went missing"));
        }
        self.position = (epoch, number);
        if part == Part::Changes {
            changes.retain(|change| self.state.apply(change.clone()));
            self.revision = self.revision.max(Some(revision));
            return Ok(changes);
        }
        for change in changes {
            self.arriving.apply(change);
        }
        if part == Part::Snapshot {
            return Ok(Vec::new());
        }
        let changes = self.state.changes_to(&self.arriving);
        self.state = std::mem::take(&mut self.arriving);
        self.revision = Some(revision);
        Ok(changes)
    }
}

//! Which agent started which, and how many helpers one agent's family may have.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use muster_shared::{
    Code, Failure, MachineId, PaneId, ProjectId, Result,
    state::{FleetState, PaneKind, TaskState},
    store::{Json, Store},
    turns::Turns,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedMutexGuard;

use crate::call::Call;

const SCHEMA: &[&str] = &["CREATE TABLE lines (pane TEXT PRIMARY KEY, line TEXT NOT NULL)"];
/// Agents that each start a successor and leave would otherwise never meet the limit.
const MOST_GENERATIONS: usize = 16;

/// An agent, as it was when it started a helper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forebear {
    pub pane: PaneId,
    pub machine: MachineId,
    pub project: Option<ProjectId>,
}

/// For each agent that has started something: its forebears, eldest first, and then itself. A line
/// outlives its panes, so that closing a parent neither frees nor hides its helpers.
#[derive(Clone, Debug, Default)]
pub struct Lines(Arc<Mutex<HashMap<PaneId, Vec<Forebear>>>>);

impl Lines {
    /// The agents behind what `creator` asked for. None, if that was a person's shell.
    pub fn behind(&self, creator: Option<&PaneId>) -> Vec<Forebear> {
        creator.and_then(|id| self.0.lock().get(id).cloned()).unwrap_or_default()
    }

    /// Whether what `creator` asked for was started by `agent`, at any remove.
    pub fn leads_to(&self, creator: Option<&PaneId>, agent: &PaneId) -> bool {
        let lines = self.0.lock();
        let mut line = creator.and_then(|id| lines.get(id)).into_iter().flatten();
        line.any(|forebear| forebear.pane == *agent)
    }

    pub(super) fn note(&self, agent: &PaneId, line: &[Forebear]) {
        self.0.lock().insert(agent.clone(), line.to_vec());
    }

    /// Drops the lines that nothing refers to, and returns whose they were.
    fn prune(&self, state: &FleetState) -> Vec<PaneId> {
        let creators = state.panes.values().filter_map(|placed| placed.pane.created_by.as_ref());
        let askers = state.tasks.values().filter_map(|task| task.created_by.as_ref());
        let needed: HashSet<_> = state.panes.keys().chain(creators).chain(askers).collect();
        self.0.lock().extract_if(|id, _| !needed.contains(id)).map(|(id, _)| id).collect()
    }

    /// Helpers that run, on a machine that may be offline, and tasks that are yet to start.
    fn helpers_of(&self, eldest: &PaneId, state: &FleetState) -> usize {
        let panes = state.panes.values().map(|placed| &placed.pane);
        let running: Vec<_> = panes
            .filter(|pane| pane.kind == PaneKind::Agent && pane.exit.is_none())
            .filter(|pane| self.leads_to(pane.created_by.as_ref(), eldest))
            .collect();
        let queued = state.tasks.iter().filter(|(id, task)| {
            task.state == TaskState::Queued
                && self.leads_to(task.created_by.as_ref(), eldest)
                && !running.iter().any(|pane| pane.task.as_ref() == Some(*id))
        });
        queued.count() + running.len()
    }
}

pub struct Families {
    store: Store,
    pub lines: Lines,
    turns: Turns,
}

impl Families {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("families", SCHEMA).await?;
        let saved = store.run(|db| {
            let mut select = db.prepare("SELECT pane, line FROM lines")?;
            let rows = select.query_map([], |row| {
                let (pane, Json(line)): (String, _) = (row.get(0)?, row.get(1)?);
                Ok((PaneId::from(pane), line))
            })?;
            rows.collect()
        });
        let lines = Lines(Arc::new(Mutex::new(saved.await?)));
        Ok(Self { store: store.clone(), lines, turns: Turns::default() })
    }

    async fn save(&self, agent: &PaneId, line: Vec<Forebear>, gone: Vec<PaneId>) -> Result<()> {
        let row = (agent.to_string(), Json(line));
        let write = move |db: &mut rusqlite::Connection| {
            let db = db.transaction()?;
            for pane in gone {
                db.execute("DELETE FROM lines WHERE pane = ?", [pane.as_str()])?;
            }
            db.execute("REPLACE INTO lines VALUES (?, ?)", row)?;
            db.commit()
        };
        self.store.run(write).await
    }
}

impl Call {
    /// Leave to start one agent or task. A family starts one at a time, so hold it until the
    /// fleet's state shows the new helper. People need none.
    pub async fn make_room_for_helper(&self) -> Result<Option<OwnedMutexGuard<()>>> {
        let Some((pane, agent)) = self.principal.pane().zip(self.principal.agent()) else {
            return Ok(None);
        };
        let (families, fleet) = (&self.coordinator.families, &self.coordinator.fleet);
        let most = usize::from(self.coordinator.settings.current()?.helpers.most);
        let eldest = agent.line.first().map_or(&pane.id, |eldest| &eldest.pane);
        let turn = families.turns.take(eldest.as_str()).await;
        if agent.line.len() > MOST_GENERATIONS {
            let message = format!("helpers go only {MOST_GENERATIONS} generations deep");
            return Err(Failure::new(Code::Forbidden, message).hint("do this work yourself"));
        }
        if fleet.read(|state| families.lines.helpers_of(eldest, state)) >= most {
            let message = format!("an agent may have {most} helpers, counting theirs, and no more");
            return Err(Failure::new(Code::Forbidden, message)
                .hint("close one that has finished, or ask a person to raise `helpers.most`"));
        }
        let gone = fleet.read(|state| families.lines.prune(state));
        families.lines.note(&pane.id, &agent.line);
        families.save(&pane.id, agent.line.clone(), gone).await?;
        Ok(Some(turn))
    }
}

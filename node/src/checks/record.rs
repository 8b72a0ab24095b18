//! What is remembered about a branch's check, and how it shows.

use std::{collections::BTreeMap, time::Duration};

use muster_shared::{
    PaneId, Result, Timestamp,
    state::{BranchRef, Check, CheckState},
    store::{Json, Store},
};
use serde::{Deserialize, Serialize};

use super::{
    decide::Levels,
    verdict::{Run, Verdict},
};
use crate::repos::{Contents, Digest};

const SCHEMA: &[&str] = &["CREATE TABLE checks (branch TEXT PRIMARY KEY, record TEXT NOT NULL)"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The last turn of each agent that was dealt with.
    pub turns: BTreeMap<PaneId, u64>,
    /// Since when it has waited for a slot.
    pub queued: Option<Timestamp>,
    pub run: Option<Run>,
    pub verdict: Option<Verdict>,
    /// Holds the verdict's output.
    pub pane: Option<PaneId>,
    /// Contents and a command that were tried in vain, and are not tried again unasked.
    pub given_up: Option<(Digest, String)>,
}

impl Record {
    /// Whether another run could tell nothing new. A void verdict gets one more try, and no more,
    /// so that a check that always rewrites tracked files does not loop.
    pub fn has_judged(&self, command: &str, now: &Contents) -> bool {
        self.verdict.as_ref().is_some_and(|verdict| {
            let is_hopeless = verdict.voided > 1 && verdict.command == command;
            verdict.holds(command, now) || (is_hopeless && verdict.left == now.all)
        })
    }

    /// `failure` is `None` for a pass, and `end` is what the run left.
    pub fn conclude(&mut self, failure: Option<String>, end: &Contents) {
        let Some(run) = self.run.take() else { return };
        let failure = run.timed_out.then(|| timed_out(run.timeout)).or(failure);
        let verdict = Verdict::reach(&run, failure, end, self.verdict.as_ref(), Timestamp::now());
        self.given_up = None;
        (self.queued, self.verdict, self.pane) = (None, Some(verdict), Some(run.pane));
    }

    pub fn abandon(&mut self, levels: &Levels) {
        match self.run.take() {
            Some(run) => self.pane = Some(run.pane),
            None => self.queued = None,
        }
        self.give_up(levels);
    }

    pub fn give_up(&mut self, levels: &Levels) {
        self.given_up = levels.contents.as_ref().map(|now| now.all).zip(levels.command.clone());
    }

    pub fn shown(&self, command: Option<&str>, contents: Option<&Contents>) -> Option<Check> {
        if let Some(run) = &self.run {
            return Some(Check {
                state: CheckState::Running,
                command: run.command.clone(),
                pane: Some(run.pane.clone()),
                detail: None,
                tree: run.contents.all.to_string(),
                at: run.started,
            });
        }
        let command = command?;
        if let Some(at) = self.queued {
            return Some(Check { command: command.to_owned(), at, ..Check::default() });
        }
        let verdict = self.verdict.as_ref()?;
        let state = match &verdict.failure {
            _ if !contents.is_some_and(|now| verdict.holds(command, now)) => CheckState::Stale,
            Some(_) => CheckState::Failed,
            None => CheckState::Passed,
        };
        let outcome = verdict.failure.as_deref().unwrap_or("passed");
        let detail = match verdict.voided {
            0 => verdict.failure.clone(),
            1 => Some(format!("{outcome}, but files changed while it ran")),
            _ => Some(format!(
                "{outcome}, but files keep changing while it runs; untrack the ones it writes"
            )),
        };
        let (command, tree) = (verdict.command.clone(), verdict.tree.to_string());
        Some(Check { state, command, pane: self.pane.clone(), detail, tree, at: verdict.at })
    }
}

fn timed_out(seconds: u32) -> String {
    format!("timed out after {}", humantime::format_duration(Duration::from_secs(seconds.into())))
}

pub(super) async fn load(store: &Store) -> Result<BTreeMap<BranchRef, Record>> {
    store.migrate("checks", SCHEMA).await?;
    let read = store.run(|db| {
        let mut select = db.prepare("SELECT branch, record FROM checks")?;
        let rows = select.query_map([], |row| {
            Ok((row.get::<_, Json<BranchRef>>(0)?.0, row.get::<_, Json<Record>>(1)?.0))
        })?;
        rows.collect()
    });
    read.await
}

/// `None` forgets the branch. With a full disk, checks go on from memory.
pub(super) async fn save(store: &Store, branch: &BranchRef, record: Option<&Record>) {
    let (key, record) = (Json(branch.clone()), record.cloned());
    let written = store.run(move |db| match record {
        Some(record) => db.execute("REPLACE INTO checks VALUES (?, ?)", (key, Json(record))),
        None => db.execute("DELETE FROM checks WHERE branch = ?", [key]),
    });
    if let Err(failure) = written.await {
        tracing::warn!("the check of {} was not recorded: {failure}", branch.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::{
        decide::{RunPane, Step, decide},
        verdict::tests::{files, run},
    };

    #[test]
    fn a_check_that_always_rewrites_a_tracked_file_is_tried_again_only_once() {
        let mut record = Record::default();
        let steps = [("log=1", "log=2"), ("log=2", "log=3")].map(|(start, end)| {
            record.run = Some(run(start));
            record.conclude(None, &files(end));
            let shown = record.shown(Some("test"), Some(&files(end))).unwrap();
            assert_eq!(shown.state, CheckState::Stale);
            let (command, contents) = (Some("test".into()), Some(files(end).into()));
            let levels = Levels { command, contents, ..Levels::default() };
            decide(&record, &levels, RunPane::Gone, Timestamp(0), Timestamp::now())
        });
        assert_eq!(steps, [Step::Consider, Step::Wait(None)]);
        assert!(record.has_judged("test", &files("log=3")));
    }
}

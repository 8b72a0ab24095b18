//! Gathers the levels, carries out what [`decide`] says one step at a time, and shows the result.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use muster_shared::{
    Code, Failure, PaneId, Result, Timestamp,
    state::{AgentState, Branch, BranchRef, NodeChange, Pane, PaneKind},
    text,
};
use tokio::sync::{mpsc, oneshot};

use super::{
    decide::{Levels, RunPane, Step, decide},
    record::{self, Record},
    verdict::Run,
};
use crate::{
    Base,
    panes::{PaneSpec, Panes},
    repos::{Contents, Repos},
};

const LONGEST_PANE_NAME: usize = 64;

pub(super) struct Request {
    pub branch: BranchRef,
    pub answer: oneshot::Sender<Result<()>>,
}

pub(super) struct Runner {
    base: Base,
    panes: Panes,
    repos: Repos,
    records: BTreeMap<BranchRef, Record>,
    /// For each branch with a record or an agent: its levels, and since when they have been so.
    seen: BTreeMap<BranchRef, (Levels, Timestamp)>,
}

/// What a check would run on, read just now.
struct Subject {
    command: String,
    worktree: PathBuf,
    contents: Arc<Contents>,
}

impl Runner {
    pub async fn restore(base: Base, panes: Panes, repos: Repos) -> Result<Self> {
        let mut records = record::load(&base.store).await?;
        for run in records.values_mut().filter_map(|record| record.run.as_mut()) {
            run.had_company |= run_pane(&base, &run.pane) != RunPane::Running;
        }
        let mut runner = Self { base, panes, repos, records, seen: BTreeMap::new() };
        runner.observe().await;
        Ok(runner)
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Request>) {
        let mut panes = self.base.state.subscribe(|change| matches!(change, NodeChange::Pane(..)));
        let (mut surveys, mut wanted) = (self.repos.surveys(), self.base.wanted.clone());
        loop {
            let due = self.settle().await;
            let pause = due.map(|due| Timestamp::now().age(due));
            tokio::select! {
                _ = panes.next() => {}
                Ok(()) = surveys.changed() => {}
                Ok(()) = wanted.changed() => {}
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                Some(request) = requests.recv() => {
                    let _ = request.answer.send(self.start_on_request(&request.branch).await);
                }
            }
        }
    }

    /// Takes steps until there are none, and says when the clock will bring the next.
    async fn settle(&mut self) -> Option<Timestamp> {
        loop {
            self.observe().await;
            let steps = self.steps();
            let launch = steps.iter().filter(|(_, step)| *step == Step::Launch);
            let first_in_line = launch.min_by_key(|(branch, _)| self.records[branch].queued);
            let other =
                steps.iter().find(|(_, step)| !matches!(step, Step::Wait(_) | Step::Launch));
            match other.or_else(|| first_in_line.filter(|_| self.has_free_slot())) {
                Some((branch, step)) => self.take(branch, *step).await,
                None => return steps.iter().filter_map(|(_, step)| step.due()).min(),
            }
        }
    }

    fn steps(&self) -> Vec<(BranchRef, Step)> {
        let (now, blank) = (Timestamp::now(), Record::default());
        let steps = self.seen.iter().map(|(branch, (levels, since))| {
            let record = self.records.get(branch).unwrap_or(&blank);
            let pane = record.run.as_ref().map_or(RunPane::Gone, |r| run_pane(&self.base, &r.pane));
            (branch.clone(), decide(record, levels, pane, *since, now))
        });
        steps.collect()
    }

    fn has_free_slot(&self) -> bool {
        let running = self.records.values().filter(|record| record.run.is_some()).count();
        running < usize::from(self.base.config.get_or_default().verify.slots.get())
    }

    async fn observe(&mut self) {
        self.forget_the_departed().await;
        let (before, now) = (std::mem::take(&mut self.seen), Timestamp::now());
        for (branch, levels) in self.levels() {
            let record = self.records.get_mut(&branch);
            if record
                .and_then(|record| record.run.as_mut())
                .is_some_and(|run| run.witness(levels.contents.as_deref(), levels.busy))
            {
                record::save(&self.base.store, &branch, self.records.get(&branch)).await;
            }
            let unchanged = before.get(&branch).filter(|(earlier, _)| *earlier == levels);
            self.seen.insert(branch, (levels, unchanged.map_or(now, |(_, since)| *since)));
        }
        self.seen.iter().for_each(|(branch, (levels, _))| self.show(branch, levels));
    }

    /// A branch that is made again under the same name starts with no verdict.
    async fn forget_the_departed(&mut self) {
        let surveys = self.repos.surveys().borrow().clone();
        let departed = self.records.extract_if(.., |branch, _| {
            let read = surveys.get(&branch.project).filter(|s| s.checkout.problem.is_none());
            read.is_some_and(|survey| !survey.branches.contains_key(&branch.name))
                || self.repos.checkout(&branch.project).is_err()
        });
        for (branch, record) in departed.collect::<Vec<_>>() {
            if let Some(run) = record.run {
                let _ = self.panes.close(&run.pane).await;
            }
            record::save(&self.base.store, &branch, None).await;
        }
    }

    fn levels(&self) -> BTreeMap<BranchRef, Levels> {
        let mut all: BTreeMap<_, _> =
            self.records.keys().map(|branch| (branch.clone(), Levels::default())).collect();
        self.base.state.read(|state| {
            for (id, pane) in &state.panes {
                let (Some(branch), Some(agent)) = (&pane.branch, &pane.agent) else { continue };
                let levels = all.entry(branch.clone()).or_default();
                match agent.state {
                    AgentState::Done | AgentState::Idle => {
                        levels.finished.insert(id.clone(), agent.turn);
                    }
                    AgentState::Working | AgentState::Waiting => levels.busy |= pane.exit.is_none(),
                    _ => {}
                }
            }
        });
        let surveys = self.repos.surveys().borrow().clone();
        for (branch, levels) in &mut all {
            levels.command = self.command(branch).ok();
            let read = surveys.get(&branch.project).and_then(|s| s.contents.get(&branch.name));
            levels.contents = read.and_then(|contents| contents.clone().ok());
        }
        all
    }

    fn show(&self, branch: &BranchRef, levels: &Levels) {
        let Some(record) = self.records.get(branch) else { return };
        let mut check = record.shown(levels.command.as_deref(), levels.contents.as_deref());
        self.base.state.update(|state| {
            if let Some(check) = &mut check {
                check.pane.take_if(|pane| !state.panes.contains_key(pane));
            }
            let row = state.branches.get(branch).filter(|row| row.check != check)?;
            Some(NodeChange::Branch(branch.clone(), Some(Branch { check, ..row.clone() })))
        });
    }

    async fn start_on_request(&mut self, branch: &BranchRef) -> Result<()> {
        self.subject(branch).await?;
        let record = self.records.entry(branch.clone()).or_default();
        if record.run.is_none() {
            record.queued.get_or_insert_with(Timestamp::now);
            record::save(&self.base.store, branch, Some(record)).await;
        }
        self.observe().await;
        Ok(())
    }

    async fn take(&mut self, branch: &BranchRef, step: Step) {
        let mut record = self.records.get(branch).cloned().unwrap_or_default();
        match step {
            Step::Wait(_) => return,
            Step::Consider => self.consider(branch, &mut record).await,
            Step::Launch => self.launch(branch, &mut record).await,
            Step::TimeOut => self.time_out(branch, &mut record).await,
            Step::Conclude { code } => {
                let failure = (code != 0).then(|| format!("exit {code}"));
                self.conclude(branch, &mut record, failure).await;
            }
            Step::Abandon => record.abandon(self.seen_levels(branch)),
        }
        record::save(&self.base.store, branch, Some(&record)).await;
        self.records.insert(branch.clone(), record);
    }

    async fn consider(&self, branch: &BranchRef, record: &mut Record) {
        let levels = self.seen_levels(branch);
        self.base.state.read(|state| record.turns.retain(|id, _| state.panes.contains_key(id)));
        record.turns.extend(levels.finished.clone());
        match self.subject(branch).await {
            Ok(subject) if record.has_judged(&subject.command, &subject.contents) => {}
            Ok(_) => record.queued = Some(Timestamp::now()),
            Err(failure) => {
                tracing::warn!("{} was not checked: {failure}", branch.name);
                record.give_up(levels);
            }
        }
    }

    async fn launch(&self, branch: &BranchRef, record: &mut Record) {
        let Ok(Subject { command, worktree, contents }) = self.subject(branch).await else {
            return record.abandon(self.seen_levels(branch));
        };
        if let Some(previous) = record.pane.take() {
            // Someone may have closed it already.
            let _ = self.panes.close(&previous).await;
        }
        let spec = PaneSpec {
            id: PaneId::random(),
            command: vec!["sh".into(), "-c".into(), "--".into(), command.clone()],
            cwd: worktree,
            keep: true,
            record: Pane {
                command: command.clone(),
                name: Some(text::one_line(&format!("check · {}", branch.name), LONGEST_PANE_NAME)),
                kind: PaneKind::Check,
                branch: Some(branch.clone()),
                ..Pane::default()
            },
            ..PaneSpec::default()
        };
        record.run = Some(Run {
            pane: spec.id.clone(),
            command,
            contents: Contents::clone(&contents),
            started: Timestamp::now(),
            timeout: self.base.config.get_or_default().verify.timeout.get(),
            ..Run::default()
        });
        // Still queued as well: after a crash just here, the run is adopted or launched again.
        record::save(&self.base.store, branch, Some(record)).await;
        record.queued = None;
        if let Err(failure) = self.panes.create(spec).await {
            record.conclude(Some(format!("did not start: {failure}")), &contents);
        }
    }

    async fn time_out(&self, branch: &BranchRef, record: &mut Record) {
        let Some(run) = &mut record.run else { return };
        run.timed_out = true;
        record::save(&self.base.store, branch, Some(record)).await;
        self.conclude(branch, record, None).await;
    }

    async fn conclude(&self, branch: &BranchRef, record: &mut Record, failure: Option<String>) {
        let Some(run) = &record.run else { return };
        // Whatever it left running would go on writing files, and holding ports.
        let _ = self.panes.terminate(&run.pane).await;
        match self.worktree(branch).await {
            Ok((_, end)) => record.conclude(failure, &end),
            Err(_) => record.abandon(self.seen_levels(branch)),
        }
    }

    async fn subject(&self, branch: &BranchRef) -> Result<Subject> {
        let command = self.command(branch)?;
        let (worktree, contents) = self.worktree(branch).await?;
        Ok(Subject { command, worktree, contents })
    }

    fn command(&self, branch: &BranchRef) -> Result<String> {
        let project = self.repos.checkout(&branch.project)?.project;
        project.check.filter(|command| !command.trim().is_empty()).ok_or_else(|| {
            let name = shell_words::quote(&project.name);
            Failure::new(Code::Invalid, format!("{name} has no check"))
                .hint(format!("give it one with `muster project set {name} --check COMMAND`"))
        })
    }

    async fn worktree(&self, branch: &BranchRef) -> Result<(PathBuf, Arc<Contents>)> {
        let survey = self.repos.refresh(branch).await?;
        let place = survey.worktrees.iter().find(|(_, name)| name.as_ref() == Some(&branch.name));
        let Some(((path, _), contents)) = place.zip(survey.contents.get(&branch.name)) else {
            let name = text::one_line(&branch.name, 200);
            return Err(Failure::new(Code::NotFound, format!("{name} has no worktree here"))
                .hint("check it out with `git worktree add`, then run the check again"));
        };
        Ok((path.clone(), contents.clone()?))
    }

    fn seen_levels(&self, branch: &BranchRef) -> &Levels {
        &self.seen[branch].0
    }
}

fn run_pane(base: &Base, id: &PaneId) -> RunPane {
    match base.state.read(|state| state.panes.get(id).map(|pane| pane.exit)) {
        Some(Some(exit)) => RunPane::Exited(exit),
        Some(None) => RunPane::Running,
        None => RunPane::Gone,
    }
}

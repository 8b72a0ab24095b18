//! Answering an agent's questions by the fleet's permission rules, from this node's copy of them.

mod log;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub(crate) use log::migrate;
pub(super) use log::routes;
use muster_shared::{
    Code, RuleId, Timestamp,
    methods::{Answer, RuleUse},
    rules::{self, Request, Rule, Verdict},
    state::{Pane, Question, QuestionKind, Tool},
};
use parking_lot::Mutex;

use super::{answer, session::Session, tracker::Evidence};
use crate::Base;

/// How long a question is kept from people while its agent has yet to say what it would run.
const TOOL_DUE: Duration = Duration::from_millis(700);

/// Keeps a question from people until the rules have passed it on, so that one which a rule
/// answers never reaches the queue or raises a notice.
#[derive(Default)]
pub(super) struct Screening(Mutex<Screened>);

#[derive(Default)]
struct Screened {
    is_on: bool,
    passed: Option<String>,
}

impl Screening {
    pub fn holds(&self, question: &Question) -> bool {
        let screened = self.0.lock();
        screened.is_on
            && question.kind == QuestionKind::Permission
            && screened.passed.as_ref() != Some(&question.id)
    }

    fn pass(&self, question: Option<&Question>) {
        self.0.lock().passed = question.map(|question| question.id.clone());
    }
}

/// Runs for as long as it is polled. Without rules it does not look at the pane.
pub(super) async fn enforce(base: &Base, session: &Session) {
    let (mut wanted, mut rounds) = (base.wanted.clone(), session.rounds());
    let open = || session.tracked(|tracker| tracker.agent().question.clone());
    // The rules that have been used on the open question, which a new rule may still answer.
    let mut used: (String, Vec<RuleId>) = Default::default();
    loop {
        let rules = wanted.borrow_and_update().rules.clone();
        session.screening.pass(open().as_ref());
        session.screening.0.lock().is_on = rules.iter().any(|rule| !rule.dry_run);
        session.observe(Evidence::Time);
        let mut judged = None;
        while !rules.is_empty() && !wanted.has_changed().unwrap_or(false) {
            rounds.mark_unchanged();
            let Some(question) = open().filter(|open| judged.as_ref() != Some(open)) else {
                let mut news = wanted.clone();
                tokio::select! {
                    _ = rounds.changed() => {}
                    _ = news.changed() => {}
                }
                continue;
            };
            if used.0 != question.id {
                used = (question.id.clone(), Vec::new());
            }
            if let Some(tool) = &question.tool {
                apply(base, session, &rules, &question.id, tool, &mut used.1).await;
            } else {
                let changed = session
                    .until(|now| (now.agent().question.as_ref() != Some(&question)).then_some(()));
                if tokio::time::timeout(TOOL_DUE, changed).await.is_ok() {
                    continue;
                }
            }
            session.screening.pass(Some(&question));
            session.observe(Evidence::Time);
            judged = Some(question);
        }
        if wanted.changed().await.is_err() {
            return;
        }
    }
}

/// A use is logged before its answer is given, and what cannot be logged is left to people.
async fn apply(
    base: &Base,
    session: &Session,
    rules: &[Rule],
    question: &str,
    tool: &Tool,
    used: &mut Vec<RuleId>,
) {
    let Some(pane) = base.state.read(|state| state.panes.get(session.id()).cloned()) else {
        return;
    };
    let agent = session.tracked(|tracker| tracker.agent().name.clone());
    let judging = (rules.to_vec(), agent.clone(), tool.clone());
    let matched =
        tokio::task::spawn_blocking(move || judge(&judging.0, &pane, &judging.1, &judging.2));
    for rule in matched.await.unwrap_or_default() {
        if used.contains(&rule.id) {
            continue;
        }
        used.push(rule.id.clone());
        let answer = match rule.verdict {
            _ if rule.dry_run => None,
            Verdict::Allow => Some(Answer::Allow),
            Verdict::Deny => Some(Answer::Deny),
        };
        let (at, pane, agent, tool) =
            (Timestamp::now(), session.id().clone(), agent.clone(), tool.clone());
        let entry = RuleUse { at, rule, pane, agent, tool, problem: None };
        let logged = async {
            let number = log::add(&base.store, entry.clone()).await?;
            let Some(answer) = answer else { return Ok(()) };
            let Err(failure) = answer::give(session, question, answer).await else { return Ok(()) };
            let problem = match failure.code {
                Code::Conflict => "someone answered first".to_owned(),
                _ => failure.message,
            };
            log::amend(&base.store, number, RuleUse { problem: Some(problem), ..entry }).await
        };
        if let Err(failure) = logged.await {
            tracing::warn!("a permission rule was not logged: {failure}");
        }
    }
}

/// The dry run that would decide, then the rule that does.
fn judge(rules: &[Rule], pane: &Pane, agent: &str, tool: &Tool) -> Vec<Rule> {
    let folder = Path::new(&pane.cwd);
    let real_path = rules::takes_a_path(tool).then(|| real_path(&folder.join(&tool.subject)));
    // Links above the agent's folder are not a way out of it.
    let real_path = real_path.flatten().map(|real| {
        let within = folder
            .canonicalize()
            .ok()
            .and_then(|top| Some(folder.join(real.strip_prefix(top).ok()?)));
        within.unwrap_or(real)
    });
    let project = pane.branch.as_ref().map(|branch| &branch.project);
    let request = Request { agent, project, tool, folder, real_path: real_path.as_deref() };
    let matching = |dry_run| rules::matching(rules, &request, dry_run).cloned();
    [true, false].into_iter().filter_map(matching).collect()
}

/// Where a path leads, though its last names may not exist yet. `None` through a broken link.
fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_does_not_carry_an_allow_out_of_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        std::fs::create_dir_all(at("real/src")).unwrap();
        symlink(at("real"), at("api")).unwrap();
        symlink(top.path(), at("api/src/out")).unwrap();
        symlink(at("missing"), at("api/src/broken")).unwrap();
        let pane = Pane { cwd: at("api").to_str().unwrap().into(), ..Pane::default() };
        let (tool, pattern) = ("edit".into(), "src/**".into());
        let rules = [Rule { verdict: Verdict::Allow, tool, pattern, ..Rule::default() }];
        let is_allowed = |subject: &str| {
            let tool = Tool { name: "Write".into(), subject: subject.into() };
            !judge(&rules, &pane, "claude", &tool).is_empty()
        };
        assert!(is_allowed("src/new/file.rs"));
        assert!(!is_allowed("src/out/file.rs") && !is_allowed("src/broken"));
    }
}

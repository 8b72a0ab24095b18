//! Getting an agent past its folder-trust dialog, in projects that a person has declared trusted.

use std::{path::Path, sync::atomic::Ordering::Relaxed};

use muster_shared::{
    methods::{Answer, NodeConfigure},
    state::{AgentState, Pane},
};

use super::{answer, session::Session, tracker::Evidence};

/// The top of the innermost worktree around `folder`, so a clone inside a checkout is its own.
pub(super) fn worktree_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

pub(super) fn is_trusted(wanted: &NodeConfigure, pane: &Pane) -> bool {
    let project = pane.branch.as_ref().map(|branch| &branch.project);
    wanted.checkouts.iter().filter(|checkout| checkout.project.trusted).any(|checkout| {
        project == Some(&checkout.id)
            || worktree_of(Path::new(&pane.cwd)) == Some(Path::new(&checkout.path))
    })
}

/// Returns once the agent is past start-up. If the answer fails, the dialog is left to people.
pub(super) async fn accept_dialog(session: &Session) {
    while session.trusts_folder.load(Relaxed) {
        let question = session.until(|tracker| {
            let started = tracker.agent().turn > 0 || tracker.agent().state == AgentState::Idle;
            let question = tracker.trust_question().map(str::to_owned);
            (started || question.is_some()).then_some(question)
        });
        let Some(question) = question.await else { break };
        if let Err(failure) = answer::give(session, &question, Answer::Allow).await
            && session.tracked(|tracker| tracker.trust_question() == Some(&question))
        {
            tracing::warn!("could not trust the folder of {}: {failure}", session.id());
            break;
        }
    }
    session.trusts_folder.store(false, Relaxed);
    session.observe(Evidence::Time);
}

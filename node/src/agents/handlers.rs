//! The methods about agents.

use std::path::Path;

use muster_shared::{
    Code, Failure, PaneId, Result, Timestamp,
    methods::{AgentAnswer, AgentExplain, AgentReport, AgentStart, Explanation, PaneMarkSeen},
    rpc::Router,
    state::{AgentState, Pane},
};

use super::{Launch, answer, foreground, tracker::Evidence, trust};
use crate::{Call, paths};

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(start);
    super::inbox::routes(router);
    super::permissions::routes(router);
    super::install::routes(router);
    router.call(give_answer);
    router.call(async |call: Call, _: muster_shared::methods::AgentInterrupt| {
        let session = call.node.agents.session(call.pane()?.id())?;
        super::described::interrupt(&session).await
    });
    router.call(super::last_answer::read);
    router.call(report);
    router.call(explain);
    router.call(mark_seen);
}

async fn start(call: Call, request: AgentStart) -> Result<PaneId> {
    let AgentStart { resume, agent, prompt, model, account, cwd, name } = request;
    let cwd = paths::folder(cwd.as_deref())?;
    let branch = trust::worktree_of(&cwd).and_then(|top| {
        call.node.base.state.read(|state| {
            let mut branches = state.branches.iter();
            let found = branches.find(|(_, b)| b.worktree.as_deref().map(Path::new) == Some(top));
            found.map(|(branch, _)| branch.clone())
        })
    });
    let record =
        Pane { name, branch, owner: call.person, created_by: call.origin, ..Pane::default() };
    call.node
        .agents
        .start(Launch { resume, id: PaneId::random(), agent, prompt, model, account, cwd, record })
        .await
}

async fn give_answer(call: Call, request: AgentAnswer) -> Result<()> {
    let session = call.node.agents.session(call.pane()?.id())?;
    answer::give(&session, &request.question, request.answer).await
}

async fn report(call: Call, request: AgentReport) -> Result<()> {
    if request.state == AgentState::Unreachable {
        return Err(Failure::new(Code::Invalid, "a program cannot report that it is unreachable")
            .hint("report a state such as working, waiting, done or failed"));
    }
    call.node.agents.notice_foreground(&call.pane()?);
    let session = call.node.agents.adopt(call.pane()?.id(), false)?;
    *session.reporter.lock() = session.pane.foreground();
    session.observe(Evidence::Report(request.state, request.text));
    session.publish().await;
    Ok(())
}

async fn explain(call: Call, _: AgentExplain) -> Result<Explanation> {
    let session = call.node.agents.session(call.pane()?.id())?;
    let started = call.node.agents.record(session.id()).unwrap_or_default().created;
    let (screen, now) = (session.reading(), Timestamp::now());
    let mut explanation = session.check(|tracker| tracker.explain(screen.as_ref(), now));
    explanation.evidence.extend(foreground::finding(&session, started.age(now)));
    Ok(explanation)
}

async fn mark_seen(call: Call, _: PaneMarkSeen) -> Result<()> {
    if let Ok(session) = call.node.agents.session(call.pane()?.id()) {
        session.observe(Evidence::Seen);
        session.publish().await;
    }
    Ok(())
}

//! `task.start`: fetch, branch, worktree, agent. A repeat carries on from the stored plan.

mod naming;
mod plan;
mod worktree;

use std::{collections::HashMap, sync::Arc, time::Instant};

use muster_shared::{
    ProjectId, Result,
    methods::{TaskStart, TaskStarted, WantedCheckout},
    rpc::Router,
    state::{BranchRef, Pane},
};
use parking_lot::Mutex;
use plan::{Plan, Stage};

use crate::{Base, Call, Node, agents::Launch, repos::blocking};

pub(crate) struct Tasks {
    /// A project's tasks start one at a time, since they share its refs and names.
    turns: Mutex<HashMap<ProjectId, Arc<tokio::sync::Mutex<Option<Fetch>>>>>,
}

/// A project's last fetch, which also serves the tasks that were already waiting when it began.
struct Fetch {
    began: Instant,
    warning: Option<String>,
}

impl Tasks {
    pub async fn start(base: &Base) -> Result<Self> {
        base.store.migrate("tasks", plan::SCHEMA).await?;
        Ok(Self { turns: Mutex::default() })
    }
}

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(|call: Call, request: TaskStart| async move { start(&call, &request).await });
}

async fn start(call: &Call, request: &TaskStart) -> Result<TaskStarted> {
    let (node, asked) = (&*call.node, Instant::now());
    let turn = node.tasks.turns.lock().entry(request.project.clone()).or_default().clone();
    let mut last_fetch = turn.lock().await;
    let plan = match Plan::load(&node.base.store, &request.task).await? {
        Some(plan) if plan.stage == Stage::Started => plan,
        Some(plan) => carry_out(call, request, plan, Attempt::AfterCrash).await?,
        None => {
            let checkout = node.repos.checkout(&request.project)?;
            node.agents.check_available(&request.agent)?;
            node.accounts.check(&request.agent, request.account.as_deref()).await?;
            request.branch.as_deref().map(naming::check_branch).transpose()?;
            if last_fetch.as_ref().is_none_or(|fetch| fetch.began < asked) {
                let began = Instant::now();
                let warning = worktree::fetch_base(checkout.clone()).await?;
                *last_fetch = Some(Fetch { began, warning });
            }
            let warning = last_fetch.as_ref().and_then(|fetch| fetch.warning.clone());
            let plan = Plan { warning, ..choose(node, checkout, request.clone()).await? };
            plan.save(&node.base.store, &request.task).await?;
            carry_out(call, request, plan, Attempt::First).await?
        }
    };
    drop(last_fetch);
    if let Err(failure) = node.repos.refresh(&branch_of(request, &plan)).await {
        tracing::warn!("{} has no row yet: {failure}", plan.branch);
    }
    let Plan { branch, worktree, pane, warning, .. } = plan;
    Ok(TaskStarted { branch, worktree: worktree.display().to_string(), pane, warning })
}

async fn choose(node: &Node, checkout: WantedCheckout, request: TaskStart) -> Result<Plan> {
    let earlier = Plan::all_in(&node.base.store, checkout.path.clone()).await?;
    blocking(move || Plan::choose(&checkout, &request, &earlier)).await
}

#[derive(PartialEq)]
enum Attempt {
    First,
    AfterCrash,
}

async fn carry_out(
    call: &Call,
    request: &TaskStart,
    mut plan: Plan,
    attempt: Attempt,
) -> Result<Plan> {
    let store = &call.node.base.store;
    // With its worktree made before the crash, an agent may have worked there and left.
    let may_hold_work = plan.stage == Stage::WorktreeMade;
    let outcome = async {
        if plan.stage == Stage::Chosen {
            make_worktree(&call.node.base, &plan, attempt).await?;
            plan.stage = Stage::WorktreeMade;
            plan.save(store, &request.task).await?;
        }
        start_agent(call, request, &plan).await
    };
    if let Err(failure) = outcome.await {
        if !may_hold_work {
            worktree::unmake(&plan).await;
        }
        Plan::forget(store, &request.task).await?;
        return Err(failure);
    }
    plan.stage = Stage::Started;
    if let Err(failure) = plan.save(store, &request.task).await {
        tracing::warn!("the start of task {} was not recorded: {failure}", request.task);
    }
    Ok(plan)
}

async fn make_worktree(base: &Base, plan: &Plan, attempt: Attempt) -> Result<()> {
    let lock_path = base.home.run(&format!("worktree-{}.lock", plan.pane));
    let lock = worktree::lock(&lock_path).await?;
    if attempt == Attempt::AfterCrash {
        worktree::unmake(plan).await;
    }
    let made = worktree::make(plan, lock).await;
    let _ = tokio::fs::remove_file(lock_path).await;
    made
}

async fn start_agent(call: &Call, request: &TaskStart, plan: &Plan) -> Result<()> {
    if call.node.panes.get(&plan.pane).is_ok() {
        return Ok(());
    }
    let launch = Launch {
        resume: None,
        id: plan.pane.clone(),
        agent: request.agent.clone(),
        prompt: Some(request.prompt.clone()),
        model: request.model.clone(),
        account: request.account.clone(),
        cwd: plan.worktree.clone(),
        record: Pane {
            branch: Some(branch_of(request, plan)),
            task: Some(request.task.clone()),
            owner: call.person.clone(),
            created_by: call.origin.clone(),
            ..Pane::default()
        },
    };
    call.node.agents.start(launch).await.map(drop)
}

fn branch_of(request: &TaskStart, plan: &Plan) -> BranchRef {
    BranchRef { project: request.project.clone(), name: plan.branch.clone() }
}

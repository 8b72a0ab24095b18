//! Taking a queued task to its start. The machine is recorded before it is asked, and is then the
//! only one ever asked, so the same loop serves a new task, a cut link and a restart.

use std::sync::Arc;

use muster_shared::{
    Code, MachineId, Result, TaskId,
    backoff::Backoff,
    methods::{TaskStart, TaskStarted},
    rpc::{Header, Method, Target},
    state::{Task, TaskState},
    text::one_line,
};
use tokio::sync::oneshot;

use super::{
    Request,
    placement::{self, Ground, Placement},
};
use crate::{Coordinator, fleet::machine_name, machines::NodeLink, mirror::plain, settings};

/// Told once the task has started, has to wait, or was refused.
type Creator = Option<oneshot::Sender<Result<()>>>;

pub(super) async fn drive(
    coordinator: Arc<Coordinator>,
    id: TaskId,
    request: Request,
    mut creator: Creator,
) {
    let outcome = start(&coordinator, &id, &request, &mut creator).await;
    let tasks = &coordinator.tasks;
    let recorded = match &outcome {
        Ok(()) => Ok(()),
        // Its creator gets the error, so there is nothing to keep.
        Err(_) if creator.is_some() => tasks.delete(&id).await,
        Err(failure) => {
            let fail = |task: &mut Task| {
                if task.state == TaskState::Queued {
                    (task.state, task.detail) = (TaskState::Failed, Some(failure.to_string()));
                }
            };
            tasks.edit(&id, fail).await
        }
    };
    if let Err(failure) = recorded {
        tracing::warn!("the end of task {id} was not recorded: {failure}");
    }
    tell(&mut creator, outcome);
}

fn tell(creator: &mut Creator, outcome: Result<()>) {
    if let Some(creator) = creator.take() {
        let _ = creator.send(outcome);
    }
}

async fn start(
    coordinator: &Coordinator,
    id: &TaskId,
    request: &Request,
    creator: &mut Creator,
) -> Result<()> {
    let tasks = &coordinator.tasks;
    let (mut prospects, mut backoff) = (tasks.prospects.subscribe(), Backoff::default());
    while let Some(task) = tasks.get(id).filter(|task| task.state == TaskState::Queued) {
        prospects.mark_unchanged();
        let why = match choose(coordinator, &task, request)? {
            Placement::Later(why) => why,
            Placement::On(machine) if task.machine.is_none() => {
                tasks.edit(id, |task| (task.machine, task.detail) = (Some(machine), None)).await?;
                continue;
            }
            Placement::On(machine) => match coordinator.machines.link(&machine) {
                Ok(link) => match ask(coordinator, &link, id, &task, request).await {
                    Ok(started) => return tasks.edit(id, |task| record(task, started)).await,
                    Err(failure) if failure.code == Code::LinkLost || link.is_closed() => {
                        backoff.pause().await;
                        continue;
                    }
                    Err(refusal) => return Err(refusal),
                },
                Err(failure) if failure.code == Code::Offline => waiting_for(coordinator, &machine),
                Err(_) => return Err(placement::gone("machine")),
            },
        };
        tasks.edit(id, |task| task.detail = Some(why)).await?;
        tell(creator, Ok(()));
        let _ = prospects.changed().await;
    }
    Ok(())
}

fn choose(coordinator: &Coordinator, task: &Task, request: &Request) -> Result<Placement> {
    if let Some(machine) = &task.machine {
        return Ok(Placement::On(machine.clone()));
    }
    let checkouts: Vec<_> = coordinator.projects.paths(&task.project).into_keys().collect();
    let own_node = coordinator.machines.own();
    let ground = Ground {
        project: &task.project,
        agent: &task.agent,
        checkouts: &checkouts,
        own_node: own_node.as_ref(),
    };
    coordinator.fleet.read(|state| placement::place(state, &ground, request))
}

fn waiting_for(coordinator: &Coordinator, machine: &MachineId) -> String {
    placement::waiting_for(&coordinator.fleet.read(|state| machine_name(state, machine)))
}

async fn ask(
    coordinator: &Coordinator,
    link: &NodeLink,
    id: &TaskId,
    task: &Task,
    request: &Request,
) -> Result<TaskStarted> {
    settings::configure(coordinator, link).await;
    let header = Header {
        person: task.owner.clone(),
        origin: task.created_by.clone(),
        ..Header::new(TaskStart::INFO, Target::machine(link.machine()))
    };
    let start = TaskStart {
        task: id.clone(),
        project: task.project.clone(),
        prompt: request.prompt.clone(),
        agent: task.agent.clone(),
        model: request.model.clone(),
        account: request.account.clone(),
        branch: request.branch.clone(),
    };
    link.call_under(&header, &start).await
}

fn record(task: &mut Task, started: TaskStarted) {
    task.branch = Some(plain(&started.branch));
    task.worktree = Some(plain(&started.worktree));
    task.pane = Some(one_line(started.pane.as_str(), 40).into());
    // It may have been cancelled while it was starting.
    if task.state == TaskState::Queued {
        task.state = TaskState::Running;
        task.detail = started.warning.map(|warning| one_line(&warning, 500));
    }
}

//! Creating, listing and cancelling tasks.

use muster_shared::{
    Code, Context, Failure, Result, TaskId, Timestamp,
    methods::{AgentSurvey, TaskCancel, TaskCreate, TaskList, TaskRow},
    rpc::Role,
    state::{FleetState, Task, TaskState},
    text::{self, one_line},
};
use tokio::sync::oneshot;

use super::{Request, executor, follow};
use crate::{call::Call, fleet::machine_name, machines::programs};

const LARGEST_PROMPT: usize = 100_000;
/// For the model, the branch and the labels together.
const LARGEST_OPTIONS: usize = 4096;
const LONGEST_TITLE: usize = 120;

pub async fn create(call: Call, asked: TaskCreate) -> Result<TaskRow> {
    check(&asked)?;
    let (coordinator, principal) = (&call.coordinator, &call.principal);
    let default_agent = coordinator.settings.current()?.tasks.agent;
    let agent = asked.agent.unwrap_or(default_agent);
    text::check_name("agent", &agent)?;
    coordinator.accounts.check(&agent, asked.account.as_deref())?;
    let pinned = call.named_machine()?.or_else(|| principal.confined_to().cloned());
    pinned.iter().try_for_each(|machine| call.authorise_on(machine, None))?;
    let is_known = coordinator.fleet.read(|state| {
        let mut programs = state.programs.iter();
        programs.any(|((_, name), program)| *name == agent && program.readiness.is_installed())
    });
    if !is_known {
        // Someone may have installed it by hand.
        programs::survey(coordinator, |_| true, AgentSurvey { versions: false }).await;
    }
    let task = Task {
        title: one_line(&asked.prompt, LONGEST_TITLE),
        project: call.project(&asked.project)?.0,
        agent,
        owner: principal.person.clone(),
        created_by: principal.pane().map(|pane| pane.id.clone()),
        created: Timestamp::now(),
        ..Task::default()
    };
    let request = Request {
        prompt: asked.prompt,
        model: asked.model,
        account: asked.account,
        branch: asked.branch,
        labels: asked.on,
        pinned,
        may_use_own_node: principal.role == Role::Admin,
    };
    let id = TaskId::random();
    call.authorise_in(&task.project)?;
    let place = call.make_room_for_helper().await?;
    coordinator.tasks.insert(&id, task, request.clone()).await?;
    drop(place);
    let (creator, answer) = oneshot::channel();
    tokio::spawn(executor::drive(coordinator.clone(), id.clone(), request, Some(creator)));
    answer.await.attempting("start the task")??;
    let task = coordinator.tasks.get(&id).ok_or_else(|| no_task(&id))?;
    Ok(coordinator.fleet.read(|state| row(state, id, task)))
}

fn check(asked: &TaskCreate) -> Result<()> {
    if asked.prompt.trim().is_empty() {
        return Err(
            Failure::new(Code::Invalid, "the prompt is empty").hint("say what the agent should do")
        );
    }
    if asked.prompt.len() > LARGEST_PROMPT {
        let message =
            format!("the prompt has {} bytes, over the limit of 100 kB", asked.prompt.len());
        return Err(Failure::new(Code::TooLarge, message)
            .hint("put the detail in a file in the repository, and point the agent to it"));
    }
    let labels = asked.on.iter().flat_map(|(key, value)| [key, value]);
    let options = labels.chain(&asked.model).chain(&asked.branch);
    if options.map(|option| option.len() + 1).sum::<usize>() > LARGEST_OPTIONS {
        return Err(Failure::new(Code::TooLarge, "the model, branch or labels are too long")
            .hint("shorten them"));
    }
    Ok(())
}

pub async fn list(call: Call, _: TaskList) -> Result<Vec<TaskRow>> {
    let scope = call.scope()?;
    let mut rows: Vec<_> = call.coordinator.fleet.read(|state| {
        let tasks = state.tasks.iter().filter(|(_, t)| scope.covers_task(t));
        tasks.map(|(id, task)| row(state, id.clone(), task.clone())).collect()
    });
    rows.sort_by_key(|row| row.task.created);
    Ok(rows)
}

fn row(state: &FleetState, id: TaskId, task: Task) -> TaskRow {
    let project = state.projects.get(&task.project).map(|project| project.name.clone());
    TaskRow {
        id,
        project: project.unwrap_or_else(|| task.project.to_string()),
        machine: task.machine.as_ref().map(|machine| machine_name(state, machine)),
        task,
    }
}

/// On a machine that is offline, the pane is closed when it comes back.
pub async fn cancel(call: Call, TaskCancel { task: id }: TaskCancel) -> Result<()> {
    let tasks = &call.coordinator.tasks;
    let task = tasks.get(&id).ok_or_else(|| no_task(&id))?;
    let machine = match task.machine.clone() {
        Some(machine) => Some(machine),
        None => tasks.request(&id).await?.pinned,
    };
    let is_reached = machine.as_ref().is_some_and(|machine| call.principal.sees(machine));
    if !is_reached && call.principal.confined_to().is_some() {
        return Err(no_task(&id));
    }
    call.authorise_task(&id, &task)?;
    if task.state == TaskState::Merged {
        return Err(Failure::new(Code::Conflict, format!("task {id} is already merged"))
            .hint("there is nothing left to cancel"));
    }
    tasks.edit(&id, |task| (task.state, task.detail) = (TaskState::Cancelled, None)).await?;
    tasks.prospects.send_replace(());
    if let Some((machine, pane)) = machine.zip(task.pane) {
        follow::close_pane(call.coordinator.clone(), machine, pane).await;
    }
    Ok(())
}

fn no_task(id: &TaskId) -> Failure {
    Failure::new(Code::NotFound, format!("there is no task \"{}\"", one_line(id.as_str(), 40)))
        .hint("see `muster task list`")
}

//! A project's branches across the fleet, and running its check on one.

use muster_shared::{
    Code, Failure, MachineId, Result,
    methods::{BranchList, BranchRow, CheckRun, CheckStart},
    rpc::{Method, Target},
    state::{BranchRef, CheckState},
    text::one_line,
};

use super::no_checkout;
use crate::{
    access::ambiguous,
    call::Call,
    fleet::{branches_on, is_online, machine_name},
    settings,
};

pub async fn list(call: Call, request: BranchList) -> Result<Vec<BranchRow>> {
    let (scope, (project, _)) = (call.scope()?, call.project(&request.project)?);
    let paths = call.coordinator.projects.paths(&project);
    let mut rows = Vec::new();
    call.coordinator.fleet.read(|state| {
        for machine in paths.keys().filter(|machine| scope.covers(machine)) {
            let branches = branches_on(state, machine).filter(|(id, _)| id.project == project);
            rows.extend(branches.map(|(id, branch)| BranchRow {
                name: id.name.clone(),
                machine: machine_name(state, machine),
                branch: branch.clone(),
            }));
        }
    });
    rows.sort_by_cached_key(|row| (!row.branch.is_base, row.name.clone(), row.machine.clone()));
    Ok(rows)
}

pub async fn run_check(call: Call, request: CheckRun) -> Result<BranchRow> {
    let coordinator = &call.coordinator;
    let (id, project) = call.project(&request.project)?;
    if project.check.is_none() {
        let name = &project.name;
        return Err(Failure::new(Code::Invalid, format!("{name} has no check"))
            .hint(format!("give it one with `muster project set {name} --check COMMAND`")));
    }
    let branch = BranchRef { project: id, name: request.branch };
    let machine = machine_with(&call, &branch, &project.name)?;
    call.authorise_branch(&machine, &branch)?;
    let link = coordinator.machines.link(&machine)?;
    settings::configure(coordinator, &link).await;
    let header = call.principal.header(CheckStart::INFO, Target::machine(&machine));
    link.call_under(&header, &CheckStart { branch: branch.clone() }).await?;

    let key = (machine, branch);
    let outcome = coordinator.fleet.wait_for(|state| {
        let machine = machine_name(state, &key.0);
        let Some(branch) = state.branches.get(&key) else {
            return Some(Err(not_checked_out(&key.1, &project.name)));
        };
        let is_running = branch.check.as_ref().is_some_and(|c| c.state == CheckState::Running);
        if !(request.wait && is_running) {
            return Some(Ok(BranchRow {
                name: key.1.name.clone(),
                machine,
                branch: branch.clone(),
            }));
        }
        (!is_online(state, &key.0)).then(|| {
            Err(Failure::new(Code::Offline, format!("{machine} went offline during the check"))
                .hint("the check goes on there; `muster branch list` will show its verdict"))
        })
    });
    outcome.await
}

/// The one machine in the call's scope where the branch is checked out.
fn machine_with(call: &Call, branch: &BranchRef, project: &str) -> Result<MachineId> {
    let (scope, named) = (call.scope()?, call.named_machine()?);
    let paths = call.coordinator.projects.paths(&branch.project);
    let candidates: Vec<_> = paths.keys().filter(|machine| scope.reaches(machine)).collect();
    call.coordinator.fleet.read(|state| {
        let has_it = |machine: &&MachineId| {
            let found = state.branches.get(&((*machine).clone(), branch.clone()));
            found.is_some_and(|branch| branch.worktree.is_some())
        };
        let holders: Vec<_> = candidates.iter().copied().filter(has_it).collect();
        match (&candidates[..], &holders[..], named) {
            // With one candidate its node decides, since it may know of a newer worktree.
            ([only], ..) | (_, [only], _) => Ok((*only).clone()),
            ([], _, Some(named)) => Err(no_checkout(project, &machine_name(state, &named))),
            (_, [], _) => Err(not_checked_out(branch, project)),
            _ => {
                let problem =
                    format!("{} is checked out on {} machines", branch.name, holders.len());
                Err(ambiguous(&problem, state, &holders))
            }
        }
    })
}

fn not_checked_out(branch: &BranchRef, project: &str) -> Failure {
    let name = one_line(&branch.name, 200);
    Failure::new(Code::NotFound, format!("{project} has no branch \"{name}\" checked out"))
        .hint(format!("see `muster branch list {project}`"))
}

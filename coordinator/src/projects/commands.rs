//! Listing, adding, changing and removing projects.

use std::{path::Path, time::Duration};

use muster_shared::{
    Code, Failure, MachineId, ProjectId, Result,
    methods::{
        ProjectAdd, ProjectList, ProjectRemove, ProjectResolve, ProjectRow, ProjectSet, Repository,
    },
    rpc::Role,
    state::{Checkout, FleetState},
    text::one_line,
};

use super::{Record, no_checkout};
use crate::{
    access::Scope,
    call::Call,
    fleet::{is_online, machine_name},
    mirror::is_plain,
    settings,
};

const MOST_PROJECTS: usize = 1024;
const LONGEST_CHECK: usize = 16 << 10;
/// `project add` answers after this long even if the node is still reading the repository.
const FIRST_LOOK_TIME: Duration = Duration::from_secs(10);

pub async fn list(call: Call, _: ProjectList) -> Result<Vec<ProjectRow>> {
    let scope = call.scope()?;
    let records = call.coordinator.projects.records.lock().clone();
    let mut rows: Vec<_> = call.coordinator.fleet.read(|state| {
        let rows = records.into_iter().map(|(id, record)| row(state, &scope, id, record));
        rows.filter(|row| scope.is_whole_fleet() || !row.checkouts.is_empty()).collect()
    });
    rows.sort_by(|a, b| a.project.name.cmp(&b.project.name));
    Ok(rows)
}

fn row(state: &FleetState, scope: &Scope, id: ProjectId, record: Record) -> ProjectRow {
    let paths = record.paths.into_iter().filter(|(machine, _)| scope.reaches(machine));
    let checkouts = paths.map(|(machine, path)| {
        let name = machine_name(state, &machine);
        let seen = state.checkouts.get(&(machine, id.clone())).cloned();
        (name, seen.unwrap_or(Checkout { path, ..Checkout::default() }))
    });
    ProjectRow { checkouts: checkouts.collect(), project: record.project, id }
}

pub async fn add(call: Call, request: ProjectAdd) -> Result<ProjectRow> {
    let (coordinator, machine) = (&call.coordinator, call.machine()?);
    call.authorise_on(&machine, None)?;
    let link = coordinator.machines.link(&machine)?;
    let found = link.call(&ProjectResolve { path: request.path.clone() }).await?;
    let repository = found.ok_or_else(|| {
        let message = format!("{} is not in a git repository", one_line(&request.path, 200));
        Failure::new(Code::Invalid, message).hint("run `git init` there, or give another folder")
    })?;
    let record = record_checkout(&call, &machine, &repository, request).await?;
    settings::configure_each(coordinator, record.paths.keys().cloned()).await;
    let key = (machine, repository.id);
    let looked = coordinator.fleet.wait_for(|state| {
        let is_read = state.checkouts.get(&key).is_some_and(|seen| seen.path == repository.path);
        (is_read || !is_online(state, &key.0)).then_some(())
    });
    let _ = tokio::time::timeout(FIRST_LOOK_TIME, looked).await;
    let scope = call.visible();
    Ok(coordinator.fleet.read(|state| row(state, &scope, key.1, record)))
}

async fn record_checkout(
    call: &Call,
    machine: &MachineId,
    Repository { id, path, .. }: &Repository,
    request: ProjectAdd,
) -> Result<Record> {
    if !is_plain(id.as_str()) || !is_plain(path) {
        let message = "the repository's path or remote has control characters, or is too long";
        return Err(Failure::new(Code::Invalid, message).hint("rename it, then add it again"));
    }
    let projects = &call.coordinator.projects;
    let _turn = projects.editing.lock().await;
    let mut record = match projects.record(id) {
        Some(record) => record,
        None if projects.records.lock().len() < MOST_PROJECTS => Record::default(),
        None => {
            return Err(Failure::new(
                Code::TooLarge,
                format!("there are {MOST_PROJECTS} projects"),
            )
            .hint("make room with `muster project remove`"));
        }
    };
    let is_usable = |state: &FleetState| {
        state.checkouts.get(&(machine.clone(), id.clone())).is_some_and(|c| c.problem.is_none())
    };
    if let Some(other) = record.paths.insert(machine.clone(), path.clone())
        && other != *path
        && call.coordinator.fleet.read(is_usable)
    {
        let name = &record.project.name;
        return Err(Failure::new(Code::Conflict, format!("this machine has {name} at {other}"))
            .hint(format!("to use this clone instead, first run `muster project remove {name}`")));
    }
    let folder = Path::new(path).file_name().map(|name| name.to_string_lossy().into_owned());
    let name = request.name.or(folder.filter(|_| record.project.name.is_empty()));
    let trusted = request.trusted.then_some(true);
    let changes = ProjectSet { name, check: request.check, trusted, ..ProjectSet::default() };
    change(call, id, &mut record, changes)?;
    projects.save(id, Some(record.clone())).await.map(|()| record)
}

pub async fn set(call: Call, request: ProjectSet) -> Result<()> {
    let projects = &call.coordinator.projects;
    let turn = projects.editing.lock().await;
    let (id, _) = call.project(&request.project)?;
    let mut record = projects.record(&id).unwrap_or_default();
    change(&call, &id, &mut record, request)?;
    projects.save(&id, Some(record.clone())).await?;
    drop(turn);
    settings::configure_each(&call.coordinator, record.paths.into_keys()).await;
    Ok(())
}

/// Settings apply wherever the project is checked out, so the caller must be allowed on them all.
fn change(call: &Call, id: &ProjectId, record: &mut Record, changes: ProjectSet) -> Result<()> {
    let before = record.project.clone();
    let (project, names_check) = (&mut record.project, changes.check.is_some());
    let unless_blank = |text: String| Some(text).filter(|text| !text.trim().is_empty());
    project.name = changes.name.unwrap_or_else(|| before.name.clone());
    project.check = changes.check.map_or(before.check.clone(), unless_blank);
    project.base = changes.base.map_or(before.base.clone(), unless_blank);
    project.trusted = changes.trusted.unwrap_or(before.trusted);
    call.coordinator.projects.check_name(id, &project.name)?;
    let is_unfit = |check: &String| check.len() > LONGEST_CHECK || check.contains('\0');
    if project.check.as_ref().is_some_and(is_unfit) {
        return Err(Failure::new(Code::Invalid, "that check is too long, or is not text")
            .hint("put it in a script in the repository, and name the script"));
    }
    let is_unfit = |base: &&String| !is_plain(base) || base.starts_with('-') || base.contains(' ');
    if let Some(base) = project.base.as_ref().filter(is_unfit) {
        let message = format!("\"{}\" cannot be a branch", one_line(base, 80));
        return Err(Failure::new(Code::Invalid, message).hint("see `muster branch list`"));
    }
    if *project != before {
        record.paths.keys().try_for_each(|machine| call.authorise_on(machine, None))?;
    }
    record.is_check_unvetted = match call.principal.role {
        Role::Admin => record.is_check_unvetted && !names_check,
        _ => record.is_check_unvetted || project.check != before.check,
    };
    let is_on_own_node =
        call.coordinator.machines.own().is_some_and(|own| record.paths.contains_key(&own));
    match &project.check {
        Some(check) if record.is_check_unvetted && is_on_own_node => {
            let message =
                format!("an operator chose {}'s check: {}", project.name, one_line(check, 400));
            Err(Failure::new(Code::Forbidden, message).hint(
                "to run it on the coordinator's own machine, give it yourself with `--check`",
            ))
        }
        _ => Ok(()),
    }
}

pub async fn remove(call: Call, request: ProjectRemove) -> Result<()> {
    let (coordinator, projects) = (&call.coordinator, &call.coordinator.projects);
    let turn = projects.editing.lock().await;
    let (id, project) = call.project(&request.project)?;
    let mut record = projects.record(&id).unwrap_or_default();
    let losing = match call.named_machine()? {
        None => std::mem::take(&mut record.paths).into_keys().collect(),
        Some(machine) if record.paths.remove(&machine).is_some() => vec![machine],
        Some(machine) => {
            let name = coordinator.fleet.read(|state| machine_name(state, &machine));
            return Err(no_checkout(&project.name, &name));
        }
    };
    losing.iter().try_for_each(|machine| call.authorise_on(machine, None))?;
    projects.save(&id, Some(record).filter(|record| !record.paths.is_empty())).await?;
    drop(turn);
    settings::configure_each(coordinator, losing).await;
    Ok(())
}

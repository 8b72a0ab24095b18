//! Projects, and where each is checked out.

mod branches;
mod commands;

use std::collections::{BTreeMap, HashMap};

use muster_shared::{
    Code, Failure, MachineId, ProjectId, Result,
    methods::WantedCheckout,
    rpc::Router,
    state::{FleetChange, Project},
    store::{Json, Store},
    text,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{call::Call, fleet::Fleet};

const SCHEMA: &[&str] = &["CREATE TABLE projects (id TEXT PRIMARY KEY, record TEXT NOT NULL)"];

pub fn routes(router: &mut Router<Call>) {
    router.call(commands::list);
    router.call(commands::add);
    router.call(commands::set);
    router.call(commands::remove);
    router.call(branches::list);
    router.call(branches::run_check);
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    project: Project,
    /// What people asked for. What a node says it has does not make it so.
    paths: BTreeMap<MachineId, String>,
    /// Someone other than an admin chose the check, so it may not run on the coordinator's node.
    is_check_unvetted: bool,
}

pub struct Projects {
    store: Store,
    fleet: Fleet,
    records: Mutex<HashMap<ProjectId, Record>>,
    /// Held from reading a record until it is written back.
    editing: tokio::sync::Mutex<()>,
}

impl Projects {
    pub async fn open(store: &Store, fleet: &Fleet) -> Result<Self> {
        store.migrate("projects", SCHEMA).await?;
        let saved = store.run(|db| {
            let mut select = db.prepare("SELECT id, record FROM projects")?;
            let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            rows.collect::<rusqlite::Result<Vec<(String, Json<Record>)>>>()
        });
        let (records, editing) = Default::default();
        let projects = Self { store: store.clone(), fleet: fleet.clone(), records, editing };
        for (id, Json(record)) in saved.await? {
            projects.show(id.into(), Some(record));
        }
        Ok(projects)
    }

    /// The project's checkout on each machine that has one.
    pub fn paths(&self, id: &ProjectId) -> BTreeMap<MachineId, String> {
        self.record(id).unwrap_or_default().paths
    }

    pub fn wanted_on(&self, machine: &MachineId) -> Vec<WantedCheckout> {
        let records = self.records.lock();
        let wanted = records.iter().filter_map(|(id, Record { project, paths, .. })| {
            let path = paths.get(machine)?.clone();
            Some(WantedCheckout { id: id.clone(), project: project.clone(), path })
        });
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_by(|a, b| a.id.cmp(&b.id));
        wanted
    }

    pub async fn drop_machine(&self, machine: &MachineId) -> Result<()> {
        let _turn = self.editing.lock().await;
        for WantedCheckout { id, .. } in self.wanted_on(machine) {
            let mut record = self.record(&id).unwrap_or_default();
            record.paths.remove(machine);
            self.save(&id, Some(record)).await?;
        }
        Ok(())
    }

    fn record(&self, id: &ProjectId) -> Option<Record> {
        self.records.lock().get(id).cloned()
    }

    fn check_name(&self, id: &ProjectId, name: &str) -> Result<()> {
        text::check_name("project", name)?;
        if self.records.lock().iter().any(|(other, r)| other != id && r.project.name == name) {
            let message = format!("a different repository is already the project {name}");
            return Err(Failure::new(Code::Conflict, message).hint("choose another with `--name`"));
        }
        Ok(())
    }

    async fn save(&self, id: &ProjectId, record: Option<Record>) -> Result<()> {
        let (key, row) = (id.to_string(), record.clone().map(Json));
        let written = self.store.run(|db| match row {
            Some(row) => db.execute("REPLACE INTO projects VALUES (?, ?)", (key, row)),
            None => db.execute("DELETE FROM projects WHERE id = ?", [key]),
        });
        written.await.map(|_| self.show(id.clone(), record))
    }

    fn show(&self, id: ProjectId, record: Option<Record>) {
        let project = record.as_ref().map(|record| record.project.clone());
        match record {
            Some(record) => self.records.lock().insert(id.clone(), record),
            None => self.records.lock().remove(&id),
        };
        self.fleet.publish([FleetChange::Project(id, project)]);
    }
}

impl Call {
    /// The project with this name or id, among those that the caller can see.
    pub fn project(&self, name: &str) -> Result<(ProjectId, Project)> {
        let records = self.coordinator.projects.records.lock();
        let principal = &self.principal;
        let visible = records.iter().filter(|(_, r)| {
            principal.confined_to().is_none() || r.paths.keys().any(|id| principal.sees(id))
        });
        let by_name = visible.clone().find(|(_, record)| record.project.name == name);
        let found = by_name.or_else(|| visible.clone().find(|(id, _)| id.as_str() == name));
        found.map(|(id, record)| (id.clone(), record.project.clone())).ok_or_else(|| {
            let names = visible.map(|(_, record)| record.project.name.as_str());
            let message = format!("there is no project \"{}\"", text::one_line(name, 80));
            Failure::new(Code::NotFound, message).hint(match text::nearest(name, names) {
                Some(near) => format!("did you mean `{near}`?"),
                None => {
                    "see `muster project list`, or add it with `muster project add PATH`".into()
                }
            })
        })
    }
}

pub fn no_checkout(project: &str, machine: &str) -> Failure {
    Failure::new(Code::NotFound, format!("{machine} has no checkout of {project}"))
        .hint(format!("add one with `muster project add PATH -m {machine}`"))
}

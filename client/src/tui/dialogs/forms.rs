//! The forms, each with the request that it makes.

use muster_shared::{
    Code, Failure, MachineId, PaneId, ProjectId, Result,
    config::Config,
    link::ssh::SshTarget,
    methods::{AgentStart, MachineAdd, PaneCreate, PaneRename, ProjectAdd, ProjectSet, TaskCreate},
    rpc::Target,
    state::BranchRef,
};

use super::{Editor, Form, Intent, accounts, form::Field};
use crate::tui::{
    fleet::{Fleet, Place},
    net::requests::{self, Request},
};

const ANY_MACHINE: &str = "any machine";
const DEFAULT_AGENT: &str = "default";
const CHECK_NOTE: &str = "It runs in a branch's worktree whenever an agent finishes there.";

fn given(value: String) -> Option<String> {
    Some(value).filter(|value| !value.is_empty())
}

/// The default agent, then those that some machine has. `config` is `None` when the coordinator's
/// is elsewhere.
pub fn agent_names(config: Option<&Config>, fleet: &Fleet) -> Vec<String> {
    let default = config.map_or(DEFAULT_AGENT, |config| &config.tasks.agent);
    let installed = fleet.state.programs.iter().filter(|(_, it)| it.readiness.is_installed());
    let others: std::collections::BTreeSet<&str> =
        installed.map(|((_, name), _)| name.as_str()).filter(|name| *name != default).collect();
    [default].into_iter().chain(others).map(str::to_owned).collect()
}

pub fn install_agent(fleet: &Fleet, place: &Place) -> Form {
    let mut programs: Vec<_> = fleet.state.programs.iter().collect();
    programs.retain(|(_, program)| program.install.is_some());
    // What this machine lacks comes first.
    programs.sort_by_key(|((machine, name), program)| {
        (place.machine.as_ref() != Some(machine), program.readiness.is_installed(), name)
    });
    let mut seen = std::collections::HashSet::new();
    let names = programs.into_iter().map(|((_, name), _)| name).filter(|name| seen.insert(*name));
    let fields =
        [Field::choice("Agent", names.cloned().collect(), None), machine_field(fleet, place)];
    let form = Form::new("Install an agent", "install", fields, |[agent, machine]| {
        Ok(Intent::Run(requests::install_agent(Target::Machine(machine), agent)))
    });
    form.note("Its maker's installer runs in a pane, as the node's user.")
}

pub(super) fn machine_field(fleet: &Fleet, place: &Place) -> Field {
    let names = fleet.machines().into_iter().map(|id| fleet.machine_name(id).to_owned());
    Field::choice(
        "Machine",
        names.collect(),
        place.machine.as_ref().map(|id| fleet.machine_name(id)),
    )
}

fn folder_field(place: &Place) -> Field {
    Field::text(
        "Folder",
        Editor::line(place.folder.as_deref().unwrap_or_default()),
        "the home folder",
    )
}

pub fn new_task(fleet: &Fleet, place: &Place, agents: Vec<String>) -> Form {
    let mut projects: Vec<_> = fleet.state.projects.values().map(|it| it.name.clone()).collect();
    projects.sort();
    let machines = fleet.machines().into_iter().map(|id| fleet.machine_name(id));
    let fields = [
        Field::choice("Project", projects, place.project.as_ref().map(|id| fleet.project_name(id))),
        Field::text("Prompt", Editor::multiline(), "What should the agent do?").required(),
        Field::choice("Agent", agents, None),
        Field::choice(
            "Machine",
            [ANY_MACHINE].into_iter().chain(machines).map(str::to_owned).collect(),
            None,
        ),
        accounts::field(fleet, None),
    ];
    Form::new("New task", "start", fields, |[project, prompt, agent, machine, account]| {
        let target = if machine == ANY_MACHINE { Target::Fleet } else { Target::Machine(machine) };
        let agent = Some(agent).filter(|agent| agent != DEFAULT_AGENT);
        let task =
            TaskCreate { prompt, project, agent, account: given(account), ..TaskCreate::default() };
        Ok(Intent::Run(requests::create_task(target, task)))
    })
    .last_only_if_open()
}

pub fn new_agent(fleet: &Fleet, place: &Place, agents: Vec<String>) -> Form {
    let fields = [
        Field::choice("Agent", agents, None),
        Field::text("Prompt", Editor::multiline(), "optional"),
        folder_field(place),
        machine_field(fleet, place),
        accounts::field(fleet, None),
    ];
    Form::new("New agent", "start", fields, |[agent, prompt, folder, machine, account]| {
        let agent = if agent == DEFAULT_AGENT { String::new() } else { agent };
        let start = AgentStart {
            agent,
            prompt: given(prompt),
            cwd: given(folder),
            account: given(account),
            ..<_>::default()
        };
        Ok(Intent::Run(requests::start_agent(Target::Machine(machine), start)))
    })
    .last_only_if_open()
}

fn words(line: &str) -> Result<Vec<String>> {
    shell_words::split(line).map_err(|_| Failure::new(Code::Invalid, "a quote is not closed"))
}

pub fn new_terminal(fleet: &Fleet, place: &Place) -> Form {
    let fields = [
        Field::text("Name", Editor::default(), "optional"),
        Field::text("Command", Editor::default(), "your shell"),
        folder_field(place),
        machine_field(fleet, place),
    ];
    Form::new("New terminal", "open", fields, |[name, command, folder, machine]| {
        let command = given(command).map(|line| vec!["sh".to_owned(), "-c".to_owned(), line]);
        // A command's output is the point of running it, so it stays to be read.
        let (keep, command) = (command.is_some(), command.unwrap_or_default());
        let pane = PaneCreate { command, cwd: given(folder), name: given(name), size: None, keep };
        Ok(Intent::Run(requests::create_pane(Target::Machine(machine), pane)))
    })
}

pub fn add_project(fleet: &Fleet, place: &Place) -> Form {
    let fields = [
        Field::text("Folder", Editor::default(), "a git repository, such as ~/code/api").required(),
        Field::text("Name", Editor::default(), "the folder's"),
        Field::text("Check", Editor::default(), "optional, such as: cargo test"),
        machine_field(fleet, place),
    ];
    let machines = fleet.state.machines.clone();
    let own = fleet.server.machine.clone();
    Form::new("Add a project", "add", fields, move |[mut path, name, check, machine]| {
        let id = machines.iter().find(|(_, it)| it.name == machine).map(|(id, _)| id.clone());
        if id == own && !path.starts_with('~') {
            path = std::path::absolute(&path).map_or(path, |whole| whole.display().to_string());
        }
        let project = ProjectAdd { path, name: given(name), check: given(check), trusted: false };
        Ok(Intent::Run(requests::add_project(id.unwrap_or_default(), project)))
    })
}

pub fn add_machine() -> Form {
    let fields = [
        Field::text("Address", Editor::default(), "user@host or ssh://user@host:port").required(),
        Field::text("Name", Editor::default(), "the host's own"),
        Field::text("Options", Editor::default(), "for ssh, such as: -i ~/.ssh/key"),
    ];
    let form = Form::new("Add a machine", "add", fields, |[address, name, options]| {
        let ssh = SshTarget::new(&address, words(&options)?)?;
        let machine = MachineAdd { ssh, name: given(name), bridge: false, labels: <_>::default() };
        Ok(Intent::Run(requests::add_machine(machine)))
    });
    form.note("Muster copies itself there over ssh, which must not ask for a password.")
}

fn rename(title: &str, name: &str, then: impl Fn(String) -> Intent + Send + 'static) -> Form {
    let field = Field::text("Name", Editor::line(name), "").required();
    Form::new(title, "rename", [field], move |[name]| Ok(then(name)))
}

pub fn rename_pane(fleet: &Fleet, id: PaneId) -> Form {
    let name = fleet.pane(&id).and_then(|pane| pane.name.as_deref()).unwrap_or_default();
    rename("Rename the pane", name, move |name| {
        Intent::Run(Request::quiet(Target::pane(&id), PaneRename { name }))
    })
}

pub fn rename_project(fleet: &Fleet, id: &ProjectId) -> Form {
    let project = fleet.project_name(id).to_owned();
    rename("Rename the project", fleet.project_name(id), move |name| {
        let set = ProjectSet { project: project.clone(), name: Some(name), ..<_>::default() };
        Intent::Run(Request::quiet(Target::Fleet, set))
    })
}

pub fn rename_tab(name: &str) -> Form {
    let field = Field::text("Name", Editor::line(name), "that of its first split");
    Form::new("Rename the tab", "rename", [field], |[name]| Ok(Intent::NameTab(name)))
}

pub fn set_check(fleet: &Fleet, id: &ProjectId) -> Form {
    let project = fleet.project_name(id).to_owned();
    let check = fleet.state.projects.get(id).and_then(|project| project.check.as_deref());
    let field = Field::text("Command", Editor::line(check.unwrap_or_default()), "none");
    let form = Form::new(format!("Check for {project}"), "save", [field], move |[check]| {
        let set = ProjectSet { project: project.clone(), check: Some(check), ..<_>::default() };
        Ok(Intent::Run(Request::quiet(Target::Fleet, set)))
    });
    form.note(CHECK_NOTE)
}

/// For a project that has no check yet.
pub fn first_check(fleet: &Fleet, machine: MachineId, branch: BranchRef) -> Form {
    let project = fleet.project_name(&branch.project).to_owned();
    let field = Field::text("Command", Editor::default(), "such as: cargo test").required();
    let form =
        Form::new(format!("Check for {project}"), "save and run", [field], move |[check]| {
            let run =
                requests::run_check(machine.clone(), project.clone(), branch.clone(), Some(check));
            Ok(Intent::Run(run))
        });
    form.note(CHECK_NOTE)
}

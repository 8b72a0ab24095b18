//! The pages for a machine, a project and a branch.

use muster_shared::{
    MachineId, ProjectId,
    state::{BranchRef, PlacedPane, Readiness, TaskState},
    text::one_line,
};
use ratatui::{
    layout::{Margin, Rect},
    style::Style,
    text::Span,
};

use super::{
    sketch::{Hit, Sketch, indent, row, wrap},
    theme,
};
use crate::tui::{
    actions::{Action, Scope},
    fleet::Fleet,
    layout::Page,
};

const FACT_NAME: u16 = 11;

/// Writes a page from the top down. What does not fit is in the tree too.
struct Writer<'a> {
    sketch: &'a mut Sketch,
    fleet: &'a Fleet,
    area: Rect,
    line: usize,
}

impl<'a> Writer<'a> {
    fn new(sketch: &'a mut Sketch, area: Rect, fleet: &'a Fleet) -> Self {
        Self { sketch, fleet, area: area.inner(Margin::new(2, 0)), line: 1 }
    }

    fn next(&mut self) -> Rect {
        self.line += 1;
        row(self.area, self.line - 1)
    }

    fn prose(&mut self, margin: u16, text: &str, style: Style) {
        for line in wrap(text, self.area.width.saturating_sub(margin)) {
            let area = indent(self.next(), margin);
            self.sketch.text(area, Span::styled(line, style));
        }
    }

    fn heading(&mut self, text: &str) {
        self.next();
        self.prose(0, text, theme::BOLD);
    }

    fn fact(&mut self, name: &str, value: &str, style: Style) {
        self.sketch.text(row(self.area, self.line), Span::styled(name, theme::MUTED));
        self.prose(FACT_NAME, value, style);
    }

    fn offer(&mut self, action: Action, text: &str) {
        if self.fleet.may_act() || !action.changes_the_fleet() {
            let key = format!("{:3}", action.key(Scope::Tree).unwrap_or_default());
            let (area, line) = (self.next(), vec![Span::styled(key, theme::ACCENT), text.into()]);
            self.sketch.button(area, line, Hit::Action(action));
        }
    }

    fn offers(&mut self, actions: &[Action]) {
        self.next();
        actions.iter().for_each(|action| self.offer(*action, action.label()));
    }

    fn link(&mut self, page: Page, mark: Span, facts: Vec<Span>) {
        let area = self.next();
        if !area.is_empty() {
            let rest = self.sketch.text_right(area, facts);
            self.sketch.text(rest, vec![mark, " ".into(), self.fleet.label(&page).into()]);
            self.sketch.hit(area, Hit::Open(page));
        }
    }

    /// Whether there were any.
    fn panes(&mut self, belongs: impl Fn(&PlacedPane) -> bool) -> bool {
        let mut panes = self.fleet.panes();
        panes.retain(|(_, placed)| belongs(placed));
        if !panes.is_empty() {
            self.heading("Agents and terminals");
        }
        for (id, PlacedPane { pane, .. }) in &panes {
            let facts = vec![" ".into(), theme::pane_state(pane)];
            self.link(Page::Pane((*id).clone()), theme::pane_mark(pane), facts);
        }
        !panes.is_empty()
    }

    fn programs(&mut self, machine: &MachineId) {
        self.heading("Installed agents");
        let programs = self.fleet.state.programs.iter().filter(|((on, _), _)| on == machine);
        for ((_, name), program) in programs {
            let (state, style) = match program.readiness {
                Readiness::Missing => continue,
                Readiness::Ready => ("ready", theme::GOOD),
                Readiness::Installed => ("installed", theme::PLAIN),
                Readiness::SignedOut => ("not signed in", theme::WARN),
                Readiness::Broken => (program.problem.as_deref().unwrap_or_default(), theme::BAD),
            };
            let facts: Vec<_> = program.version.as_deref().into_iter().chain([state]).collect();
            self.fact(&one_line(name, usize::from(FACT_NAME) - 1), &facts.join(", "), style);
        }
        self.offers(&[Action::InstallAgent, Action::FindAgents]);
    }

    fn getting_started(&mut self) {
        self.heading("Getting started");
        self.offer(Action::AddProject, "Add a git repository as a project");
        self.offer(Action::NewTask, "Give an agent a task on its own branch");
        self.offer(Action::NewTerminal, "Open a terminal");
        self.offer(Action::AddMachine, "Add another machine over ssh");
        self.offer(Action::Queue, "See what needs you, on every machine");
        self.offer(Action::Detach, "Detach; everything keeps running");
    }
}

pub fn empty_queue(sketch: &mut Sketch, area: Rect, fleet: &Fleet, filter: &str) {
    let mut page = Writer::new(sketch, area, fleet);
    if !filter.is_empty() {
        return page.prose(0, &format!("No row matches \"{filter}\"."), theme::MUTED);
    }
    page.prose(0, "Nothing needs you.", theme::GOOD.bold());
    page.prose(
        0,
        "Questions, finished work and failed checks from every machine appear here.",
        theme::MUTED,
    );
    let first = if fleet.state.projects.is_empty() { Action::AddProject } else { Action::NewTask };
    page.offers(&[first, Action::NewAgent, Action::Help]);
}

pub fn machine(sketch: &mut Sketch, area: Rect, fleet: &Fleet, id: &MachineId) {
    let Some(machine) = fleet.state.machines.get(id) else { return };
    let mut page = Writer::new(sketch, area, fleet);
    if machine.online {
        let is_here = fleet.server.machine.as_ref() == Some(id);
        let path = if is_here { "this computer".into() } else { machine.transport.to_string() };
        page.fact("Status", &format!("online, {path}"), theme::GOOD);
    } else {
        let age = page.sketch.age(machine.since).replace("now", "under a minute");
        page.fact(
            "Status",
            &format!("offline for {age}; its programs may still be running"),
            theme::BAD,
        );
    }
    if let Some(problem) = &machine.problem {
        page.fact("Problem", problem, theme::WARN);
    }
    page.fact("Version", &machine.version, theme::PLAIN);
    if machine.needs_upgrade {
        page.fact("", &format!("run `muster machine upgrade {}`", machine.name), theme::WARN);
    }
    if !machine.labels.is_empty() {
        let labels: Vec<_> =
            machine.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        page.fact("Labels", &labels.join(" "), theme::PLAIN);
    }
    let projects = fleet.projects(id);
    if !projects.is_empty() {
        page.heading("Projects");
    }
    for project in &projects {
        let project = Page::Project(id.clone(), (*project).clone());
        let path = one_line(
            &fleet.place(&project).folder.unwrap_or_default(),
            usize::from(area.width / 2),
        );
        page.link(
            project,
            Span::styled("◆", theme::ACCENT),
            vec![Span::styled(path, theme::MUTED)],
        );
    }
    if page.panes(|placed| placed.machine == *id) || !projects.is_empty() {
        page.offers(&[Action::AddProject, Action::NewAgent, Action::NewTerminal]);
    } else {
        page.getting_started();
    }
    page.programs(id);
}

pub fn project(
    sketch: &mut Sketch,
    area: Rect,
    fleet: &Fleet,
    machine: &MachineId,
    id: &ProjectId,
) {
    let checkout = fleet.state.checkouts.get(&(machine.clone(), id.clone()));
    let Some((checkout, project)) = checkout.zip(fleet.state.projects.get(id)) else { return };
    let mut page = Writer::new(sketch, area, fleet);
    page.fact("Folder", &checkout.path, theme::PLAIN);
    if let Some(problem) = &checkout.problem {
        page.fact("Problem", problem, theme::BAD);
    }
    page.fact("Base", &checkout.base, theme::PLAIN);
    match &project.check {
        Some(check) => page.fact("Check", check, theme::PLAIN),
        None => page.fact("Check", "none", theme::MUTED),
    }
    page.offers(&[Action::NewTask, Action::NewAgent, Action::NewTerminal, Action::SetCheck]);
    let mut tasks: Vec<_> = fleet.state.tasks.values().filter(|task| task.project == *id).collect();
    tasks.retain(|task| {
        task.pane.is_none() && matches!(task.state, TaskState::Queued | TaskState::Failed)
    });
    tasks.sort_by_key(|task| std::cmp::Reverse(task.created));
    if !tasks.is_empty() {
        page.heading("Tasks not running");
    }
    for task in tasks.into_iter().take(3) {
        let style = if task.state == TaskState::Failed { theme::BAD } else { theme::PLAIN };
        page.fact(&task.state.to_string(), &task.title, style);
        task.detail.iter().for_each(|detail| page.fact("", detail, theme::MUTED));
    }
    page.panes(|placed| {
        placed.machine == *machine
            && placed.pane.branch.as_ref().is_some_and(|it| it.project == *id)
    });
    page.heading("Branches");
    for (name, branch) in fleet.branches(machine, id).into_iter().take(area.height.into()) {
        let mut facts = theme::branch_badges(branch);
        facts.push(Span::styled(format!(" {:>4}", page.sketch.age(branch.changed)), theme::MUTED));
        page.link(Page::Branch(machine.clone(), name.clone()), theme::branch_mark(branch), facts);
    }
}

pub fn branch(
    sketch: &mut Sketch,
    area: Rect,
    fleet: &Fleet,
    machine: &MachineId,
    name: &BranchRef,
) {
    let Some(branch) = fleet.branch(machine, name) else { return };
    let mut page = Writer::new(sketch, area, fleet);
    match &branch.worktree {
        Some(worktree) => page.fact("Worktree", worktree, theme::PLAIN),
        None => page.fact("Worktree", "not checked out", theme::MUTED),
    }
    page.fact("Head", &branch.head.chars().take(10).collect::<String>(), theme::PLAIN);
    let commits =
        format!("{} ahead, {} behind, {} unpushed", branch.ahead, branch.behind, branch.unpushed);
    page.fact("Commits", &commits, theme::PLAIN);
    match branch.uncommitted {
        0 => page.fact("Changes", "none uncommitted", theme::MUTED),
        1 => page.fact("Changes", "1 uncommitted file", theme::WARN),
        files => page.fact("Changes", &format!("{files} uncommitted files"), theme::WARN),
    }
    if let Some(check) = &branch.check {
        let verdict = theme::verdict(check.state);
        let detail = check.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        page.fact("Check", &check.command, theme::PLAIN);
        page.fact("", &format!("{verdict}{detail}"), verdict.style);
    }
    page.panes(|placed| placed.machine == *machine && placed.pane.branch.as_ref() == Some(name));
    if branch.worktree.is_some() {
        page.offers(&[Action::NewAgent, Action::NewTerminal, Action::RunCheck]);
    }
    if branch.check.as_ref().is_some_and(|check| check.pane.is_some()) {
        page.offer(Action::CheckOutput, Action::CheckOutput.label());
    }
}

//! What each action does. Those about tabs and about scrolling have files of their own.

use muster_shared::{
    Code, Failure, Result,
    methods::{Answer, PaneMonitor},
    rpc::Target,
    rules::Verdict,
    state::{AgentState, CheckState},
};
use ratatui::layout::Position;

use super::App;
use crate::tui::{
    actions::{Action, Scope},
    chrome::tree::{Node, Tree},
    dialogs::{Accounts, Asking, Dialog, Editor, Form, Help, forms, menus, messages},
    fleet::Place,
    layout::Page,
    net::requests::{self, Request},
};

/// An action that has nothing to act on. It is told quietly.
pub(super) fn nothing(why: &str) -> Failure {
    Failure::new(Code::Invalid, why)
}

impl App {
    pub(super) fn perform(&mut self, action: Action) {
        self.touch();
        self.status.clear_error();
        let outcome = match self.refusal(action) {
            Some(why) => Err(nothing(&why)),
            None => self.command(action),
        };
        if let Err(failure) = outcome {
            self.status.say(&failure.message);
        }
    }

    fn in_queue(&self) -> bool {
        !self.keyboard.in_tree && *self.tabs.page() == Page::Queue
    }

    /// What an action is about: the queue's selected row, or else the page in view.
    pub(super) fn subject(&self) -> Page {
        let row = self.queue.selected_page(&self.fleet).filter(|_| self.in_queue());
        row.unwrap_or_else(|| self.tabs.page().clone())
    }

    pub(super) fn place(&self) -> Place {
        self.fleet.place(&self.subject())
    }

    fn form(&mut self, form: Form) {
        self.dialog = Some(Dialog::Form(form));
    }

    fn command(&mut self, action: Action) -> Result<()> {
        let (fleet, place, in_tree) = (&self.fleet, self.place(), self.keyboard.in_tree);
        let config = Some(&self.settings.config).filter(|_| self.settings.is_local);
        let agents = || forms::agent_names(config, fleet);
        match action {
            Action::Step(rows) if self.in_queue() => self.queue.step(rows),
            Action::Step(rows) => self.browse(|tree| tree.step(rows)),
            Action::Fold => self.browse(|tree| tree.fold(Some(true))),
            Action::Unfold => self.browse(|tree| tree.fold(Some(false))),
            Action::ToggleFold => self.browse(|tree| tree.fold(None)),
            Action::Open => match self.tree.selected().filter(|_| in_tree) {
                Some(Node::More(..) | Node::Page(Page::Machine(_) | Page::Project(..))) => {
                    self.tree.fold(None)
                }
                _ => self.open(self.subject()),
            },
            Action::Filter => {
                self.keyboard.in_tree = !self.in_queue();
                let filter = if self.in_queue() { self.queue.filter() } else { self.tree.filter() };
                self.dialog = Some(Dialog::Prompt(Asking::Filter, Editor::line(filter)));
            }
            Action::ToTree if in_tree || (self.in_queue() && !self.queue.filter().is_empty()) => {
                self.set_filter("")
            }
            Action::ToTree => self.point_at(self.tabs.page().clone()),
            Action::Queue => self.open(Page::Queue),
            Action::NextWaiting => self.next_waiting()?,
            Action::Menu => self.menu(None),
            Action::Help => {
                self.dialog = Some(Dialog::Help(Help::new(self.scope(), self.keyboard.prefix)))
            }
            Action::Detach => self.due.leave = true,
            Action::Redraw => self.resize(self.display.size),
            Action::NewTask if fleet.state.projects.is_empty() => {
                self.form(
                    forms::add_project(fleet, &place)
                        .note("A task needs a project, so add one first."),
                );
            }
            Action::NewTask => self.form(forms::new_task(fleet, &place, agents())),
            Action::NewAgent => self.form(forms::new_agent(fleet, &place, agents())),
            Action::NewTerminal => self.form(forms::new_terminal(fleet, &place)),
            Action::AddProject => self.form(forms::add_project(fleet, &place)),
            Action::InstallAgent => self.form(forms::install_agent(fleet, &place)),
            Action::FindAgents => {
                let machine = place.machine.as_ref().map_or(Target::Fleet, Target::machine);
                self.run(requests::find_agents(machine));
            }
            Action::AddMachine => self.form(forms::add_machine()),
            Action::Reach => {
                let machine = place.machine.ok_or(nothing("Select a machine first"))?;
                let menu = menus::reach(fleet, &machine);
                let menu =
                    menu.ok_or(nothing("The coordinator's own machine reaches every other"))?;
                self.dialog = Some(Dialog::Menu(menu));
            }
            Action::Notifications => _ = self.run(crate::tui::net::notices::list()),
            Action::Accounts => self.dialog = Some(Dialog::Accounts(Accounts::new(fleet))),
            Action::Rename => match self.subject() {
                Page::Pane(id) => self.form(forms::rename_pane(fleet, id)),
                Page::Project(_, id) => self.form(forms::rename_project(fleet, &id)),
                _ => return Err(nothing("Only panes and projects can be renamed")),
            },
            Action::Remove => self.remove()?,
            Action::CopyName => {
                let branch = place.branch.filter(|_| self.subject().pane().is_none());
                let text = branch.map(|branch| branch.name).or(place.folder);
                self.copy(&text.ok_or(nothing("There is no branch or folder here to copy"))?);
            }
            Action::SetCheck => self.form(forms::set_check(
                fleet,
                &place.project.ok_or(nothing("Select a project first"))?,
            )),
            Action::RunCheck => self.run_check(place)?,
            Action::CheckOutput => {
                let branch =
                    place.machine.zip(place.branch).and_then(|(on, name)| fleet.branch(&on, &name));
                let pane =
                    branch.and_then(|branch| branch.check.as_ref()?.pane.clone()).map(Page::Pane);
                self.open(
                    pane.filter(|page| fleet.has(page))
                        .ok_or(nothing("There is no check output for this"))?,
                );
            }
            Action::Allow => self.answer(Answer::Allow)?,
            Action::Deny => self.answer(Answer::Deny)?,
            Action::AlwaysAllow => self.always(Verdict::Allow)?,
            Action::AlwaysDeny => self.always(Verdict::Deny)?,
            Action::Rules => _ = self.run(requests::list_rules()),
            Action::WriteMessage | Action::Inbox => {
                let page = self.subject();
                let pane = page.pane().and_then(|id| Some((id, fleet.pane(id)?)));
                let agent = pane.filter(|(_, pane)| pane.agent.is_some());
                let (id, pane) = agent.ok_or(nothing("Messages go to agents; select one first"))?;
                self.dialog = Some(match action {
                    Action::Inbox => Dialog::Menu(messages::inbox(fleet, id, pane)),
                    _ => Dialog::Form(messages::write(fleet, id.clone())),
                });
            }
            Action::Broadcast => self.form(messages::broadcast(fleet, &place)),
            Action::Choose(number) => self.answer(Answer::Choice(number))?,
            Action::AlertOnSilence | Action::AlertOnActivity => self.monitor(action)?,
            Action::Explain => self.explain()?,
            Action::Links => {
                let links = self.live().map(|live| live.links()).filter(|links| !links.is_empty());
                let links = links.ok_or(nothing("There is no link on the screen"))?;
                self.dialog =
                    Some(Dialog::Menu(menus::links(links.into_iter().map(|it| it.url).collect())));
            }
            Action::ScrollMode | Action::ScrollBack => self.scroll(action)?,
            _ if action.key(Scope::Scroll).is_some() => self.scroll(action)?,
            _ => self.arrange(action)?,
        }
        Ok(())
    }

    /// Moves about the tree, taking the keyboard there.
    pub(super) fn browse(&mut self, change: impl FnOnce(&mut Tree)) {
        (self.keyboard.in_tree, self.due.select) = (true, None);
        change(&mut self.tree);
        self.touch();
    }

    pub(super) fn set_filter(&mut self, filter: &str) {
        if self.in_queue() {
            self.queue.set_filter(filter, &self.fleet);
        } else {
            self.browse(|tree| tree.set_filter(filter));
        }
    }

    pub(super) fn menu(&mut self, at: Option<Position>) {
        let scope = if self.typing_into().is_some() { Scope::Prefix } else { self.scope() };
        self.dialog = Some(Dialog::Menu(menus::actions(&self.fleet, &self.subject(), scope, at)));
    }

    /// Goes round the agents that wait for an answer, and then those that are done.
    fn next_waiting(&mut self) -> Result<()> {
        let panes = self.fleet.panes();
        let agents =
            panes.iter().filter_map(|(id, placed)| Some((*id, placed.pane.agent.as_ref()?)));
        let mut agents: Vec<_> = agents
            .filter(|(_, it)| matches!(it.state, AgentState::Waiting | AgentState::Done))
            .collect();
        agents.sort_by_key(|(_, agent)| (agent.state, agent.since));
        let here = agents.iter().position(|(id, _)| Some(*id) == self.typing_into());
        let next = agents.iter().cycle().nth(here.map_or(0, |here| here + 1));
        self.open(Page::Pane(next.ok_or(nothing("No agent is waiting for you"))?.0.clone()));
        Ok(())
    }

    fn remove(&mut self) -> Result<()> {
        let (fleet, page) = (&self.fleet, self.subject());
        self.dialog = Some(Dialog::Menu(match &page {
            Page::Pane(id) => menus::close(&fleet.label(&page), vec![id.clone()], None),
            Page::Project(on, id) => menus::remove_project(fleet, on, fleet.project_name(id)),
            Page::Machine(id) => menus::remove_machine(fleet, id),
            _ => return Err(nothing("Only panes, projects and machines can be removed")),
        }));
        Ok(())
    }

    fn run_check(&mut self, place: Place) -> Result<()> {
        let (machine, branch) = place
            .machine
            .zip(place.branch)
            .ok_or(nothing("Checks run on a branch; select one first"))?;
        let check = self.fleet.branch(&machine, &branch).and_then(|branch| branch.check.as_ref());
        if check.is_some_and(|check| check.state == CheckState::Running) {
            return Err(nothing("Its check is running; o shows the output"));
        }
        match self
            .fleet
            .state
            .projects
            .get(&branch.project)
            .filter(|project| project.check.is_some())
        {
            Some(project) => {
                self.run(requests::run_check(machine, project.name.clone(), branch, None));
            }
            None => self.form(forms::first_check(&self.fleet, machine, branch)),
        }
        Ok(())
    }

    fn answer(&mut self, answer: Answer) -> Result<()> {
        let (pane, question) =
            self.queue.asked(&self.fleet).ok_or(nothing("This row asks no question"))?;
        self.run(requests::answer(pane, question.clone(), answer));
        Ok(())
    }

    fn always(&mut self, verdict: Verdict) -> Result<()> {
        let (pane, question) =
            self.queue.asked(&self.fleet).ok_or(nothing("This row asks no question"))?;
        self.dialog = Some(Dialog::Menu(messages::always(&self.fleet, pane, question, verdict)?));
        Ok(())
    }

    fn explain(&mut self) -> Result<()> {
        let page = self.subject();
        self.run(requests::explain(page.pane().ok_or(nothing("Choose an agent first"))?));
        Ok(())
    }

    fn monitor(&mut self, action: Action) -> Result<()> {
        let page = self.subject();
        let (id, pane) = page
            .pane()
            .and_then(|id| Some((id, self.fleet.pane(id)?)))
            .ok_or(nothing("Alerts are for panes"))?;
        let (silence, activity) = (!pane.monitor.silence, !pane.monitor.activity);
        let (request, is_on, when) = match action {
            Action::AlertOnSilence => {
                (PaneMonitor { silence: Some(silence), activity: None }, silence, "goes quiet")
            }
            _ => (PaneMonitor { silence: None, activity: Some(activity) }, activity, "prints"),
        };
        let said =
            format!("{} when it {when} out of sight", if is_on { "Alert" } else { "No alert" });
        self.run(Request::saying(Target::pane(id), request, said));
        Ok(())
    }
}

//! What follows when a dialog is answered or a request returns.

use std::path::Path;

use muster_shared::{MachineId, PaneId, Result, methods::Repository};

use super::App;
use crate::tui::{
    dialogs::{Dialog, Intent, Reaction, menus, messages, notices},
    layout::Page,
    net::requests::{JobId, Outcome},
};

impl App {
    pub(super) fn react(&mut self, reaction: Reaction) {
        self.touch();
        let intent = match reaction {
            Reaction::Stay => return,
            Reaction::Done(intent) => intent,
            Reaction::Submit(request) => {
                let job = self.run(request);
                if let Some(Dialog::Form(form)) = &mut self.dialog {
                    form.job = Some(job);
                }
                return;
            }
        };
        self.dialog = None;
        match intent {
            Intent::Nothing => {}
            Intent::Do(action) => self.perform(action),
            Intent::Run(request) => _ = self.run(request),
            Intent::Ask(form) => self.dialog = Some(Dialog::Form(*form)),
            Intent::Confirm(menu) => self.dialog = Some(Dialog::Menu(*menu)),
            Intent::Account(step, account) => {
                match step.dialog(&self.fleet, &self.place(), account) {
                    Ok(dialog) => self.dialog = Some(dialog),
                    Err(failure) => self.status.say(&failure.message),
                }
            }
            Intent::Open(page) => self.open(page),
            Intent::Browse(url) => self.follow_link(url),
            Intent::Hide(pages) => self.close(&pages),
            Intent::NameTab(name) => {
                self.tabs.current_mut().name = Some(name).filter(|it| !it.is_empty())
            }
            Intent::Decline(repository) => self.memory.decline(repository),
        }
    }

    pub(super) fn finished(&mut self, job: JobId, outcome: Result<Outcome>) {
        self.status.end(job);
        let form = match &mut self.dialog {
            Some(Dialog::Form(form)) if form.job == Some(job) => Some(form),
            _ => None,
        };
        let outcome = match (outcome, form) {
            (Err(failure), Some(form)) => return form.fail(failure),
            (Err(failure), None) => {
                self.keyboard.type_ahead.retain(|typed| typed.0 != job);
                self.close(&[Page::Starting(job)]);
                return self.status.complain(failure);
            }
            (Ok(outcome), form) => (outcome, form.is_some()),
        };
        let (outcome, was_awaited) = outcome;
        self.dialog.take_if(|_| was_awaited);
        // A result never takes the keyboard from something that the person has moved on to.
        let may_move = self.dialog.is_none() && (was_awaited || self.keyboard.in_tree);
        match outcome {
            Outcome::Nothing => {}
            Outcome::Say(text) => self.status.say(&text),
            Outcome::Show(page, text) => {
                self.status.say(&text);
                if may_move {
                    self.point_at(page);
                }
            }
            Outcome::Opened(id) if was_awaited => self.open(Page::Pane(id)),
            Outcome::Opened(id) => self.fill_place(job, id),
            Outcome::Notices(found) => {
                self.dialog.get_or_insert(Dialog::Menu(notices::menu(&self.fleet, found)));
            }
            Outcome::Tested(outcomes) => {
                self.dialog.get_or_insert(Dialog::Menu(notices::tested(&outcomes)));
            }
            Outcome::Rules(rules) => {
                self.dialog.get_or_insert_with(|| Dialog::Menu(messages::rules(rules)));
            }
            Outcome::Explained(text) => {
                self.dialog.get_or_insert(Dialog::Menu(menus::explanation(text)));
                self.touch();
            }
            Outcome::Copy(text) => self.copy(&text),
            Outcome::History(id, page) => {
                let Some(live) = self.panes.get_mut(&id).filter(|live| live.scrollback().is_some())
                else {
                    return;
                };
                match page {
                    Ok(page) => live.look(|back, _| back.fetched(page)),
                    Err(failure) => {
                        live.return_to_live();
                        self.status.complain(failure);
                    }
                }
            }
            Outcome::Matches(id, matches) => self.found(&id, matches),
            Outcome::StartedIn(machine, repository) => self.started_in(machine, repository),
        }
    }

    fn fill_place(&mut self, job: JobId, id: PaneId) {
        let page = Page::Pane(id.clone());
        self.tabs.replace(&Page::Starting(job), &page);
        if *self.tabs.page() == page {
            self.due.select = Some(page);
        }
        self.touch();
        self.settle();
        for (_, input) in self.keyboard.type_ahead.extract_if(.., |typed| typed.0 == job) {
            self.panes.send(&id, input);
        }
    }

    fn started_in(&mut self, machine: MachineId, repository: Repository) {
        if self.keyboard.was_used || self.dialog.is_some() {
            return;
        }
        let project = Page::Project(machine.clone(), repository.id);
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let is_home = home.as_deref() == Some(Path::new(&repository.path));
        if self.fleet.has(&project) {
            self.point_at(project);
        } else if !is_home && !self.memory.get().declined.contains(&repository.path) {
            self.dialog = Some(Dialog::Menu(menus::offer_project(machine, repository.path)));
        }
    }
}

//! The actions on tabs and splits.

use muster_shared::{Result, methods::PaneCreate, rpc::Target};

use super::{App, commands::nothing};
use crate::tui::{
    actions::Action,
    chrome::bars::tab_name,
    dialogs::{Dialog, Intent, forms, menus},
    layout::{Axis, Page, Regions},
    net::requests,
};

impl App {
    pub(super) fn arrange(&mut self, action: Action) -> Result<()> {
        let page = self.tabs.page().clone();
        match action {
            Action::NewTab => {
                let terminal = self.start_terminal();
                self.open(terminal);
            }
            Action::Split(axis) => {
                self.check_room(&page, axis)?;
                let terminal = self.start_terminal();
                self.tabs.split(axis, terminal);
            }
            Action::OpenBeside(axis) => {
                let beside = self.tabs.worked_in().filter(|beside| **beside != page).cloned();
                self.tabs.show(
                    beside.ok_or(nothing("Open something else first, to put this beside it"))?,
                );
                self.tabs.split(axis, page);
            }
            Action::StepTab(step) => self.go(self.tabs.neighbour(step.into()).cloned())?,
            Action::GoToTab(number) => self.go(self
                .tabs
                .all()
                .get(usize::from(number) - 1)
                .map(|tab| tab.focus().clone()))?,
            Action::Back => self.go(self.tabs.previous().cloned())?,
            Action::MoveTab(step) => self.tabs.shift(step.into()),
            Action::PickTab => {
                let tabs = self.tabs.all().iter();
                let choices: Vec<_> = tabs
                    .map(|tab| (tab_name(tab, &self.fleet), Intent::Open(tab.focus().clone())))
                    .collect();
                choices.first().ok_or(nothing("No tab is open"))?;
                self.dialog = Some(Dialog::Menu(menus::picker(
                    "Tabs",
                    choices,
                    self.tabs.active().unwrap_or(0),
                )));
                return Ok(());
            }
            Action::PickSplit => {
                let pages = self.tabs.current().root.pages();
                let here = pages.iter().position(|other| **other == page).unwrap_or(0);
                let choices = pages
                    .into_iter()
                    .map(|page| (self.fleet.label(page), Intent::Open(page.clone())));
                self.dialog = Some(Dialog::Menu(menus::picker("Splits", choices.collect(), here)));
            }
            Action::RenameTab => {
                let name = self.tabs.current().name.as_deref().unwrap_or_default();
                self.dialog = Some(Dialog::Form(forms::rename_tab(name)));
            }
            Action::CloseSplit => {
                self.ask_to_close(self.fleet.label(&page), vec![page]);
                return Ok(());
            }
            Action::CloseTab => {
                let tab = self.tabs.current();
                self.ask_to_close(
                    tab_name(tab, &self.fleet),
                    tab.root.pages().into_iter().cloned().collect(),
                );
                return Ok(());
            }
            _ => self.rearrange(action, &page),
        }
        self.tabs.keep();
        self.enter_tab();
        Ok(())
    }

    fn rearrange(&mut self, action: Action, page: &Page) {
        let tab = self.tabs.current_mut();
        match action {
            Action::Focus(direction) => {
                tab.zoomed = false;
                let regions = Regions::new(self.display.size, tab, false);
                regions
                    .beside(page, direction)
                    .into_iter()
                    .for_each(|next| tab.set_focus(next.clone()));
            }
            Action::NextSplit => tab.set_focus(tab.neighbour(1)),
            Action::LastSplit => tab.focus_last(),
            Action::Swap(step) => tab.swap(step.into()),
            Action::Resize(direction, cells) => {
                if let Some(divider) = self.regions.divider_of(page, direction) {
                    tab.root.move_divider(
                        divider,
                        divider.at.saturating_add_signed(direction.sign() * cells),
                    );
                }
            }
            Action::NextLayout => tab.arrange(None),
            Action::Layout(arrangement) => tab.arrange(Some(arrangement)),
            Action::Equalise => tab.root.equalise(),
            Action::Zoom => tab.zoomed ^= true,
            Action::Synchronize => tab.synchronized ^= true,
            _ => {}
        }
    }

    fn go(&mut self, page: Option<Page>) -> Result<()> {
        self.tabs
            .show(page.filter(|page| self.fleet.has(page)).ok_or(nothing("There is no such tab"))?);
        Ok(())
    }

    fn check_room(&self, page: &Page, axis: Axis) -> Result<()> {
        let has_room = self.regions.slot(page).is_none_or(|slot| axis.can_halve(slot.outer));
        if has_room { Ok(()) } else { Err(nothing("There is no room for another split")) }
    }

    /// Starts a shell where the person is, and returns the page that holds its place.
    fn start_terminal(&mut self) -> Page {
        let place = self.place();
        let machine = place.machine.or_else(|| self.fleet.machines().first().copied().cloned());
        let pane = PaneCreate { cwd: place.folder, ..PaneCreate::default() };
        Page::Starting(
            self.run(requests::create_pane(machine.map_or(Target::Fleet, Target::machine), pane)),
        )
    }

    fn ask_to_close(&mut self, name: String, pages: Vec<Page>) {
        let panes: Vec<_> = pages.iter().filter_map(Page::pane).cloned().collect();
        if panes.is_empty() || !self.fleet.may_act() {
            return self.close(&pages);
        }
        self.dialog = Some(Dialog::Menu(menus::close(&name, panes, Some(pages))));
    }
}

//! The actions of scroll mode, searching and copying.

use muster_shared::{PaneId, Result, screen::Match};

use super::{App, commands::nothing};
use crate::tui::{
    actions::Action,
    dialogs::{Asking, Dialog, Editor},
    net::requests,
    pane::{Motion, links},
};

impl App {
    pub(super) fn scroll(&mut self, action: Action) -> Result<()> {
        let live = self.live().ok_or(nothing("Only a pane scrolls"))?;
        match action {
            Action::ScrollMode | Action::ScrollBack => {
                live.enter_scroll_mode();
                if action == Action::ScrollBack {
                    live.look(|back, view| back.step(view, Motion::PageUp));
                }
                self.open(self.tabs.page().clone());
            }
            Action::Move(motion) => live.look(|back, view| back.step(view, motion)),
            Action::Select => live.look(|back, _| back.toggle_selection()),
            Action::Search { backward } => {
                self.dialog = Some(Dialog::Prompt(Asking::Search { backward }, Editor::default()));
            }
            Action::NextMatch { reverse } => {
                let said = live.look(|back, view| {
                    (!back.search.query.is_empty()).then(|| back.jump(view, reverse))
                });
                self.status.say(&said.ok_or(nothing("Search with / first"))?);
            }
            _ => {
                if action == Action::Copy {
                    self.copy_selection();
                }
                self.live().into_iter().for_each(|live| live.return_to_live());
            }
        }
        Ok(())
    }

    pub(super) fn search(&mut self, query: String, backward: bool) {
        let Some(id) = self.tabs.page().pane().cloned() else { return };
        if let Some(live) = self.live() {
            live.look(|back, _| {
                (back.search.query, back.search.backward) = (query.clone(), backward)
            });
            self.run(requests::search(id, query));
        }
    }

    pub(super) fn found(&mut self, id: &PaneId, matches: Vec<Match>) {
        if let Some(live) = self.panes.get_mut(id).filter(|live| live.in_scroll_mode()) {
            self.status.say(&live.look(|back, view| {
                back.found(matches);
                back.jump(view, false)
            }));
        }
    }

    pub(super) fn copy_selection(&mut self) {
        let Some(id) = self.tabs.page().pane() else { return };
        let Some(live) = self.panes.get(id) else { return };
        let Some(extent) = live.scrollback().and_then(|back| back.selection) else { return };
        match live.text(extent) {
            Some(text) => self.copy(&text),
            None => _ = self.run(requests::copy_history(id.clone(), extent)),
        }
    }

    pub(super) fn copy(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        self.display.canvas.copy(text);
        self.status.say(&match text.lines().count() {
            1 => format!("Copied {text}"),
            lines => format!("Copied {lines} lines"),
        });
    }

    /// Only web addresses are opened: any other scheme could start any program.
    pub(super) fn follow_link(&mut self, url: String) {
        self.copy(&url);
        if links::is_web(&url) {
            self.run(requests::browse(url));
        }
    }
}

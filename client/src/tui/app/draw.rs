//! One frame: the chrome if it changed, then the rows of panes that changed, then the cursor.

use muster_shared::screen::{Cursor, MouseReporting};
use ratatui::layout::Rect;

use super::App;
use crate::tui::{
    actions::{Action, Scope},
    chrome::{bars, pages, status::Hints, theme},
    display::color,
    layout::{Axis, Page},
    net::requests,
};

impl App {
    /// Appends nothing if nothing has changed.
    pub fn draw(&mut self, out: &mut Vec<u8>) {
        self.settle();
        let wanted = self
            .panes
            .iter_mut()
            .filter_map(|(id, live)| Some(requests::history(id.clone(), live.wanted()?)));
        for request in wanted.collect::<Vec<_>>() {
            self.run(request);
        }
        if self.display.is_stale {
            self.sketch();
            let mut holes = Vec::new();
            for (_, live) in self.panes.iter_mut() {
                holes.extend([live.slot.inner, live.slot.track()]);
                live.repaint();
            }
            self.display.paint(&holes);
        }
        let focus = self.tabs.page().pane().filter(|_| !self.keyboard.in_tree);
        let (canvas, sketch) = (&mut self.display.canvas, &self.display.sketch);
        for (id, live) in self.panes.iter_mut() {
            let border = theme::border(Some(id) == focus).fg.unwrap_or_default();
            live.paint(canvas, self.regions.screen, &sketch.covers, color(border));
        }
        let live = focus.and_then(|id| self.panes.get(id));
        let wanted = live.map_or(MouseReporting::Off, |live| live.view.modes().mouse);
        let own =
            if self.settings.config.ui.mouse { MouseReporting::Drags } else { MouseReporting::Off };
        canvas.set_mouse(wanted.max(own));
        let title = live.map(|live| live.view.title()).filter(|title| !title.is_empty());
        canvas.set_title(title.unwrap_or("Muster"));
        let is_clear = |cursor: &Cursor| {
            !sketch.covers.iter().any(|it| it.contains((cursor.col, cursor.row).into()))
        };
        let cursor = match self.dialog {
            Some(_) => sketch.cursor.map(|at| Cursor {
                row: at.y,
                col: at.x,
                visible: true,
                ..<_>::default()
            }),
            None => live.and_then(|live| live.cursor()).filter(is_clear),
        };
        canvas.finish(cursor, out);
        self.due.unwritten.append(&mut self.due.undrawn);
    }

    /// The terminal has taken the last frame, so the panes may send more.
    pub fn drawn(&mut self) {
        self.due.unwritten.clear();
    }

    fn sketch(&mut self) {
        let hints = self.hints();
        let Self { regions, fleet, display, tabs, .. } = self;
        let (sketch, in_tree) = (&mut display.sketch, self.keyboard.in_tree);
        sketch.restart(regions.screen);
        self.queue.hide();
        if !self.settings.attached {
            self.tree.draw(sketch, regions.sidebar, in_tree);
            bars::tab_bar(sketch, regions.tab_bar, tabs, fleet, !in_tree);
        }
        for slot in &regions.slots {
            let (area, has_keyboard) = (slot.inner, !in_tree && slot.page == *tabs.page());
            if slot.has_border() {
                let live = slot.page.pane().and_then(|id| self.panes.get(id));
                bars::border(sketch, slot, fleet, live, has_keyboard);
            }
            match &slot.page {
                Page::Queue => self.queue.draw(sketch, area, fleet, has_keyboard),
                Page::Machine(id) => pages::machine(sketch, area, fleet, id),
                Page::Project(on, id) => pages::project(sketch, area, fleet, on, id),
                Page::Branch(on, name) => pages::branch(sketch, area, fleet, on, name),
                Page::Pane(_) | Page::Starting(_) => {}
            }
        }
        let mut bar = regions.status;
        if self.settings.attached
            && (hints.mode.is_some() || fleet.outage.is_some() || self.status.has_news())
        {
            // Scrolling starts from the bottom row, so the bar keeps out of its way.
            bar = Rect { height: 1, ..regions.screen };
            sketch.cover(bar);
        }
        self.status.draw(sketch, bar, fleet, hints);
        self.status.draw_error(sketch);
        if let Some(dialog) = &mut self.dialog {
            dialog.draw(sketch, &self.status, fleet);
        }
    }

    fn hints(&self) -> Hints {
        use Action::*;
        let (prefix, scope) = (self.keyboard.prefix, self.scope());
        let live = self.typing_into().and_then(|id| Some((id, self.panes.get(id)?)));
        let is_prefixed = self.keyboard.is_prefixed();
        let actions: &[(Action, &str)] = match scope {
            Scope::Tree => &[
                (Open, "open"),
                (NewTask, "task"),
                (Queue, "queue"),
                (NewTerminal, "terminal"),
                (NewAgent, "agent"),
                (Menu, "menu"),
                (Detach, "detach"),
                (Help, "help"),
            ],
            Scope::Queue => &[
                (Open, "go"),
                (RunCheck, "check"),
                (CheckOutput, "output"),
                (ToTree, "tree"),
                (NewTask, "task"),
                (Filter, "filter"),
                (Help, "help"),
            ],
            Scope::Scroll => &[
                (Search { backward: true }, "search"),
                (Select, "select"),
                (Copy, "copy"),
                (LeaveScrollMode, "leave"),
            ],
            Scope::Prefix if is_prefixed => &[
                (ToTree, "tree"),
                (Detach, "detach"),
                (NewTab, "tab"),
                (Split(Axis::Across), "split"),
                (Zoom, "zoom"),
                (ScrollMode, "scroll"),
                (Links, "links"),
                (Queue, "queue"),
                (Help, "help"),
            ],
            Scope::Prefix => {
                &[(ToTree, "tree"), (Queue, "queue"), (Detach, "detach"), (Help, "help")]
            }
        };
        let lead = if scope == Scope::Prefix && !is_prefixed {
            format!("{prefix} ")
        } else {
            String::new()
        };
        let keys = actions.iter().filter(|(action, _)| self.refusal(*action).is_none());
        let keys = keys.filter_map(|&(action, what)| {
            Some((format!("{lead}{}", action.key(scope)?), what, action))
        });
        let mode = if is_prefixed {
            Some(prefix.to_string())
        } else if scope == Scope::Queue && !self.queue.filter().is_empty() {
            Some(format!("/{}", self.queue.filter()))
        } else {
            live.and_then(|(id, live)| match live.scrollback() {
                Some(back) if back.cursor.is_some() => Some("Scroll".to_owned()),
                Some(_) if live.is_scrolled_back() => Some("History".to_owned()),
                _ => bars::trouble(&self.fleet, id, live).filter(|_| !live.slot.has_border()),
            })
        };
        Hints { mode, keys: keys.collect() }
    }
}

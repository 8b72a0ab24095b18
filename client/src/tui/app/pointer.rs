//! The mouse: clicks on the chrome, drags, selections, and programs that want it for themselves.

use std::time::{Duration, Instant};

use muster_shared::{
    PaneId,
    screen::{Input, KeyCode, Modifiers, Mouse, MouseButton, MouseKind, MouseReporting, RowNumber},
};
use ratatui::layout::{Position, Rect};

use super::App;
use crate::tui::{
    actions::Action,
    chrome::sketch::Hit,
    layout::{Divider, Page, Slot},
    pane::{Extent, Live, Point},
};

const MULTIPLE_CLICK: Duration = Duration::from_millis(400);
const EDGE_SCROLL: Duration = Duration::from_millis(40);
const WHEEL_ROWS: i16 = 3;

#[derive(Default)]
pub struct Pointer {
    at: Position,
    drag: Option<Drag>,
    /// When and where the last click was, and how many came in a row.
    clicks: Option<(Instant, Position, u8)>,
    /// When a selection held past a pane's edge next scrolls.
    scrolls_at: Option<Instant>,
    /// The first row of the live screen, if a selection began there.
    live_top: Option<RowNumber>,
}

#[derive(Clone)]
enum Drag {
    /// With how far from the line it was taken.
    Divider(Divider, u16),
    Thumb,
    /// What was under the first press, and whether it selects characters, words or lines.
    Selection(Extent, u8),
    Program(PaneId),
}

impl Pointer {
    pub fn deadline(&self) -> Option<Instant> {
        self.scrolls_at
    }

    fn count_click(&mut self) -> u8 {
        let is_repeat =
            |last: &(Instant, Position, u8)| last.0.elapsed() < MULTIPLE_CLICK && last.1 == self.at;
        let count = self.clicks.filter(is_repeat).map_or(1, |last| last.2 % 3 + 1);
        self.clicks = Some((Instant::now(), self.at, count));
        count
    }
}

fn wheel(kind: MouseKind) -> Option<i16> {
    match kind {
        MouseKind::ScrollUp => Some(-1),
        MouseKind::ScrollDown => Some(1),
        _ => None,
    }
}

fn arrow(down: i16) -> Input {
    Input::Key(if down > 0 { KeyCode::Down } else { KeyCode::Up }.into())
}

fn is_modified(mouse: Mouse) -> bool {
    mouse.modifiers.contains(Modifiers::ALT) || mouse.modifiers.contains(Modifiers::CTRL)
}

impl App {
    pub(super) fn mouse(&mut self, mouse: Mouse) {
        let at = Position::new(mouse.col, mouse.row);
        self.pointer.at = at;
        let hit = self.display.sketch.hit_at(at).cloned();
        match (mouse.kind, &mut self.dialog, self.pointer.drag.clone()) {
            (MouseKind::Press(_), Some(dialog), _) => {
                let reaction = dialog.click(hit.as_ref());
                self.react(reaction);
            }
            (kind, Some(_), _) => {
                wheel(kind).into_iter().for_each(|down| self.dialog_input(&arrow(down)))
            }
            (MouseKind::Press(button), None, _) => self.press(mouse, button, hit),
            (kind, None, Some(Drag::Program(id))) => {
                self.pointer.drag.take_if(|_| matches!(kind, MouseKind::Release(_)));
                self.forward(&id, mouse);
            }
            (MouseKind::Drag(_), None, _) => self.drag_on(),
            (MouseKind::Release(_), None, _) => self.release(),
            (MouseKind::Move | MouseKind::ScrollLeft | MouseKind::ScrollRight, None, _) => {
                let slot = self.regions.slot_at(at).filter(|slot| slot.inner.contains(at));
                if let Some(id) = self
                    .typing_into()
                    .filter(|id| slot.and_then(|it| it.page.pane()) == Some(id))
                    .cloned()
                {
                    self.forward(&id, mouse);
                }
            }
            (kind, None, _) => {
                wheel(kind).into_iter().for_each(|down| self.turn_wheel(mouse, down))
            }
        }
    }

    /// Whether a pane's program takes the mouse now.
    fn takes_mouse(&self, id: &PaneId) -> bool {
        let live = self.panes.get(id).filter(|live| live.scrollback().is_none());
        self.fleet.may_act()
            && live.is_some_and(|live| live.view.modes().mouse != MouseReporting::Off)
    }

    fn forward(&mut self, id: &PaneId, mouse: Mouse) {
        let Some(live) = self.panes.get(id).filter(|_| self.takes_mouse(id)) else { return };
        let point = live.point_at(self.pointer.at);
        let row = point.row.0.saturating_sub(live.view.top().0) as u16;
        self.panes.send(id, Input::Mouse(Mouse { col: point.col, row, ..mouse }));
    }

    fn press(&mut self, mouse: Mouse, button: MouseButton, hit: Option<Hit>) {
        let (at, clicks) = (self.pointer.at, self.pointer.count_click());
        (self.pointer.drag, self.keyboard.was_used) = (None, true);
        self.status.dismiss();
        self.status.clear_error();
        self.touch();
        let slot = self.regions.slot_at(at).cloned();
        if let Some(divider) = self.regions.divider_at(at).filter(|_| button == MouseButton::Left) {
            let along = divider.axis.extent(Rect::new(at.x, at.y, 0, 0)).0;
            self.pointer.drag = Some(Drag::Divider(divider, divider.at - along));
            return;
        }
        // A click on a previewed page acts on it without making a tab of it.
        let is_previewed = |slot: &Slot| {
            self.tabs.active().is_none() && slot.page.pane().is_none() && slot.page != Page::Queue
        };
        if let Some(slot) = slot.as_ref().filter(|slot| !is_previewed(slot)) {
            self.open(slot.page.clone());
        }
        match hit {
            Some(Hit::Dialog) => return,
            Some(Hit::TreeRow(node) | Hit::TreeFold(node)) if button == MouseButton::Right => {
                self.browse(|tree| tree.select(&node))
            }
            Some(Hit::TreeRow(node)) => {
                self.browse(|tree| tree.select(&node));
                self.open_on_double_click(clicks);
            }
            Some(Hit::TreeFold(node)) => self.browse(|tree| {
                tree.select(&node);
                tree.fold(None);
            }),
            Some(Hit::QueueRow(key)) => {
                self.queue.select(&key);
                self.open_on_double_click(clicks);
            }
            Some(Hit::Tab(page) | Hit::Open(page @ Page::Pane(_))) => self.open(page),
            Some(Hit::Open(page)) => self.point_at(page),
            Some(Hit::Action(action)) if button == MouseButton::Left => self.perform(action),
            Some(_) => {}
            None if slot.is_some_and(|slot| self.press_in_pane(&slot, mouse, button, clicks)) => {
                return;
            }
            None => {}
        }
        if button == MouseButton::Right && !self.settings.attached {
            self.settle();
            self.menu(Some(at));
        }
    }

    fn open_on_double_click(&mut self, clicks: u8) {
        if clicks == 2 {
            self.settle();
            self.perform(Action::Open);
        }
    }

    /// Whether the press was used.
    fn press_in_pane(
        &mut self,
        slot: &Slot,
        mouse: Mouse,
        button: MouseButton,
        clicks: u8,
    ) -> bool {
        let (at, Page::Pane(id)) = (self.pointer.at, &slot.page) else { return false };
        let Some(live) = self.panes.get(id) else { return false };
        let (point, is_inside) = (live.point_at(at), slot.inner.contains(at));
        let place = (usize::from(at.y.saturating_sub(slot.inner.y)), point.col);
        let links = if is_inside && is_modified(mouse) { live.links() } else { Vec::new() };
        let link = links.into_iter().find(|link| {
            link.places.iter().any(|(row, columns)| *row == place.0 && columns.contains(&place.1))
        });
        if let Some(link) = link {
            self.follow_link(link.url);
        } else if is_inside && self.takes_mouse(id) && !mouse.modifiers.contains(Modifiers::SHIFT) {
            self.pointer.drag = Some(Drag::Program(id.clone()));
            self.forward(id, mouse);
        } else if button != MouseButton::Left {
            return false;
        } else if slot.track().contains(at) {
            self.pointer.drag = Some(Drag::Thumb);
            self.drag_on();
        } else if is_inside {
            let first = unit(live, point, clicks);
            self.pointer.live_top = live.scrollback().is_none().then(|| live.top());
            self.pointer.drag = Some(Drag::Selection(first, clicks));
            if let Some(live) = self.panes.get_mut(id) {
                live.look(|back, _| back.selection = (clicks > 1).then_some(first));
            }
        }
        true
    }

    /// Carries a drag on to where the pointer is.
    pub(super) fn drag_on(&mut self) {
        let (at, was_due) = (self.pointer.at, self.pointer.scrolls_at.take());
        let Some(drag) = self.pointer.drag.clone() else { return };
        self.touch();
        if let Drag::Divider(divider, offset) = drag {
            let along = divider.axis.extent(Rect::new(at.x, at.y, 0, 0)).0;
            return self
                .tabs
                .current_mut()
                .root
                .move_divider(divider, along.saturating_add(offset));
        }
        let Some(live) = self.live() else { return };
        let Drag::Selection(first, clicks) = drag else { return live.drag_thumb(at.y) };
        let (inner, y, now) = (live.slot.inner, i64::from(at.y), Instant::now());
        // A pane at the terminal's edge has no row beyond it, so its own last row counts.
        let reach =
            i64::from(!live.slot.has_border() && inner.y == 0 && live.scrollback().is_some());
        let beyond =
            y - y.min(i64::from(inner.bottom()) - 1 - reach).max(i64::from(inner.y) + reach);
        let waits_until = was_due.filter(|due| *due > now);
        if waits_until.is_none() {
            live.look(|back, view| back.scroll_by(view, beyond));
        }
        let here = unit(live, live.point_at(at), clicks);
        let extent = Extent { start: first.start.min(here.start), end: first.end.max(here.end) };
        live.look(|back, _| back.selection = Some(extent));
        self.pointer.scrolls_at = (beyond != 0).then(|| waits_until.unwrap_or(now + EDGE_SCROLL));
    }

    fn release(&mut self) {
        self.pointer.scrolls_at = None;
        if let Some(Drag::Selection(..)) = self.pointer.drag.take() {
            self.copy_selection();
            self.touch();
            // Output that came meanwhile should not leave the person in the history.
            let began = self.pointer.live_top;
            match self.live() {
                Some(live) if Some(live.top()) == began => live.return_to_live(),
                Some(live) => live.look(|back, _| back.selection = None),
                None => {}
            }
        }
    }

    fn turn_wheel(&mut self, mouse: Mouse, down: i16) {
        let at = self.pointer.at;
        if let Some((Drag::Selection(..), live)) = self.pointer.drag.clone().zip(self.live()) {
            live.look(|back, view| back.scroll_by(view, (down * WHEEL_ROWS).into()));
            return self.drag_on();
        }
        let id = match self.regions.slot_at(at).map(|slot| &slot.page) {
            Some(Page::Pane(id)) => id.clone(),
            Some(Page::Queue) => {
                self.queue.step(down);
                return self.touch();
            }
            None if self.regions.sidebar.contains(at) => {
                return self.browse(|tree| tree.step(down));
            }
            _ => return,
        };
        let (takes_mouse, may_act) = (self.takes_mouse(&id), self.fleet.may_act());
        let Some(live) = self.panes.get_mut(&id) else { return };
        let modes = live.view.modes();
        let is_full_screen = modes.alternate_screen && live.scrollback().is_none();
        if takes_mouse && (is_full_screen || is_modified(mouse)) {
            self.forward(&id, mouse);
        } else if is_full_screen && modes.alternate_scroll && may_act {
            for _ in 0..WHEEL_ROWS {
                self.panes.send(&id, arrow(down));
            }
        } else {
            live.look(|back, view| back.scroll_by(view, (down * WHEEL_ROWS).into()));
            self.touch();
        }
    }
}

/// What one, two or three clicks select at a point.
fn unit(live: &Live, at: Point, clicks: u8) -> Extent {
    match clicks {
        1 => Extent::between(at, at),
        2 => Extent::word(at, |number| live.row(number)),
        _ => Extent::line(at, |number| live.row(number)),
    }
}

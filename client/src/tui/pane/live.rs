//! One visible pane: its screen, where the person is looking, and which rows need painting.

use std::{collections::BTreeSet, ops::Range, time::Instant};

use muster_shared::{
    config::Predict,
    screen::{Damage, Frame, Input, Row, RowNumber, Scroll, Size, View},
};
use ratatui::layout::Position;

use super::{
    links::{self, Link},
    predict::{Echo, Predictor},
    scrollback::Scrollback,
    selection::{Extent, Point},
};
use crate::tui::{layout::Slot, net::Feed};

pub struct Live {
    pub view: View,
    pub slot: Slot,
    /// Why no frames come, if they do not.
    pub problem: Option<String>,
    pub(super) feed: Option<Feed>,
    pub(super) room_told: Option<Size>,
    pub(super) scrollback: Option<Scrollback>,
    pub(super) echo: Echo,
    pub(super) unpainted: Unpainted,
    predictor: Predictor,
}

#[derive(Default)]
pub(super) struct Unpainted {
    pub everything: bool,
    /// Counted from the top of the slot.
    pub rows: BTreeSet<u16>,
    pub scroll: Option<Scroll>,
    /// The thumb as it was last painted.
    pub thumb: Option<Range<u16>>,
}

impl Live {
    pub(super) fn new(slot: Slot, predict: Predict) -> Self {
        Self {
            view: View::new(slot.room()),
            slot,
            problem: None,
            feed: None,
            room_told: None,
            scrollback: None,
            echo: Echo::default(),
            unpainted: Unpainted { everything: true, ..Unpainted::default() },
            predictor: Predictor::new(predict),
        }
    }

    pub(super) fn place(&mut self, slot: &Slot) {
        if self.slot != *slot {
            self.slot = slot.clone();
            self.repaint();
        }
    }

    pub fn repaint(&mut self) {
        self.unpainted.everything = true;
    }

    /// A new subscription has begun, perhaps to a node that knows nothing of us.
    pub fn resubscribed(&mut self) {
        (self.room_told, self.problem) = (None, None);
        self.stop_waiting();
    }

    /// Gives up on the echo of what was typed so far.
    pub fn stop_waiting(&mut self) {
        self.predictor.restart();
        self.show_guesses();
    }

    /// The first row on screen.
    pub fn top(&self) -> RowNumber {
        self.scrollback.as_ref().map_or(self.live_top(), |back| back.top)
    }

    /// A pane taller than its slot keeps its cursor in view.
    fn live_top(&self) -> RowNumber {
        self.view.top() + (self.view.cursor().row + 1).saturating_sub(self.slot.inner.height).into()
    }

    pub fn is_scrolled_back(&self) -> bool {
        self.top() < self.live_top()
    }

    pub fn row(&self, number: RowNumber) -> Option<&Row> {
        match &self.scrollback {
            Some(back) => back.row(&self.view, number),
            None => self.view.rows().get(number.0.checked_sub(self.view.top().0)? as usize),
        }
    }

    /// The text position at a cell of the terminal, or the nearest one in the pane.
    pub fn point_at(&self, at: Position) -> Point {
        let inner = self.slot.inner;
        let down = at.y.saturating_sub(inner.y).min(inner.height - 1);
        let col = at.x.saturating_sub(inner.x).min(inner.width - 1);
        Point { row: self.top() + down.into(), col }
    }

    pub(super) fn apply(&mut self, frame: Frame) -> Damage {
        let (top, size, first) = (self.top(), self.view.size(), self.view.top());
        if let Some(back) = &mut self.scrollback {
            back.hold(&self.view);
        }
        let damage = self.view.apply(frame);
        if self.view.size() != size {
            self.predictor.reset();
        }
        if self.view.size() != size || self.view.top() < first {
            self.scrollback = None;
        }
        if let Some(back) = &mut self.scrollback {
            back.scroll_by(&self.view, 0);
        }
        let is_aligned = top == first && self.top() == self.view.top();
        if is_aligned && self.scrollback.is_none() && self.echo == Echo::default() {
            self.unpainted.rows.extend(&damage.rows);
            self.unpainted.rows.extend(damage.scroll.iter().flat_map(|it| it.top..it.bottom));
            self.unpainted.scroll = damage.scroll.or(self.unpainted.scroll);
            self.unpainted.everything |= damage.reset;
        } else {
            self.repaint();
        }
        self.predictor.judge(&self.view, Instant::now());
        self.show_guesses();
        damage
    }

    pub(super) fn typed(&mut self, number: u64, input: &Input) {
        if !matches!(input, Input::Focus(_) | Input::Mouse(_)) {
            self.return_to_live();
        }
        self.predictor.typed(number, input, &self.view, Instant::now());
        self.show_guesses();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.predictor.deadline()
    }

    pub fn tick(&mut self, now: Instant) {
        self.predictor.tick(now);
        self.show_guesses();
    }

    pub fn is_stalled(&self) -> bool {
        self.predictor.is_stalled()
    }

    fn show_guesses(&mut self) {
        let (echo, top) = (self.predictor.echo(), self.top());
        if echo != self.echo {
            let rows = echo.rows().chain(self.echo.rows());
            let rows = rows.filter_map(|row| u16::try_from(row.0.checked_sub(top.0)?).ok());
            self.unpainted.rows.extend(rows);
            self.echo = echo;
        }
    }

    pub fn scrollback(&self) -> Option<&Scrollback> {
        self.scrollback.as_ref()
    }

    pub fn in_scroll_mode(&self) -> bool {
        self.scrollback.as_ref().is_some_and(|back| back.cursor.is_some())
    }

    /// Changes what is looked at, leaving the live screen first. With nothing left to look at
    /// there, it returns to the live screen.
    pub fn look<T>(&mut self, change: impl FnOnce(&mut Scrollback, &View) -> T) -> T {
        let (top, height) = (self.top(), self.slot.inner.height);
        let back = self.scrollback.get_or_insert_with(|| Scrollback::new(top, height));
        back.height = height;
        let result = change(back, &self.view);
        let is_at_rest = back.cursor.is_none() && back.selection.is_none();
        if is_at_rest && !self.is_scrolled_back() {
            self.scrollback = None;
        }
        self.repaint();
        result
    }

    pub fn return_to_live(&mut self) {
        if self.scrollback.take().is_some() {
            self.repaint();
        }
    }

    pub fn enter_scroll_mode(&mut self) {
        self.look(|back, view| {
            let row = view.top() + view.cursor().row.into();
            back.cursor = Some(Point { row, col: view.cursor().col });
            back.scroll_by(view, 0);
        });
    }

    /// The history to fetch next, if the person is looking at rows that are not here yet.
    pub fn wanted(&mut self) -> Option<muster_shared::methods::PaneHistory> {
        self.scrollback.as_mut()?.wanted(&self.view)
    }

    /// `None` if some of its rows are not at hand.
    pub fn text(&self, extent: Extent) -> Option<String> {
        let mut text = String::new();
        let last = extent.end.row.min(self.view.top() + u64::from(self.view.size().rows) - 1);
        for number in (extent.start.row.0..=last.0).map(RowNumber) {
            extent.append(&mut text, number, self.row(number)?);
        }
        Some(text)
    }

    /// The links on the rows in view.
    pub fn links(&self) -> Vec<Link> {
        let (blank, top) = (Row::default(), self.top());
        let rows = (0..self.slot.inner.height).map(|down| self.row(top + down.into()));
        let rows: Vec<_> = rows.map(|row| row.unwrap_or(&blank)).collect();
        links::find(&rows, self.view.size().cols)
    }

    /// The rows of the border that show how much history there is, and where the view is in it.
    pub(super) fn thumb(&self) -> Range<u16> {
        let (height, history) = (self.slot.inner.height, self.view.top().0 - self.view.oldest().0);
        if history == 0 {
            return 0..0;
        }
        let (height, history) = (f64::from(height), history as f64);
        let length = (height * height / (height + history)).max(1.0).floor();
        let above = self.top().0.saturating_sub(self.view.oldest().0) as f64;
        let start = ((above / history).min(1.0) * (height - length)).round();
        start as u16..(start + length) as u16
    }

    pub fn drag_thumb(&mut self, y: u16) {
        let inner = self.slot.inner;
        let share = f64::from(y.saturating_sub(inner.y)) / f64::from(inner.height.max(2) - 1);
        self.look(|back, view| {
            let history = (view.top().0 - view.oldest().0) as f64;
            back.scroll_to(view, view.oldest() + (history * share) as u64);
        });
    }
}

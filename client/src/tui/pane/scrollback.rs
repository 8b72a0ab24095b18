//! Looking away from a pane's live screen: its history, a selection and a search.

use std::collections::BTreeMap;

use muster_shared::{
    methods::PaneHistory,
    screen::{HistoryPage, Match, Row, RowNumber, View},
};

use super::selection::{Extent, Point};

/// History is fetched this far beyond the rows on screen, so that scrolling rarely waits.
const READ_AHEAD: u64 = 150;
/// Fetched rows further than this from the screen are let go.
const KEPT: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Left,
    Right,
    Up,
    Down,
    LineStart,
    LineEnd,
    HalfUp,
    HalfDown,
    PageUp,
    PageDown,
    Oldest,
    Newest,
}

#[derive(Default)]
pub struct Search {
    pub query: String,
    pub backward: bool,
    /// In order of position.
    matches: Vec<Extent>,
}

pub struct Scrollback {
    /// The first row on screen. It stays on the same text while output continues.
    pub top: RowNumber,
    pub height: u16,
    /// Present in scroll mode, where the keyboard moves it.
    pub cursor: Option<Point>,
    /// Where a selection made by keys began.
    anchor: Option<Point>,
    pub selection: Option<Extent>,
    pub search: Search,
    history: BTreeMap<RowNumber, Row>,
    held: BTreeMap<RowNumber, Row>,
    is_fetching: bool,
}

impl Scrollback {
    pub fn new(top: RowNumber, height: u16) -> Self {
        Self {
            top,
            height,
            cursor: None,
            anchor: None,
            selection: None,
            search: Search::default(),
            history: BTreeMap::new(),
            held: BTreeMap::new(),
            is_fetching: false,
        }
    }

    pub fn row<'a>(&'a self, view: &'a View, number: RowNumber) -> Option<&'a Row> {
        match number.0.checked_sub(view.top().0) {
            Some(index) => view.rows().get(index as usize),
            None => self.history.get(&number).or(self.held.get(&number)),
        }
    }

    /// Keeps rows of the screen that may be about to scroll off, to show until they are fetched.
    pub fn hold(&mut self, view: &View) {
        let rows = (view.top().0..).map(RowNumber).zip(view.rows());
        let in_view = rows.take_while(|(number, _)| *number < self.top + self.height.into());
        self.held.extend(in_view.map(|(number, row)| (number, row.clone())));
    }

    /// The rows to ask for, if some on screen or near it are missing.
    pub fn wanted(&mut self, view: &View) -> Option<PaneHistory> {
        let missing = |margin: u64| {
            let end = (self.top + u64::from(self.height) + margin).min(view.top());
            let rows = (self.top - margin).max(view.oldest()).0..end.0;
            rows.filter(|number| !self.history.contains_key(&RowNumber(*number)))
        };
        if self.is_fetching || missing(READ_AHEAD / 3).next().is_none() {
            return None;
        }
        let (first, last) = (missing(READ_AHEAD).next()?, missing(READ_AHEAD).next_back()?);
        self.is_fetching = true;
        Some(PaneHistory { from: RowNumber(first), count: (last - first + 1) as u16 })
    }

    pub fn fetched(&mut self, page: HistoryPage) {
        // After an empty answer, asking again at once would get the same.
        self.is_fetching = page.rows.is_empty();
        self.history.extend((page.first.0..).map(RowNumber).zip(page.rows));
        let near = self.top - KEPT..self.top + KEPT;
        self.history.retain(|number, _| near.contains(number));
        self.held.retain(|number, _| near.contains(number) && !self.history.contains_key(number));
    }

    /// The `top` at which the screen's last row is in view.
    pub fn lowest(&self, view: &View) -> RowNumber {
        view.top() + view.size().rows.saturating_sub(self.height).into()
    }

    pub fn scroll_to(&mut self, view: &View, top: RowNumber) {
        self.top = top.clamp(view.oldest(), self.lowest(view));
        if let Some(cursor) = self.cursor {
            let last = self.top + u64::from(self.height.min(view.size().rows)) - 1;
            self.place(Point { row: cursor.row.clamp(self.top, last.max(self.top)), ..cursor });
        }
    }

    pub fn scroll_by(&mut self, view: &View, down: i64) {
        self.scroll_to(view, RowNumber(self.top.0.saturating_add_signed(down)));
    }

    fn place(&mut self, cursor: Point) {
        self.cursor = Some(cursor);
        self.selection = self.anchor.map(|anchor| Extent::between(anchor, cursor));
    }

    pub fn toggle_selection(&mut self) {
        self.anchor = self.cursor.filter(|_| self.anchor.is_none());
        self.selection = self.anchor.map(|anchor| Extent::between(anchor, anchor));
    }

    pub fn step(&mut self, view: &View, motion: Motion) {
        let Some(Point { mut row, mut col }) = self.cursor else { return };
        let (page, last) = (i64::from(self.height), view.top() + u64::from(view.size().rows) - 1);
        let mut leap = |down: i64| {
            self.top = RowNumber(self.top.0.saturating_add_signed(down));
            row = RowNumber(row.0.saturating_add_signed(down));
        };
        match motion {
            Motion::HalfUp => leap(-page / 2),
            Motion::HalfDown => leap(page / 2),
            Motion::PageUp => leap(-page),
            Motion::PageDown => leap(page),
            Motion::Left => col = col.saturating_sub(1),
            Motion::Right => col += 1,
            Motion::Up => row = row - 1,
            Motion::Down => row = row + 1,
            Motion::LineStart => col = 0,
            Motion::LineEnd => col = self.row(view, row).map_or(0, Row::width).saturating_sub(1),
            Motion::Oldest => (row, col) = (view.oldest(), 0),
            Motion::Newest => row = last,
        }
        let row = row.min(last).max(view.oldest());
        self.place(Point { row, col: col.min(view.size().cols - 1) });
        self.scroll_to(view, self.top.min(row).max(row + 1 - self.height.into()));
    }

    pub fn found(&mut self, matches: Vec<Match>) {
        let extent = |found: Match| Extent {
            start: Point { row: found.row, col: found.columns.start },
            end: Point { row: found.last_row, col: found.columns.end.saturating_sub(1) },
        };
        self.search.matches = matches.into_iter().map(extent).collect();
        self.search.matches.sort_by_key(|found| found.start);
    }

    pub fn matches_on(&self, row: RowNumber) -> impl Iterator<Item = &Extent> {
        let first = self.search.matches.partition_point(|found| found.end.row < row);
        self.search.matches[first..].iter().take_while(move |found| found.start.row <= row)
    }

    /// Goes to the next match, or with `reverse` the one before, and says how that went.
    pub fn jump(&mut self, view: &View, reverse: bool) -> String {
        self.search.matches.retain(|found| found.start.row >= view.oldest());
        let Search { query, backward, matches } = &self.search;
        let (Some(cursor), Some(last)) = (self.cursor, matches.len().checked_sub(1)) else {
            return format!("No match for \"{query}\"");
        };
        let (next, other_end) = if *backward != reverse {
            (matches.iter().rposition(|found| found.start < cursor), last)
        } else {
            (matches.iter().position(|found| found.start > cursor), 0)
        };
        let (index, note) = next.map_or((other_end, ", from the other end"), |index| (index, ""));
        let to = matches[index].start;
        self.place(to);
        if !(self.top..self.top + self.height.into()).contains(&to.row) {
            self.scroll_to(view, to.row - u64::from(self.height / 2));
        }
        format!("Match {} of {}{note}", index + 1, last + 1)
    }
}

//! Local echo for slow links: guesses at what typing will show, laid over the real screen.
//!
//! Guesses belong to an epoch, and are drawn only once the pane has proven one of that epoch right.
//! Any key whose effect cannot be guessed starts a new epoch, so a password is never drawn.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use muster_shared::{
    config::Predict,
    screen::{Input, KeyCode, RowNumber, View, char_width},
};

use super::selection::Point;

/// How old an input is when the node counts it as echoed.
const VERDICT_DELAY: Duration = Duration::from_millis(50);
/// Round trips at which drawing, and then underlining, turn off and on.
const DRAW: (Duration, Duration) = (Duration::from_millis(40), Duration::from_millis(60));
const UNDERLINE: (Duration, Duration) = (Duration::from_millis(100), Duration::from_millis(160));
/// A guess that has waited this long is drawn even on a fast link.
const GLITCH: Duration = Duration::from_millis(250);
/// Typing that has waited this long is underlined, and the person is told.
const STALL: Duration = Duration::from_secs(3);
/// With more inputs than this unanswered, guessing stops.
const UNANSWERED: usize = 256;

#[derive(Clone, Copy, Debug)]
struct Guess {
    number: u64,
    epoch: u64,
    at: Point,
    glyph: char,
    /// False for text that was only pushed aside: it may be a hint that typing replaces.
    is_judged: bool,
    /// What the cell held. Finding that there again proves nothing.
    was: char,
}

impl Guess {
    fn is_proven_by(&self, view: &View) -> bool {
        let is_telling = self.is_judged && self.glyph != ' ' && self.glyph != self.was;
        is_telling && glyph_at(view, self.at) == self.glyph
    }
}

#[derive(Clone, Copy, Debug)]
struct CursorGuess {
    number: u64,
    epoch: u64,
    at: Point,
}

#[derive(Default)]
pub struct Predictor {
    mode: Predict,
    guesses: Vec<Guess>,
    cursor: Option<CursorGuess>,
    epoch: u64,
    proven: Option<u64>,
    unanswered: VecDeque<(u64, Instant)>,
    round_trip: Option<Duration>,
    is_slow: bool,
    is_very_slow: bool,
    waited: Duration,
}

/// What to draw over the screen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Echo {
    pub cells: Vec<(Point, char)>,
    pub cursor: Option<Point>,
    pub underlined: bool,
}

fn glyph_at(view: &View, at: Point) -> char {
    let row = at.row.0.checked_sub(view.top().0).and_then(|index| view.rows().get(index as usize));
    let cell = row.and_then(|row| row.cells().find(|cell| cell.columns().contains(&at.col)));
    cell.and_then(|cell| cell.text.chars().next()).unwrap_or(' ')
}

fn cursor_of(view: &View) -> Point {
    Point { row: view.top() + view.cursor().row.into(), col: view.cursor().col }
}

impl Predictor {
    pub fn new(mode: Predict) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Forgets every guess.
    pub fn reset(&mut self) {
        self.guesses.clear();
        self.cursor = None;
        self.epoch += 1;
    }

    pub fn typed(&mut self, number: u64, input: &Input, view: &View, now: Instant) {
        if matches!(input, Input::Focus(_) | Input::Mouse(_)) {
            return;
        }
        if self.unanswered.len() == UNANSWERED {
            return self.reset();
        }
        self.unanswered.push_back((number, now));
        let Input::Key(key) = input else { return self.reset() };
        if self.mode == Predict::Never || view.modes().secret_input {
            return self.reset();
        }
        let mut at = self.cursor.map_or(cursor_of(view), |cursor| cursor.at);
        let last = view.size().cols.saturating_sub(1);
        // A full row probably wraps, but that is the program's choice, so it has to be proven.
        if matches!(key.code, KeyCode::Char(_)) && at.col == last && self.glyph(view, at) != ' ' {
            at = Point { row: at.row + 1, col: 0 };
            self.epoch += 1;
        }
        let has_room = at.col < last;
        let col = match key.code {
            _ if !key.modifiers.is_empty() => None,
            KeyCode::Char(c) if char_width(c) == Some(1) => {
                let pushed = self.text_from(view, at);
                self.guess(view, number, at, std::iter::once(c).chain(pushed));
                Some(last.min(at.col + 1))
            }
            KeyCode::Backspace if at.col > 0 && has_room => {
                let pulled = self.text_from(view, at).into_iter().chain([' ']);
                self.guess(view, number, Point { col: at.col - 1, ..at }, pulled);
                Some(at.col - 1)
            }
            KeyCode::Left => at.col.checked_sub(1),
            KeyCode::Right => has_room.then_some(at.col + 1),
            _ => None,
        };
        match col {
            Some(col) => {
                self.cursor =
                    Some(CursorGuess { number, epoch: self.epoch, at: Point { col, ..at } });
            }
            None => self.epoch += 1,
        }
    }

    /// What a cell is expected to hold.
    fn glyph(&self, view: &View, at: Point) -> char {
        let guess = self.guesses.iter().find(|guess| guess.at == at);
        guess.map_or_else(|| glyph_at(view, at), |guess| guess.glyph)
    }

    /// The guessed text from a point up to a wide gap, which leaves a box's border where it is.
    fn text_from(&self, view: &View, at: Point) -> Vec<char> {
        let glyph = |col| self.glyph(view, Point { col, ..at });
        let is_text = |col: &u16| glyph(*col) != ' ' || glyph(col + 1) != ' ';
        let text = (at.col..view.size().cols - 1).take_while(is_text).map(glyph);
        text.take_while(|c| char_width(*c) == Some(1)).collect()
    }

    fn guess(&mut self, view: &View, number: u64, from: Point, text: impl Iterator<Item = char>) {
        for (col, glyph) in (from.col..).zip(text) {
            let at = Point { col, ..from };
            self.guesses.retain(|guess| guess.at != at);
            let (was, is_judged) = (glyph_at(view, at), at == from);
            self.guesses.push(Guess { number, epoch: self.epoch, at, glyph, is_judged, was });
        }
    }

    /// Judges the guesses that the view's latest frame answers for.
    pub fn judge(&mut self, view: &View, now: Instant) {
        let echoed = view.echoed();
        let answered = std::iter::from_fn(|| self.unanswered.pop_front_if(|u| u.0 <= echoed));
        if let Some((_, sent)) = answered.last() {
            self.measure((now - sent).saturating_sub(VERDICT_DELAY));
        }
        self.tick(now);
        if view.modes().secret_input {
            return self.reset();
        }
        // An echo that is already there, with the cursor just after it, need not wait for a verdict.
        let is_echoed = |guess: &&Guess| {
            guess.is_proven_by(view)
                && cursor_of(view) == Point { col: guess.at.col + 1, ..guess.at }
        };
        self.proven = self.proven.max(self.guesses.iter().find(is_echoed).map(|guess| guess.epoch));
        let mut wrong = None;
        for guess in self.guesses.extract_if(.., |guess| guess.number <= echoed) {
            if !guess.is_judged || wrong.is_some() {
                continue;
            } else if glyph_at(view, guess.at) == guess.glyph {
                self.proven = self.proven.max(guess.is_proven_by(view).then_some(guess.epoch));
            } else if guess.glyph != ' ' {
                wrong = Some(guess.epoch);
            }
        }
        let cursor = self.cursor.take_if(|cursor| cursor.number <= echoed);
        let astray = cursor.filter(|cursor| cursor.at != cursor_of(view));
        match wrong.or(astray.map(|cursor| cursor.epoch)) {
            Some(epoch) if Some(epoch) <= self.proven => self.reset(),
            Some(epoch) => {
                self.guesses.retain(|guess| guess.epoch < epoch);
                (self.cursor, self.epoch) = (None, self.epoch + 1);
            }
            None => {}
        }
    }

    fn measure(&mut self, sample: Duration) {
        // One stall must not make a fast link look slow for long.
        let sample = sample.min(Duration::from_secs(1));
        let smooth = self.round_trip.map_or(sample, |before| (before * 7 + sample) / 8);
        let switch = |is_on, (off, on)| smooth > if is_on { off } else { on };
        self.is_slow = switch(self.is_slow, DRAW);
        self.is_very_slow = switch(self.is_very_slow, UNDERLINE);
        self.round_trip = Some(smooth);
    }

    pub fn tick(&mut self, now: Instant) {
        self.waited = self.unanswered.front().map_or(Duration::ZERO, |oldest| now - oldest.1);
    }

    /// When the passing of time alone would change what is drawn.
    pub fn deadline(&self) -> Option<Instant> {
        let next = [GLITCH, STALL].into_iter().find(|limit| self.waited < *limit)?;
        Some(self.unanswered.front()?.1 + next)
    }

    /// Typing has gone unanswered for long enough to say so.
    pub fn is_stalled(&self) -> bool {
        self.waited >= STALL
    }

    /// Stops waiting for answers, since a new subscription may never give them.
    pub fn restart(&mut self) {
        self.reset();
        self.unanswered.clear();
        self.waited = Duration::ZERO;
    }

    pub fn echo(&self) -> Echo {
        if self.mode != Predict::Always && !self.is_slow && self.waited < GLITCH {
            return Echo::default();
        }
        let is_proven = |epoch| Some(epoch) <= self.proven;
        let shown = self.guesses.iter().filter(|guess| is_proven(guess.epoch));
        Echo {
            cells: shown.map(|guess| (guess.at, guess.glyph)).collect(),
            cursor: self.cursor.filter(|cursor| is_proven(cursor.epoch)).map(|cursor| cursor.at),
            underlined: self.is_very_slow || self.is_stalled(),
        }
    }
}

impl Echo {
    pub fn rows(&self) -> impl Iterator<Item = RowNumber> {
        self.cells.iter().map(|cell| cell.0).chain(self.cursor).map(|at| at.row)
    }
}

#[cfg(test)]
mod tests;

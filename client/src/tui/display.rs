//! Puts the chrome on the canvas around the panes, and turns its spinners.

use std::time::{Duration, Instant};

use muster_shared::screen::{self, Attributes, Size, Span, char_width};
use ratatui::{
    buffer::{Cell, CellWidth},
    layout::{Position, Rect},
    style::{Color, Modifier},
};

use super::{
    chrome::{
        sketch::{Sketch, text_width},
        theme,
    },
    terminal::Canvas,
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const SPINNER_STEP: Duration = Duration::from_millis(125);

#[derive(Default)]
pub struct Display {
    pub canvas: Canvas,
    pub sketch: Sketch,
    pub size: Size,
    /// The chrome no longer shows the present.
    pub is_stale: bool,
    spinners: Vec<(Position, screen::Style)>,
    phase: usize,
    turns_at: Option<Instant>,
    ages_at: Option<Instant>,
}

impl Display {
    pub fn clear(&mut self, size: Size) {
        self.canvas.clear(size);
        (self.size, self.is_stale) = (size, true);
    }

    /// Paints the sketch, except where a pane shows through one of `holes`.
    pub fn paint(&mut self, holes: &[Rect]) {
        let Sketch { buffer, covers, fresh_for, .. } = &self.sketch;
        let within = |areas: &[Rect], at: Position| areas.iter().any(|area| area.contains(at));
        let mut run = String::new();
        self.spinners.clear();
        for y in 0..buffer.area.height {
            let is_chrome = |x: u16| !within(holes, (x, y).into()) || within(covers, (x, y).into());
            let mut x = 0;
            while x < buffer.area.width {
                let (start, first) = (x, &buffer[(x, y)]);
                let look = |cell: &Cell| (cell.fg, cell.bg, cell.modifier);
                run.clear();
                while x < buffer.area.width && is_chrome(x) && look(&buffer[(x, y)]) == look(first)
                {
                    let symbol = buffer[(x, y)].symbol();
                    if symbol == theme::SPINNER {
                        self.spinners.push(((x, y).into(), style(first)));
                    }
                    let symbol =
                        if symbol == theme::SPINNER { SPINNER[self.phase] } else { symbol };
                    x += push_symbol(&mut run, symbol, buffer.area.width - x);
                }
                let span = Span {
                    column: 0,
                    width: x - start,
                    text: &run,
                    style: style(first),
                    link: None,
                };
                self.canvas.span(start, y, span);
                x = x.max(start + 1);
            }
        }
        let now = Instant::now();
        let turns_at = self.turns_at.unwrap_or(now + SPINNER_STEP);
        self.turns_at = (!self.spinners.is_empty()).then_some(turns_at);
        (self.ages_at, self.is_stale) = (fresh_for.map(|wait| now + wait), false);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.turns_at.into_iter().chain(self.ages_at).min()
    }

    pub fn tick(&mut self, now: Instant) {
        self.is_stale |= self.ages_at.take_if(|at| *at <= now).is_some();
        if self.turns_at.is_some_and(|at| at <= now) {
            self.turns_at = Some(now + SPINNER_STEP);
            self.phase = (self.phase + 1) % SPINNER.len();
            for &(at, style) in &self.spinners {
                let span =
                    Span { column: 0, width: 1, text: SPINNER[self.phase], style, link: None };
                self.canvas.span(at.x, at.y, span);
            }
        }
    }
}

/// Appends a cell's text so that it takes exactly the columns returned, and is only text.
fn push_symbol(run: &mut String, symbol: &str, room: u16) -> u16 {
    if let [byte @ b' '..=b'~'] = symbol.as_bytes() {
        run.push(char::from(*byte));
        return 1;
    }
    let width = symbol.cell_width().clamp(1, room);
    let is_safe = symbol.chars().all(|c| char_width(c).is_some());
    let first = &symbol[..symbol.ceil_char_boundary(1)];
    let fits = |text: &&str| is_safe && text_width(first) > 0 && text_width(text) <= width;
    let text = [symbol, first].into_iter().find(fits).unwrap_or_default();
    run.push_str(text);
    run.extend(std::iter::repeat_n(' ', (width - text_width(text)).into()));
    width
}

/// The theme uses only the 256-colour palette.
pub fn color(color: Color) -> screen::Color {
    match color {
        Color::Indexed(index) => screen::Color::Indexed(index),
        _ => screen::Color::Default,
    }
}

fn style(cell: &Cell) -> screen::Style {
    let is_bold = cell.modifier.contains(Modifier::BOLD);
    let attributes = if is_bold { Attributes::BOLD } else { Attributes::NONE };
    screen::Style { fg: color(cell.fg), bg: color(cell.bg), attributes, ..screen::Style::PLAIN }
}

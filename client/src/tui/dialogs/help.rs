//! The action table, laid out in as many columns as fit.

use muster_shared::screen::{Input, Key, KeyCode};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{Intent, Reaction};
use crate::tui::{
    actions::{Scope, TABLE},
    chrome::{
        sketch::{Sketch, hint, row},
        theme,
    },
};

const COLUMN: u16 = 61;

pub struct Help {
    lines: Vec<Line<'static>>,
    first: usize,
}

impl Help {
    /// The keys of `scope` come first.
    pub fn new(scope: Scope, prefix: Key) -> Self {
        let mut sections: Vec<_> = TABLE.iter().collect();
        sections.sort_by_key(|section| section.scope != scope);
        let mut lines = Vec::new();
        for section in sections {
            let title = section.title.replace("the prefix", &prefix.to_string());
            lines.push(Line::styled(title, theme::BOLD));
            for binding in section.bindings {
                let keys = Span::styled(format!("{:16}", binding.shown_keys()), theme::ACCENT);
                lines.push(vec![keys, binding.label.into()].into());
            }
            lines.push(Line::default());
        }
        Self { lines, first: 0 }
    }

    pub(super) fn input(&mut self, input: &Input) -> Reaction {
        let Input::Key(key) = input else { return Reaction::Stay };
        self.first = self.first.saturating_add_signed(match key.code {
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::PageDown | KeyCode::Char(' ') => 15,
            KeyCode::PageUp => -15,
            _ => return Reaction::Done(Intent::Nothing),
        });
        Reaction::Stay
    }

    pub(super) fn draw(&mut self, sketch: &mut Sketch) {
        let screen = sketch.buffer.area;
        let columns = (sketch.dialog_width(3 * COLUMN) / COLUMN).max(1);
        let height =
            (self.lines.len() as u16).div_ceil(columns).min(screen.height.saturating_sub(5)).max(1);
        let inner = sketch.dialog("Keys", sketch.dialog_width(columns * COLUMN), height + 1);
        let (room, height) = (usize::from(height * columns), usize::from(height));
        self.first = self.first.min(self.lines.len().saturating_sub(room));
        for (index, line) in self.lines.iter().skip(self.first).take(room).enumerate() {
            let area = row(inner, index % height);
            let area = Rect { x: area.x + (index / height) as u16 * COLUMN, width: COLUMN, ..area };
            sketch.text(area.intersection(inner), line.clone());
        }
        let mut footer =
            if self.lines.len() > room { hint("j k space", "scroll") } else { "".into() };
        footer.extend(hint("esc", "close"));
        sketch.text_right(row(inner, height), footer);
    }
}

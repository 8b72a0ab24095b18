//! History for programs that scroll by repainting the alternate screen, as agents do.
//!
//! Each synchronized update is compared with the one before. When the text near the top has moved
//! up, the rows it covered have scrolled away, and are kept.

use std::collections::HashMap;

use super::history::History;
use super::layout::LINE_END;
use super::line::Line;

/// Fewer rows than this moving together may be chance.
const MIN_MOVED_ROWS: usize = 3;
/// Text that scrolls starts within this fraction of the screen; above it is a fixed header.
const HEADER_FRACTION: usize = 6;

#[derive(Default)]
pub struct Repaints {
    /// Each row after the last update, as styled text.
    pub rows: Vec<Vec<u8>>,
    /// History's next number at that time. If it has moved, the program really scrolled.
    pub top: u64,
    /// Rows that came back down onto the screen, and are in history already.
    pub returned: usize,
    pub stamps: Vec<u64>,
}

impl Repaints {
    /// Every line must have a stamp.
    pub fn update_ended(&mut self, lines: &[Line], history: &mut History) {
        let comparable = self.rows.len() == lines.len() && self.top == history.numbers().end;
        self.rows.resize(lines.len(), Vec::new());
        self.stamps.resize(lines.len(), 0);
        let mut replaced = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if std::mem::replace(&mut self.stamps[index], line.stamp) != line.stamp {
                let mut text = Vec::with_capacity(self.rows[index].len());
                line.write_trimmed(&mut text);
                if text != self.rows[index] {
                    replaced.push((index, std::mem::replace(&mut self.rows[index], text)));
                }
            }
        }
        if comparable && replaced.len() >= MIN_MOVED_ROWS {
            self.keep_scrolled(&replaced, history);
        }
        self.top = history.numbers().end;
    }

    fn keep_scrolled(&mut self, replaced: &[(usize, Vec<u8>)], history: &mut History) {
        let new: Vec<&[u8]> = self.rows.iter().map(Vec::as_slice).collect();
        let mut old = new.clone();
        replaced.iter().for_each(|(index, text)| old[*index] = text);
        let Some((mut from, mut to)) = find_move(&old, &new) else { return };
        while from.min(to) > 0 && old[from - 1] == new[to - 1] {
            (from, to) = (from - 1, to - 1);
        }
        if from.min(to) > new.len() / HEADER_FRACTION {
            return;
        }
        if from < to {
            self.returned = self.returned.saturating_add(to - from);
            return;
        }
        let known = self.returned.min(from - to);
        self.returned -= known;
        for text in &old[to + known..from] {
            history.push_lines(&[text, LINE_END].concat(), 1, 1);
        }
    }
}

/// The old and new place of the first row in the largest group that moved by the same distance.
fn find_move(old: &[&[u8]], new: &[&[u8]]) -> Option<(usize, usize)> {
    // A row that appears twice, like a rule or a blank, could have come from either place.
    let mut was_at: HashMap<&[u8], Option<usize>> = HashMap::with_capacity(old.len());
    for (index, text) in old.iter().enumerate().filter(|(_, text)| !text.is_empty()) {
        was_at.entry(text).and_modify(|place| *place = None).or_insert(Some(index));
    }
    let mut groups = vec![(0, (0, 0)); 2 * old.len()];
    for (to, text) in new.iter().enumerate().rev().filter(|(to, text)| old[*to] != **text) {
        if let Some(&Some(from)) = was_at.get(text) {
            let group = &mut groups[old.len() + from - to];
            *group = (group.0 + 1, (from, to));
        }
    }
    groups.into_iter().max().filter(|group| group.0 >= MIN_MOVED_ROWS).map(|group| group.1)
}

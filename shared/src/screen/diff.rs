//! Finds few bytes that turn one list of rows into another.

use std::collections::HashMap;
use std::ops::Range;

use super::{Cell, Change, Row, Scroll};

/// Unchanged cells cost less to resend than a new span does, up to about this many.
const SPAN_GAP: usize = 8;
const MAX_SPANS: usize = 8;
/// Longer rows go whole, since a half-applied edit could pass a row's limits.
const MAX_EDITED_BYTES: usize = 2000;

/// Brings `rows` up to date with `fresh` and appends the changes that do the same to a view.
///
/// `fresh` holds the new content of the rows that may have changed, by ascending index.
pub fn diff_rows(rows: &mut [Row], mut fresh: Vec<(usize, Row)>, changes: &mut Vec<Change>) {
    fresh.retain(|(index, row)| rows[*index] != *row);
    if let Some(scroll) = find_scroll(rows, &fresh) {
        // Rows that stay as they were may have to be put back after the move.
        let stayed = (usize::from(scroll.top)..scroll.bottom.into())
            .filter(|index| fresh.binary_search_by_key(index, |row| row.0).is_err());
        let stayed: Vec<_> = stayed.map(|index| (index, rows[index].clone())).collect();
        fresh.extend(stayed);
        scroll.apply(rows);
        changes.push(Change::Scroll(scroll));
    }
    for (index, row) in fresh {
        if rows[index] != row {
            diff_row(index as u16, &rows[index], &row, changes);
            rows[index] = row;
        }
    }
}

/// Goes by content, so it also finds the scrolls of programs that repaint instead of scrolling.
fn find_scroll(old: &[Row], fresh: &[(usize, Row)]) -> Option<Scroll> {
    if fresh.len() < 2 {
        return None;
    }
    let was_at: HashMap<&str, usize> =
        fresh.iter().map(|&(index, _)| (old[index].text(), index)).collect();
    let mut votes = vec![0; 2 * old.len()];
    for (index, row) in fresh {
        if let Some(from) = was_at.get(row.text()).filter(|from| *from != index) {
            votes[old.len() + from - index] += row.text().len();
        }
    }
    let (winner, _) = votes.iter().enumerate().max_by_key(|vote| vote.1).filter(|v| *v.1 > 0)?;
    let up = winner as isize - old.len() as isize;

    // The bytes of a row that the move supplies. A row may have grown since, as words stream in.
    let supplied = |index: usize, row: &Row| {
        let source = index.checked_add_signed(up).and_then(|from| old.get(from)).map(Row::text);
        source.filter(|text| row.text().starts_with(text)).map_or(0, str::len)
    };
    let mut moved = fresh.iter().filter(|(index, row)| supplied(*index, row) > 0);
    let first = moved.next()?.0;
    let last = moved.next_back().map_or(first, |row| row.0);
    let region = first.saturating_add_signed(up.min(0))..last + 1 + up.max(0) as usize;

    let saved = region.clone().map(|index| {
        let found = fresh.binary_search_by_key(&index, |row| row.0);
        let wanted = found.map_or(&old[index], |at| &fresh[at].1);
        let with = if (first..=last).contains(&index) { supplied(index, wanted) } else { 0 };
        let without = if found.is_err() { wanted.text().len() } else { 0 };
        with as isize - without as isize
    });
    let scroll = Scroll { top: region.start as u16, bottom: region.end as u16, up: up as i16 };
    (saved.sum::<isize>() > 0).then_some(scroll)
}

fn diff_row(row: u16, old: &Row, new: &Row, changes: &mut Vec<Change>) {
    let editable = |row: &Row| row.links().is_empty() && row.text().len() <= MAX_EDITED_BYTES;
    if old.is_empty() || !editable(old) || !editable(new) {
        return changes.push(Change::Tail { row, column: 0, content: new.clone() });
    }
    let width = new.width();
    let mut spans = differing_columns(old, new);
    let mut tail = None;
    if old.width() > width || old.wrapped != new.wrapped {
        let last = spans.pop_if(|span| usize::from(width - span.end) <= SPAN_GAP);
        tail = Some(last.map_or(width, |span| span.start));
    }
    let cut = |columns: Range<u16>| {
        let mut content = Row::default();
        new.spans_within(columns).for_each(|span| content.push(span.text, span.style, None));
        content
    };
    // The tail goes first: it sets the wrapped flag, which decides whether blanks are trimmed.
    if let Some(column) = tail {
        let mut content = cut(column..width);
        content.wrapped = new.wrapped;
        changes.push(Change::Tail { row, column, content });
    }
    for span in spans {
        changes.push(Change::Span { row, column: span.start, content: cut(span) });
    }
}

/// The stretches of `new` that `old` does not have in the same place.
fn differing_columns(old: &Row, new: &Row) -> Vec<Range<u16>> {
    let mut spans: Vec<Range<u16>> = Vec::new();
    let mut old_cells = old.cells().peekable();
    for cell in new.cells() {
        while old_cells.next_if(|old: &Cell| old.column < cell.column).is_some() {}
        if old_cells.peek() == Some(&cell) {
            continue;
        }
        let full = spans.len() == MAX_SPANS;
        match spans.last_mut() {
            Some(last) if full || usize::from(cell.column - last.end) <= SPAN_GAP => {
                last.end = cell.columns().end;
            }
            _ => spans.push(cell.columns()),
        }
    }
    spans
}

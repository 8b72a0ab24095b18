//! The links on a screen, put back together where a program wrapped them inside its own box.

use std::ops::Range;

use muster_shared::screen::{Cell, MAX_LINK_BYTES, Row};

/// A row that stops this close to the edge of its box counts as full.
const PADDING: u16 = 2;

#[derive(Debug, PartialEq)]
pub struct Link {
    pub url: String,
    /// The columns that it takes on each row.
    pub places: Vec<(usize, Range<u16>)>,
}

/// Whether a browser is the right thing to open it with.
pub fn is_web(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A row without the borders and padding around it.
struct Inside<'a> {
    cells: Vec<Cell<'a>>,
    wrapped: bool,
    is_full: bool,
}

impl<'a> Inside<'a> {
    fn of(row: &'a Row, cols: u16) -> Self {
        let is_border = |cell: &Cell| matches!(cell.text, "│" | "┃" | "║" | "|" | "▌" | "▐");
        let is_frame = |cell: &Cell| is_border(cell) || cell.text == " ";
        let mut cells: Vec<_> = row.cells().skip_while(is_frame).collect();
        let mut edge = cols;
        while let Some(cell) = cells.pop_if(|cell| is_frame(cell)) {
            edge = if is_border(&cell) { cell.column } else { edge };
        }
        let is_full = cells.last().is_some_and(|cell| cell.columns().end + PADDING >= edge);
        Self { cells, wrapped: row.wrapped, is_full }
    }

    fn runs_on_to(&self, next: &Self) -> bool {
        let left = |inside: &Self| inside.cells.first().map(|cell| cell.column);
        let starts_link = is_web(&text(&next.cells[..next.cells.len().min(8)]));
        match self.wrapped {
            true => left(next) == Some(0),
            false => self.is_full && left(self) == left(next) && !starts_link,
        }
    }
}

fn text(cells: &[Cell]) -> String {
    cells.iter().map(|cell| cell.text).collect()
}

fn is_in_url(cell: &&Cell) -> bool {
    cell.text.chars().all(|c| c.is_alphanumeric() || "-._~:/?#[]@!$&'()*+,;=%".contains(c))
}

/// Drops the punctuation of the sentence around a link.
fn trim(url: &mut String) {
    let is_unopened = |url: &str, open, close| {
        url.ends_with(close) && url.matches(close).count() > url.matches(open).count()
    };
    while url.ends_with(['.', ',', ';', ':', '!', '?', '\''])
        || is_unopened(url, '(', ')')
        || is_unopened(url, '[', ']')
    {
        url.pop();
    }
}

/// Top to bottom, each once.
pub fn find(rows: &[&Row], cols: u16) -> Vec<Link> {
    let insides: Vec<_> = rows.iter().map(|row| Inside::of(row, cols)).collect();
    let mut links: Vec<Link> = Vec::new();
    let mut add = |url: String, places: Vec<_>| match links.iter_mut().find(|l| l.url == url) {
        Some(known) => known.places.extend(places),
        None => links.push(Link { url, places }),
    };
    let (mut row, mut index) = (0, 0);
    while let Some(inside) = insides.get(row) {
        let Some(cell) = inside.cells.get(index) else {
            (row, index) = (row + 1, 0);
            continue;
        };
        let rest = &inside.cells[index..];
        if let Some(target) = cell.link {
            add(target.to_owned(), vec![(row, cell.columns())]);
        }
        if cell.link.is_some() || cell.text != "h" || !is_web(&text(&rest[..rest.len().min(8)])) {
            index += 1;
            continue;
        }
        let (mut url, mut places) = (String::new(), Vec::new());
        loop {
            let rest = &insides[row].cells[index..];
            let part = &rest[..rest.iter().take_while(is_in_url).count()];
            url += &text(part);
            index += part.len();
            let ends = part.first().zip(part.last());
            places.extend(ends.map(|(first, last)| (row, first.column..last.columns().end)));
            let runs_on = insides.get(row + 1).is_some_and(|next| insides[row].runs_on_to(next));
            if part.len() < rest.len() || !runs_on || url.len() > MAX_LINK_BYTES {
                break;
            }
            (row, index) = (row + 1, 0);
        }
        trim(&mut url);
        add(url, places);
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(rows: &[Row]) -> Vec<String> {
        find(&rows.iter().collect::<Vec<_>>(), 30).into_iter().map(|link| link.url).collect()
    }

    #[test]
    fn a_link_wrapped_inside_a_box_is_rejoined() {
        let screen = [
            "│ Open https://example.com │",
            "│ /login?scope=user%3Asess │",
            "│ ion and sign in.         │",
            "│ (http://a.test/x_(y)).   │",
            "│ prose                    │",
        ];
        let expected = ["https://example.com/login?scope=user%3Asession", "http://a.test/x_(y)"];
        assert_eq!(urls(&screen.map(Row::plain)), expected);
    }

    #[test]
    fn full_rows_that_each_start_a_link_stay_apart() {
        let screen = ["https://example.com/aaaaaaaaa1", "https://example.com/aaaaaaaaa2"];
        assert_eq!(urls(&screen.map(Row::plain)), screen);
    }

    #[test]
    fn a_hyperlink_is_listed_by_its_target() {
        let mut row = Row::plain("see");
        row.push("https://shown.test", Default::default(), Some("https://real.test"));
        assert_eq!(urls(&[row]), ["https://real.test"]);
    }
}

//! Finds text in rows, across wraps.

use muster_shared::screen::{Match, Row, RowNumber, char_width};

pub struct Query {
    needle: String,
    /// A query without capitals matches either case.
    any_case: bool,
}

impl Query {
    pub fn new(query: &str) -> Option<Query> {
        let any_case = !query.contains(char::is_uppercase);
        (!query.is_empty()).then(|| Query { needle: query.to_owned(), any_case })
    }

    /// Appends the matches in `rows`, last first, until there are `limit`.
    pub fn find(&self, first: RowNumber, rows: &[Row], limit: usize, found: &mut Vec<Match>) {
        let mut end = rows.len();
        for line in rows.chunk_by(|above, _| above.wrapped).rev() {
            end -= line.len();
            let (mut text, mut starts) = (String::new(), Vec::new());
            for row in line {
                starts.push(text.len());
                text.extend(row.text().chars().map(|c| self.fold(c)));
            }
            // The row of the byte at `byte`, and the column of the offset `edge` in that row.
            let place = |byte: usize, edge: usize| {
                let row = starts.partition_point(|start| *start <= byte) - 1;
                let before = &line[row].text()[..edge - starts[row]];
                (row, before.chars().filter_map(char_width).sum::<u16>())
            };
            let matches: Vec<usize> = text.match_indices(&self.needle).map(|at| at.0).collect();
            for &start in matches.iter().rev().take(limit - found.len()) {
                let stop = start + self.needle.len();
                let ((row, from), (last_row, to)) = (place(start, start), place(stop - 1, stop));
                found.push(Match {
                    row: first + (end + row) as u64,
                    last_row: first + (end + last_row) as u64,
                    columns: from..to,
                    text: line[row].text().to_owned(),
                });
            }
        }
    }

    /// Keeps a character's length, so that offsets hold in the original.
    fn fold(&self, c: char) -> char {
        let lower = c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8());
        lower.filter(|_| self.any_case).unwrap_or(c)
    }
}

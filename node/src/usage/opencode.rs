//! OpenCode's session, in its database.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use muster_shared::state::{Tokens, Usage};
use regex_lite::Regex;
use rusqlite::{Connection, OpenFlags};

use super::{Reading, Source, micro_dollars};
use crate::{panes::LivePane, screen::Screen};

/// Its subagents have sessions of their own.
const TOTALS: &str = "
    SELECT total(cost), sum(tokens_input + tokens_cache_read + tokens_cache_write),
        sum(tokens_output + tokens_reasoning)
    FROM session WHERE id = ?1 OR parent_id = ?1";

pub struct Session {
    database: PathBuf,
    id: String,
    pane: Arc<LivePane>,
    context_percent: Option<u8>,
}

impl Session {
    pub fn new(folder: &Path, id: &str, pane: Arc<LivePane>) -> Self {
        Self {
            database: folder.join("opencode.db"),
            id: id.to_owned(),
            pane,
            context_percent: None,
        }
    }

    fn totals(&self) -> rusqlite::Result<Usage> {
        let db = Connection::open_with_flags(&self.database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        db.query_row(TOTALS, [&self.id], |row| {
            Ok(Usage {
                // It has no price for a subscription or a local model, and says zero.
                cost: Some(micro_dollars(row.get(0)?)).filter(|cost| *cost > 0),
                tokens: Some(Tokens { input: row.get(1)?, output: row.get(2)? }),
                context_percent: self.context_percent,
            })
        })
    }
}

/// The database lacks the size of the context, but the footer has its fill, as in `2.0K (1%)`.
fn shown_fill(lines: &[String]) -> Option<u8> {
    static FILL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d[KM]? \((\d+)%\)").expect("a valid pattern"));
    lines.iter().rev().take(4).find_map(|line| FILL.captures(line)?[1].parse().ok())
}

impl Source for Session {
    fn read(&mut self) -> Option<Reading> {
        self.context_percent =
            shown_fill(&self.pane.with_screen(Screen::lines)).or(self.context_percent);
        Some(Reading { usage: Some(self.totals().ok()?), ..Reading::default() })
    }
}

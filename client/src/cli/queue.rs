//! `queue`: what needs a person.

use muster_shared::{
    methods::{QueueEntry, QueueList},
    state::Reason,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    project::check_cell,
    table::{ATTENTION, BAD, Cell, GOOD, PLAIN, Row, age, cell, optional, styled},
};

pub async fn list(cli: &Invocation) -> Outcome {
    cli.show_rows(&cli.call(cli.machine(), &QueueList {}).await?, "Nothing needs you.")
}

impl Row for QueueEntry {
    const HEADINGS: &[&str] =
        &["REASON", "PROJECT", "BRANCH", "MACHINE", "PANE", "CHECK", "FOR", "DETAIL"];

    fn json(&self) -> Value {
        let row = &self.row;
        json!({
            "project": self.project,
            "branch": row.branch.as_ref().map(|branch| &branch.name),
            "machine": self.machine,
            "pane": row.pane,
            "reason": row.reason,
            "detail": row.detail,
            "check": row.check,
            "overlaps": [],
            "since": row.since.to_string(),
            "question": row.question,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        use Reason::*;
        let row = &self.row;
        let style = match row.reason {
            CheckFailed | CiFailed | LoggedOut | Failed | Conflict => BAD,
            Waiting | Limited | Held | NeedsApproval => ATTENTION,
            ReviewReady | Done => GOOD,
            Uncommitted | Unpushed => PLAIN,
        };
        vec![
            styled(row.reason, style),
            optional(self.project.as_ref()),
            optional(row.branch.as_ref().map(|branch| &branch.name)),
            cell(&self.machine),
            optional(row.pane.as_ref()),
            check_cell(row.check),
            age(row.since),
            cell(&row.detail),
        ]
    }
}

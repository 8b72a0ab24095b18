//! `limits`: how much of each account's plan is used.

use muster_shared::{
    Timestamp,
    methods::{LimitList, LimitRow},
    state::Pressure,
};
use serde_json::{Value, json};

use super::{
    Invocation, Outcome,
    table::{ATTENTION, BAD, Cell, PLAIN, Row, age, cell, optional, styled},
};

pub async fn list(cli: &Invocation) -> Outcome {
    let rows = cli.call(cli.machine(), &LimitList {}).await?;
    cli.show_rows(&rows, "No limits yet. Claude Code and Codex report them on a subscription.")
}

impl Row for LimitRow {
    const HEADINGS: &[&str] = &["AGENT", "ACCOUNT", "WINDOW", "USED", "RESETS", "AGE", "SOURCE"];

    fn json(&self) -> Value {
        let (report, now) = (&self.report, Timestamp::now());
        json!({
            "agent": self.agent,
            "account": self.account,
            "window": self.window,
            "used_percent": report.used(now),
            "reset": report.has_reset(now),
            "resets_at": report.resets.map(|resets| resets.to_string()),
            "reported_at": report.at.to_string(),
            "age_seconds": report.at.age(now).as_secs(),
            "machine": self.machine,
            "pane": report.pane,
        })
    }

    fn cells(&self) -> Vec<Cell> {
        let (report, now) = (&self.report, Timestamp::now());
        let style = match report.pressure(now) {
            Pressure::Low => PLAIN,
            Pressure::High => ATTENTION,
            Pressure::Critical => BAD,
        };
        vec![
            cell(&self.agent),
            cell(&self.account),
            cell(&self.window),
            styled(format_args!("{}%", report.used(now)), style),
            optional(report.time_left(now)),
            age(report.at),
            cell(format_args!("{} on {}", report.pane, self.machine)),
        ]
    }
}

//! Every account, with its plan windows and its machines, kept up to date while it is open.

mod steps;

use std::{collections::BTreeMap, time::Duration};

use muster_shared::{
    Timestamp,
    rpc::Role,
    screen::{Input, KeyCode},
    state::{AccountRef, AccountRow, Holder, TokenState, Window},
};
use ratatui::text::{Line, Span};
pub use steps::{Step, field};

use super::{Intent, Reaction, form::is_cancel};
use crate::tui::{
    chrome::{
        sketch::{Hit, Sketch, hint, keep_in_view, row},
        theme,
        usage::pressure_style,
    },
    fleet::Fleet,
};

const WIDTH: u16 = 84;
const BAR: usize = 20;
const STEPS: [(char, &str, Step, Role); 5] = [
    ('a', "add", Step::Add, Role::Operator),
    ('s', "sign in", Step::SignIn, Role::Operator),
    ('t', "give token", Step::GiveToken, Role::Admin),
    ('r', "revoke", Step::Revoke, Role::Admin),
    ('x', "remove", Step::Remove, Role::Admin),
];

pub struct Accounts {
    role: Role,
    /// As last drawn.
    listed: Vec<AccountRef>,
    selected: Option<AccountRef>,
    first: usize,
}

impl Accounts {
    pub fn new(fleet: &Fleet) -> Self {
        Self { role: fleet.server.role, listed: Vec::new(), selected: None, first: 0 }
    }

    fn cursor(&self) -> usize {
        self.listed.iter().position(|it| Some(it) == self.selected.as_ref()).unwrap_or(0)
    }

    pub(super) fn select(&mut self, index: usize) -> Reaction {
        self.selected = self.listed.get(index).or(self.selected.as_ref()).cloned();
        Reaction::Stay
    }

    pub(super) fn input(&mut self, input: &Input) -> Reaction {
        let Input::Key(key) = input else { return Reaction::Stay };
        let step = STEPS.iter().find(|it| key.code == KeyCode::Char(it.0) && self.role >= it.3);
        match (key.code, step) {
            (code, _) if code == KeyCode::Char('q') || is_cancel(Some(*key)) => {
                Reaction::Done(Intent::Nothing)
            }
            (_, Some(step)) => {
                Reaction::Done(Intent::Account(step.2, self.listed.get(self.cursor()).cloned()))
            }
            (KeyCode::Down | KeyCode::Char('j'), _) => self.select(self.cursor() + 1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.select(self.cursor().saturating_sub(1)),
            _ => Reaction::Stay,
        }
    }

    pub(super) fn draw(&mut self, sketch: &mut Sketch, fleet: &Fleet) {
        let details = details(sketch, fleet);
        self.listed = details.keys().cloned().collect();
        let (mut lines, mut shown, cursor) = (vec![(None, Line::default())], 0..0, self.cursor());
        for (index, (account, details)) in details.into_iter().enumerate() {
            let start = lines.len();
            lines.push((Some(index), Line::styled(account.to_string(), theme::BOLD)));
            lines.extend(details.into_iter().chain([Line::default()]).map(|line| (None, line)));
            if index == cursor {
                shown = start..lines.len();
            }
        }
        if self.listed.is_empty() {
            let note = "No agent is signed in yet, and no account has been added.";
            lines.extend([Line::styled(note, theme::MUTED), Line::default()].map(|it| (None, it)));
        }
        let height = lines.len().min(1000) as u16 + 1;
        let inner = sketch.dialog("Accounts and limits", sketch.dialog_width(WIDTH), height);
        let room = inner.height.saturating_sub(1);
        shown.end = shown.end.min(shown.start + usize::from(room));
        self.first = keep_in_view(self.first, shown, room, lines.len());
        for (at, (owner, line)) in lines.into_iter().skip(self.first).take(room.into()).enumerate()
        {
            if let Some(index) = owner {
                sketch.hit(row(inner, at), Hit::Item(index));
            }
            if owner == Some(cursor) {
                sketch.fill(row(inner, at), theme::SELECTED);
            }
            sketch.text(row(inner, at), line);
        }
        let steps = STEPS.iter().filter(|step| self.role >= step.3);
        let footer: Line =
            steps.flat_map(|step| hint(step.0, step.1)).chain(hint("esc", "close")).collect();
        sketch.text(row(inner, room.into()), footer);
    }
}

fn details(sketch: &mut Sketch, fleet: &Fleet) -> BTreeMap<AccountRef, Vec<Line<'static>>> {
    let mut details = BTreeMap::<_, Vec<_>>::new();
    for (key, ledger) in &fleet.state.limits {
        let name = if let Holder::Named(name) = &key.holder { Some(name.as_str()) } else { None };
        let lines = details.entry(AccountRef::new(&key.agent, name)).or_default();
        lines.extend(name.is_none().then(|| Line::raw(format!("  {}", ledger.account))));
        lines.extend(ledger.windows.iter().map(|(name, it)| window(sketch, fleet, name, it)));
    }
    for row in fleet.state.account_rows(|_| true) {
        details.entry(row.account.clone()).or_default().push(machine(row));
    }
    details
}

fn window(sketch: &mut Sketch, fleet: &Fleet, name: &str, window: &Window) -> Line<'static> {
    let (report, now) = (&window.report, Timestamp::now());
    let (used, style) = (report.used(now), pressure_style(report, now));
    if let Some(resets) = report.resets.filter(|resets| *resets > now) {
        sketch.expires_in(Duration::from_millis((resets.0 - now.0) % 60_000 + 1));
    }
    let resets = match report.time_left(now) {
        Some(left) if !report.has_reset(now) => format!("resets {left}"),
        left => left.unwrap_or_default(),
    };
    let age = sketch.age(report.at);
    let age = if age == "now" { age } else { format!("{age} ago") };
    let source = format!("{age}, {} on {}", report.pane, fleet.machine_name(&window.machine));
    let filled = (usize::from(used) * BAR / 100).min(BAR);
    Line::from(vec![
        format!("  {name:3} ").into(),
        Span::styled("█".repeat(filled), style),
        Span::styled("░".repeat(BAR - filled), theme::FAINT),
        Span::styled(format!(" {used:3}%"), style),
        format!("  {resets:18} ").into(),
        Span::styled(source, theme::MUTED),
    ])
}

fn machine(row: AccountRow) -> Line<'static> {
    let Some(machine) = row.machine else {
        return Line::styled("  Not signed in on any machine", theme::MUTED);
    };
    let sign_in = row.identity.map_or("signed in".into(), |who| format!("signed in as {who}"));
    let token = row.token.map(|token| match token {
        TokenState::Held => "holds the token",
        TokenState::Pending => "gets the token when it connects",
        TokenState::Revoking => "deletes the token when it connects",
    });
    let running = (!row.panes.is_empty()).then(|| format!("{} running", row.panes.len()));
    let facts = [row.signed_in.then_some(&*sign_in), token, running.as_deref()];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    Line::styled(format!("  {machine}: {}", facts.join(", ")), theme::MUTED)
}

//! The status bar: counts, key hints, long jobs, and what just happened.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use muster_shared::text::one_line;
use ratatui::{layout::Rect, text::Span};

use super::{
    sketch::{Hit, Sketch, hint, indent, row, wrap},
    theme, usage,
};
use crate::tui::{
    actions::Action,
    fleet::{Fleet, Tally},
    net::requests::JobId,
};

const NEWS_LASTS: Duration = Duration::from_secs(5);
const ERROR_LASTS: Duration = Duration::from_secs(20);
const ERROR_ROWS: usize = 6;

#[derive(Default)]
pub struct Status {
    /// Each replaces the one before.
    news: Option<(String, Instant)>,
    error: Option<(String, Instant)>,
    jobs: BTreeMap<JobId, String>,
    last_job: u64,
}

/// What the bar says when nothing has just happened.
pub struct Hints {
    pub mode: Option<String>,
    pub keys: Vec<(String, &'static str, Action)>,
}

impl Status {
    pub fn say(&mut self, text: &str) {
        self.news = Some((one_line(text, 400), Instant::now() + NEWS_LASTS));
    }

    pub fn complain(&mut self, problem: impl ToString) {
        self.error = Some((one_line(&problem.to_string(), 1000), Instant::now() + ERROR_LASTS));
    }

    /// A key press has shown that the person saw it. Returns whether there was anything.
    pub fn dismiss(&mut self) -> bool {
        // One that came while the person was typing has not been read yet.
        let was_seen = |error: &mut (_, Instant)| {
            error.1 < Instant::now() + ERROR_LASTS - Duration::from_secs(2)
        };
        self.news.take().is_some() | self.error.take_if(was_seen).is_some()
    }

    pub fn clear_error(&mut self) {
        self.error = None;
    }

    pub fn begin(&mut self, label: &str) -> JobId {
        self.last_job += 1;
        if !label.is_empty() {
            self.jobs.insert(JobId(self.last_job), format!("{label}…"));
        }
        JobId(self.last_job)
    }

    pub fn progress(&mut self, job: JobId, text: &str) {
        self.jobs.insert(job, one_line(text, 200));
    }

    pub fn job(&self, job: JobId) -> Option<&str> {
        self.jobs.get(&job).map(String::as_str)
    }

    pub fn end(&mut self, job: JobId) {
        self.jobs.remove(&job);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.news.iter().chain(&self.error).map(|notice| notice.1).min()
    }

    /// Returns whether anything went.
    pub fn expire(&mut self, now: Instant) -> bool {
        let is_over = |notice: &mut (String, Instant)| notice.1 <= now;
        self.news.take_if(is_over).is_some() | self.error.take_if(is_over).is_some()
    }

    pub fn has_news(&self) -> bool {
        self.news.is_some()
    }

    pub fn draw(&self, sketch: &mut Sketch, area: Rect, fleet: &Fleet, hints: Hints) {
        if let Some(outage) = &fleet.outage {
            sketch.fill(area, theme::BANNER);
            sketch.text(area, format!(" Reconnecting… {}", one_line(&outage.to_string(), 400)));
            return;
        }
        sketch.fill(area, theme::BAR);
        let mut rest = match hints.mode {
            Some(mode) => {
                let used = sketch.text(area, Span::styled(format!(" {mode} "), theme::SELECTED));
                indent(area, used.width + 1)
            }
            None => indent(area, 1),
        };
        if let Some((news, _)) = &self.news {
            sketch.text(rest, news.as_str());
            return;
        }
        rest = usage::draw_chip(sketch, rest, fleet);
        let room = sketch.text_right(rest, counts(fleet, area.width));
        sketch.hit(indent(rest, room.width), Hit::Action(Action::NextWaiting));
        rest = room;
        if let Some(job) = self.jobs.values().next_back() {
            sketch.text(
                rest,
                vec![Span::styled(theme::SPINNER, theme::ACCENT), " ".into(), job.into()],
            );
            return;
        }
        // The last hint is the way to all the others, so it is the last to go.
        let mut keys = hints.keys;
        let width = |keys: &[(String, &str, Action)]| {
            keys.iter().map(|it| hint(&it.0, it.1).width()).sum::<usize>()
        };
        while keys.len() > 1 && width(&keys) > rest.width.into() {
            keys.remove(keys.len() - 2);
        }
        for (key, what, action) in keys {
            rest = sketch.button(rest, hint(key, what), Hit::Action(action));
        }
    }

    /// An error gets a box of its own, so that its next step is never cut off.
    pub fn draw_error(&self, sketch: &mut Sketch) {
        let Some((error, _)) = &self.error else { return };
        let (screen, width) = (sketch.buffer.area, sketch.dialog_width(72));
        let lines = wrap(error, width);
        let width = lines.iter().map(|line| super::sketch::text_width(line)).max().unwrap_or(0) + 4;
        let height = lines.len().min(ERROR_ROWS) as u16 + 2;
        let (x, y) =
            (screen.width.saturating_sub(width + 1), screen.height.saturating_sub(height + 2));
        let inner = sketch.float(Rect::new(x, y, width, height), "", theme::BAD);
        for (index, line) in lines.into_iter().enumerate() {
            sketch.text(row(inner, index), line);
        }
    }
}

fn counts(fleet: &Fleet, width: u16) -> Vec<Span<'static>> {
    let tally = Tally::of(fleet.state.panes.values().map(|placed| &placed.pane));
    let offline = fleet.state.machines.values().filter(|machine| !machine.online).count();
    let counts = [
        // No spinner here: agents that are out of sight should not keep a timer running.
        ("●", tally.working, "working", theme::ACCENT),
        ("⚑", tally.waiting, "waiting", theme::WARN),
        ("✓", tally.done, "done", theme::GOOD),
        ("○", offline, "offline", theme::BAD),
    ];
    let shown: Vec<_> = counts.into_iter().filter(|count| count.1 > 0).collect();
    let has_room = shown.len() * 13 <= usize::from(width / 3);
    let span = |(mark, count, word, style)| match has_room {
        true => Span::styled(format!(" {mark} {count} {word} "), style),
        false => Span::styled(format!(" {mark}{count} "), style),
    };
    let role = (!fleet.may_act()).then(|| Span::styled(" view only ", theme::MUTED));
    shown.into_iter().map(span).chain(role).collect()
}

//! What agents have spent, and how near their accounts are to a limit.

use muster_shared::{
    Timestamp,
    state::{Pressure, Spent, Usage, WindowReport},
    text::one_line,
};
use ratatui::{layout::Rect, style::Style, text::Span};

use super::{
    sketch::{Hit, Sketch, indent, text_width},
    theme,
};
use crate::tui::{actions::Action, fleet::Fleet};

/// A row gives up its figures before its name is cut to less than this.
const SHORTEST_NAME: u16 = 10;

/// The figures on a row of the tree.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    spent: Spent,
    context_percent: Option<u8>,
}

impl Figures {
    /// For each row of a tree, given as its depth and its own usage: that and all below it.
    pub fn up_the_tree(rows: &[(u16, Option<Usage>)]) -> Vec<Self> {
        let mut figures = vec![Self::default(); rows.len()];
        let mut unclaimed: Vec<(u16, Spent)> = Vec::new();
        for (&(depth, usage), figures) in rows.iter().zip(&mut figures).rev() {
            let below = std::iter::from_fn(|| unclaimed.pop_if(|row| row.0 > depth));
            let spent = below.map(|row| row.1).chain(usage.map(|own| own.spent())).sum();
            unclaimed.push((depth, spent));
            *figures = Self { spent, context_percent: usage.and_then(|own| own.context_percent) };
        }
        figures
    }

    /// Draws as much as fits beside `name` and its mark, the agent's name last, and gives the room
    /// that is left.
    pub fn draw(self, sketch: &mut Sketch, area: Rect, name: &str, agent: Option<&str>) -> Rect {
        let spent = Some(self.spent.to_string()).filter(|spent| !spent.is_empty());
        let context = self.context_percent.map(|percent| {
            let style = if percent < 80 { theme::MUTED } else { theme::WARN };
            Span::styled(format!(" ◔{percent}%"), style)
        });
        let spent = spent.map(|spent| Span::styled(format!(" {spent}"), theme::MUTED));
        let agent = agent.map(|it| Span::styled(format!(" {}", one_line(it, 8)), theme::FAINT));
        let mut spans: Vec<_> = [spent, context, agent].into_iter().flatten().collect();
        let room = area.width.saturating_sub(2 + text_width(name).min(SHORTEST_NAME));
        while spans.iter().map(Span::width).sum::<usize>() > room.into() {
            spans.pop();
        }
        sketch.text_right(area, spans)
    }
}

pub fn pressure_style(report: &WindowReport, now: Timestamp) -> Style {
    match report.pressure(now) {
        Pressure::Low => theme::MUTED,
        Pressure::High => theme::WARN,
        Pressure::Critical => theme::BAD,
    }
}

/// Draws the fullest window of any account at the right of `area`, and gives the room that is left.
pub fn draw_chip(sketch: &mut Sketch, area: Rect, fleet: &Fleet) -> Rect {
    let now = Timestamp::now();
    let windows = fleet.state.limits.iter().flat_map(|(key, ledger)| {
        ledger.windows.iter().map(move |(name, window)| (key, ledger, name, &window.report))
    });
    let running = windows.filter(|window| !window.3.has_reset(now));
    let Some((key, ledger, name, report)) = running.max_by_key(|window| window.3.used_percent)
    else {
        return area;
    };
    report.resets.into_iter().for_each(|resets| sketch.expires_in(now.age(resets)));
    let mut whose = key.agent.clone();
    if fleet.state.limits.keys().filter(|other| other.agent == key.agent).count() > 1 {
        whose = format!("{whose} {}", one_line(&ledger.account, 16));
    }
    let chip = format!(" {whose} {name} {}% ", report.used_percent);
    let chip = if text_width(&chip) > area.width / 3 {
        format!(" {}% ", report.used_percent)
    } else {
        chip
    };
    let rest = sketch.text_right(area, Span::styled(chip, pressure_style(report, now)));
    sketch.hit(indent(area, rest.width), Hit::Action(Action::Accounts));
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_totals_itself_and_everything_below_it() {
        let cost = |dollars: u64| Some(Usage { cost: Some(dollars * 1_000_000), ..<_>::default() });
        let rows = [
            (0, None),
            (1, None),
            (2, cost(1)),
            (3, cost(2)),
            (2, cost(4)),
            (1, cost(8)),
            (0, None),
        ];
        let totals: Vec<_> =
            Figures::up_the_tree(&rows).iter().map(|it| it.spent.to_string()).collect();
        assert_eq!(totals, ["$15.00", "$7.00", "$3.00", "$2.00", "$4.00", "$8.00", ""]);
    }
}

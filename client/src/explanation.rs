//! An agent's evidence as text, for `agent explain` and the TUI.

use std::time::Duration;

use muster_shared::{methods::Explanation, text::one_line};

const MOST_FINDINGS: usize = 16;

pub fn text(explanation: &Explanation) -> String {
    let mut text = format!("{}: {}\n", explanation.state, one_line(&explanation.reason, 400));
    for finding in explanation.evidence.iter().take(MOST_FINDINGS) {
        let mark = if finding.decides { '*' } else { ' ' };
        let (source, says) = (one_line(&finding.source, 8), one_line(&finding.says, 300));
        let age = age(Duration::from_millis(finding.age_ms));
        text += &format!("\n{mark} {} {source:<7} {age:>4}  {says}", finding.rank);
    }
    text
}

/// In its largest unit.
pub fn age(age: Duration) -> String {
    let seconds = age.as_secs();
    let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

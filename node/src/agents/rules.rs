//! Reading a screen by a manifest's rules.

use muster_shared::config::{Pattern, Rule, RuleState};

use super::reading::{Activity, Dialog, DialogKind, Reading, Snapshot, joined};

const BORDERS: [char; 3] = ['│', '┃', '║'];

/// `None` if no rule matches.
pub(super) fn read(rules: &[Rule], screen: &Snapshot) -> Option<Reading> {
    let mut matches: Vec<(RuleState, String)> =
        rules.iter().filter_map(|rule| Some((rule.state, words(rule, screen)?))).collect();
    matches.sort_by_key(|(state, _)| *state);
    let shows = |wanted| matches.iter().any(|(state, _)| *state == wanted);
    // Where both match, the box may hold someone's text.
    let draft = shows(RuleState::Draft);
    let has_box = draft || shows(RuleState::Idle);
    let (state, text) = matches.into_iter().next()?;
    let activity = match state {
        RuleState::Waiting => return Some(Reading::Dialog(Dialog::without_choices(text))),
        RuleState::LoggedOut => Activity::LoggedOut,
        RuleState::Working => Activity::Working,
        RuleState::Limited => Activity::Limited(text),
        RuleState::Failed => Activity::Error(text),
        RuleState::Interrupted => Activity::Interrupted,
        RuleState::Idle | RuleState::Draft => Activity::Resting,
    };
    Some(if has_box { Reading::Prompt { draft, activity } } else { Reading::Shut(activity) })
}

impl Dialog {
    fn without_choices(text: String) -> Self {
        Self { kind: DialogKind::Other, asks: text.clone(), text, choices: Vec::new(), selected: 0 }
    }
}

/// What the rule found, if it matches.
fn words(rule: &Rule, screen: &Snapshot) -> Option<String> {
    let end = screen.lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
    let rows = &screen.lines[end.saturating_sub(rule.rows)..end];
    let lines = unwrapped(rows, screen.width);
    let one_line = joined([&lines.replace(BORDERS, " ")]);
    let forms = [lines, rows.join("\n"), one_line];
    let on_screen = |pattern: &Pattern| forms.iter().find_map(|form| pattern.find(form));
    if rule.unless.as_ref().and_then(on_screen).is_some() {
        return None;
    }
    let mut found = "";
    if let Some(pattern) = &rule.title {
        found = pattern.find(screen.title.trim())?;
    }
    if let Some(pattern) = &rule.screen {
        found = on_screen(pattern)?;
    }
    Some(joined([&found.replace(BORDERS, " ")]))
}

/// A full row may have been cut within a word, so it runs on into the next.
fn unwrapped(rows: &[String], width: usize) -> String {
    let ending = |row: &str| if row.chars().count() < width { "\n" } else { "" };
    let text: String = rows.iter().flat_map(|row| [row.as_str(), ending(row)]).collect();
    text.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use muster_shared::{Home, config::LiveConfig, screen::Size};

    use super::*;
    use crate::screen::Screen;

    fn read_as(agent: &str, width: u16, text: &str) -> Option<Reading> {
        let folder = tempfile::tempdir().unwrap();
        let manifests = LiveConfig::new(&Home::at(folder.path())).manifests().unwrap();
        let mut screen = Screen::new(Size::new(width, 20), 0);
        screen.feed(text.replace('\n', "\r\n").as_bytes(), Instant::now());
        read(&manifests[agent].as_ref().unwrap().rules, &Snapshot::of(&mut screen).unwrap())
    }

    #[test]
    fn a_question_is_found_at_any_width() {
        let asks = "Add .aider* to .gitignore (recommended)? (Y)es/(N)o [Yes]";
        for width in 30..80 {
            let Some(Reading::Dialog(dialog)) = read_as("aider", width, &format!("{asks}: "))
            else {
                panic!("no dialog at width {width}")
            };
            assert!(dialog.text.contains("(Y)es/(N)o"), "{width}: {dialog:?}");
        }
        let boxed = "│ Run this   │\n│ command?   │";
        assert!(matches!(read_as("cursor", 14, boxed), Some(Reading::Dialog(_))));
    }

    #[test]
    fn only_an_input_box_takes_messages() {
        let rest = |draft| Some(Reading::Prompt { draft, activity: Activity::Resting });
        let pi = |inside| read_as("pi", 40, &format!("───\n{inside}\n───\n~/api\n0.0%/1.0M"));
        assert_eq!((pi(""), pi("one\n\ntwo")), (rest(false), rest(true)));
        assert_eq!(pi("\n Allow this?\n\n → Yes\n   No\n"), None);
        assert_eq!(read_as("aider", 40, "Run it? (Y)es/(N)o [Yes]: y\n> "), rest(false));
        assert_eq!(read_as("kilo", 40, "esc interrupt"), Some(Reading::Shut(Activity::Working)));
    }
}

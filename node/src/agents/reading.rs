//! What an adapter makes of a screen, and the menu shape that agents share.

use muster_shared::screen::{Attributes, Row};

use crate::screen::Screen;

/// A screen as adapters see it.
#[derive(Default)]
pub(super) struct Snapshot {
    pub title: String,
    pub width: usize,
    /// `None` while the cursor is hidden.
    pub cursor_row: Option<usize>,
    pub lines: Vec<String>,
    /// The same lines without their dim text, which is how agents draw placeholders.
    pub bright: Vec<String>,
}

impl Snapshot {
    /// `None` while the program is in the middle of drawing.
    pub fn of(screen: &mut Screen) -> Option<Self> {
        let rows = screen.sync_deadline().is_none().then(|| screen.styled_rows())?;
        let plain = |text: &str| text.replace('\u{a0}', " ").trim_end().to_owned();
        let bright = |row: &Row| {
            let spans = row.spans().filter(|span| !span.style.attributes.contains(Attributes::DIM));
            plain(&spans.map(|span| span.text).collect::<String>())
        };
        Some(Self {
            title: screen.title().to_owned(),
            cursor_row: screen.cursor_row(),
            width: screen.size().cols.into(),
            lines: rows.iter().map(|row| plain(row.text())).collect(),
            bright: rows.iter().map(bright).collect(),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reading {
    /// The input box is up.
    Prompt {
        draft: bool,
        activity: Activity,
    },
    /// It shows what it is doing, but no box that would take a message.
    Shut(Activity),
    Dialog(Dialog),
    Unrecognised,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Activity {
    Working,
    /// Nothing shows whether it works or rests, as while it starts up.
    Unclear,
    Resting,
    /// It seems to rest, but a start-up dialog may yet replace its input box.
    Early,
    /// It rests, and says this about commands that it left running.
    LeftRunning(String),
    Interrupted,
    /// The last thing that it printed is this error.
    Error(String),
    Limited(String),
    LoggedOut,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Dialog {
    pub kind: DialogKind,
    /// Everything that it says above the choices.
    pub text: String,
    /// The part of `text` that asks.
    pub asks: String,
    pub choices: Vec<String>,
    /// The index of the choice that Enter would take.
    pub selected: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DialogKind {
    FolderTrust,
    SignIn,
    Other,
}

impl Dialog {
    /// The choice that agrees this once. One that also changes a mode or a rule never counts.
    pub fn agreeing_choice(&self) -> Option<usize> {
        self.choices.iter().position(|choice| match self.kind {
            DialogKind::FolderTrust => choice.starts_with("Yes") || choice.starts_with("Trust"),
            _ => choice == "Yes" || choice == "Allow once" || choice.starts_with("Yes, proceed"),
        })
    }
}

/// A list with a marker before its selected item.
pub(super) struct Menu {
    /// The line of the first item.
    pub top: usize,
    pub choices: Vec<String>,
    pub selected: usize,
}

impl Menu {
    /// The menu whose marker is on line `marked`, with or without numbers.
    pub fn at(screen: &Snapshot, marked: usize) -> Option<Self> {
        let lines = &screen.lines;
        let column = indent(&lines[marked]) + 2;
        let item = |line: usize| {
            let text = lines[line].trim_start();
            if line == marked {
                text.split_once(' ').map(|(_marker, rest)| rest)
            } else {
                (indent(&lines[line]) == column && !text.is_empty()).then_some(text)
            }
        };
        let numbered = |line: usize| {
            let (number, label) = item(line)?.split_once(". ")?;
            Some((number.parse::<usize>().ok()?, label))
        };

        let items: Vec<(usize, &str)> = if numbered(marked).is_some() {
            let top = (0..=marked).rfind(|&line| matches!(numbered(line), Some((1, _))))?;
            let found = (top..lines.len()).filter_map(|line| Some((line, numbered(line)?)));
            let in_order = found.zip(1..).take_while(|((_, (number, _)), next)| number == next);
            in_order.map(|((line, (_, label)), _)| (line, label)).collect()
        } else {
            let top = (0..=marked).rev().take_while(|&line| item(line).is_some()).last()?;
            (top..lines.len()).map_while(|line| Some((line, item(line)?))).collect()
        };
        let selected = items.iter().position(|&(line, _)| line == marked)?;
        let choices = items.iter().map(|&(line, label)| unwrapped(screen, line, column, label));
        (items.len() > 1).then(|| Self { top: items[0].0, choices: choices.collect(), selected })
    }
}

/// `label` with the lines that it wrapped onto, but not a description beneath it.
fn unwrapped(screen: &Snapshot, line: usize, column: usize, label: &str) -> String {
    const RIGHT_MARGIN: usize = 6;
    let wrapped = screen.lines[line..].windows(2).take_while(|pair| {
        let next_word = pair[1].split_whitespace().next().unwrap_or_default();
        let needed = pair[0].chars().count() + next_word.chars().count() + RIGHT_MARGIN;
        indent(&pair[1]) > column && needed >= screen.width
    });
    wrapped.fold(label.to_owned(), |label, pair| label + " " + pair[1].trim())
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The words of `lines` on one line.
pub(super) fn joined<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines.into_iter().flat_map(|line| line.split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// `lines` less their margin and their blank lines.
pub(super) fn stacked<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let lines =
        lines.into_iter().map(|line| line.trim_start().trim_start_matches('│').trim_start());
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// `text` without white space, so that it compares the same however it is wrapped.
pub(super) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

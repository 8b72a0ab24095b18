//! The results, as Markdown tables.

use std::collections::{BTreeMap, BTreeSet};

use crate::measures::{Figure, Figures, median, percentile};
use crate::subjects::Subject;
use crate::targets::{self, Target};

#[derive(Default)]
pub struct Report {
    /// One value a repeat, in the order that figures first came.
    rows: Vec<(Figure, BTreeMap<Subject, Vec<f64>>)>,
    notes: BTreeSet<String>,
    failed: bool,
}

impl Report {
    pub fn add(&mut self, subject: Subject, figures: Figures) {
        for (figure, value) in figures {
            let row = self.rows.iter().position(|row| row.0 == figure).unwrap_or_else(|| {
                self.rows.push((figure, BTreeMap::new()));
                self.rows.len() - 1
            });
            self.rows[row].1.entry(subject).or_default().push(value);
        }
    }

    pub fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    pub fn fail(&mut self, note: String) {
        self.failed = true;
        self.note(note);
    }

    /// Whether a measure could not be taken. A missed target is a result, not a failure.
    pub fn failed(&self) -> bool {
        self.failed
    }

    pub fn markdown(&self) -> String {
        let subjects: BTreeSet<_> = self.rows.iter().flat_map(|row| row.1.keys()).collect();
        let head = std::iter::once("Figure".to_owned())
            .chain(subjects.iter().map(ToString::to_string))
            .collect();
        let figures = self.rows.iter().map(|(figure, values)| {
            let cells = subjects
                .iter()
                .map(|subject| values.get(subject).map_or("-".into(), |values| spread(values)));
            std::iter::once(figure.to_string()).chain(cells).collect()
        });
        let verdicts = targets::all().into_iter().filter_map(|target| self.verdict(&target));
        let sections = [
            table(head, figures.collect()),
            table(
                ["Figure", "Muster", "Target", "Result"].map(String::from).into(),
                verdicts.collect(),
            ),
            self.notes.iter().map(|note| format!("- {note}\n")).collect(),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn median(&self, figure: Figure, subject: Subject) -> Option<f64> {
        Some(median(self.rows.iter().find(|row| row.0 == figure)?.1.get(&subject)?))
    }

    /// `None` unless Muster, and a peer to compare it with, were measured.
    fn verdict(&self, target: &Target) -> Option<Vec<String>> {
        let Target { figure, peers, bound } = *target;
        let own = self.median(figure, Subject::Muster)?;
        let measured: Vec<_> =
            peers.iter().filter_map(|peer| Some((*peer, self.median(figure, *peer)?))).collect();
        let (value, shown, aim) = if peers.is_empty() {
            (own, number(own), bound.to_string())
        } else {
            let (peer, theirs) = bound.best_peer(&measured)?;
            (own / theirs, format!("{}x {peer}", number(own / theirs)), format!("{bound}x"))
        };
        let result = match (bound.allows(value), measured.len() == peers.len()) {
            (true, true) => "met",
            (true, false) => "met, with a peer not measured",
            (false, _) => "**missed**",
        };
        Some(vec![figure.to_string(), shown, aim, result.into()])
    }
}

/// The median, and the range if there were repeats.
fn spread(values: &[f64]) -> String {
    let [least, middle, most] =
        [0.0, 0.5, 1.0].map(|fraction| number(percentile(values, fraction)));
    if least == most { middle } else { format!("{middle} ({least}-{most})") }
}

/// To three significant digits, but no finer than thousandths and no coarser than units.
fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|limit| value.abs() < **limit).count();
    format!("{value:.decimals$}")
}

/// Nothing, if there are no rows.
fn table(head: Vec<String>, rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let width =
        |column: usize| rows.iter().chain([&head]).map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..head.len()).map(width).collect();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect();
        cells + "|\n"
    };
    [&head, &rule].into_iter().chain(&rows).map(line).collect()
}

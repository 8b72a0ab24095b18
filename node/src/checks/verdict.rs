//! A run of a check, and which contents its verdict speaks for.
//!
//! A verdict speaks for the contents at its start. Untracked files that the check itself wrote, its
//! outputs, are set aside for as long as they stay untracked and as it left them. Any other change
//! during the run voids it, since nobody knows which version it read.

use std::collections::{BTreeMap, BTreeSet};

use muster_shared::{PaneId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::repos::{Contents, Digest};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Run {
    pub pane: PaneId,
    pub command: String,
    pub contents: Contents,
    pub started: Timestamp,
    /// Seconds.
    pub timeout: u32,
    pub timed_out: bool,
    /// A tracked file was seen to differ at some point.
    pub edited: bool,
    /// An agent was at work or the node was away, so a new file need not be the check's.
    pub had_company: bool,
}

impl Run {
    pub fn deadline(&self) -> Timestamp {
        Timestamp(self.started.0 + u64::from(self.timeout) * 1000)
    }

    /// Takes note of what goes on around it. True if that was news.
    pub fn witness(&mut self, now: Option<&Contents>, agent_is_busy: bool) -> bool {
        let (start, before) = (&self.contents, (self.edited, self.had_company));
        self.edited |= now.is_some_and(|now| now.tracked != start.tracked && now.all != start.all);
        self.had_company |= agent_is_busy;
        before != (self.edited, self.had_company)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Verdict {
    pub command: String,
    /// How it failed, unless it passed.
    pub failure: Option<String>,
    pub at: Timestamp,
    /// The contents at its start and at its end.
    pub tree: Digest,
    pub left: Digest,
    /// The contents at its start, less the outputs.
    pub judged: Digest,
    /// As it left them.
    pub outputs: BTreeMap<String, Digest>,
    /// Untracked files that this or an earlier run wrote.
    pub known_outputs: BTreeSet<String>,
    /// Runs in a row during which files changed, this one included. Zero for a sound verdict.
    pub voided: u32,
}

impl Verdict {
    pub fn reach(
        run: &Run,
        failure: Option<String>,
        end: &Contents,
        earlier: Option<&Self>,
        at: Timestamp,
    ) -> Self {
        let start = &run.contents;
        let voided_before = earlier
            .filter(|earlier| earlier.left == start.all || earlier.voided > 1)
            .map_or(0, |earlier| earlier.voided);
        // What changes again on a second try, with nobody else about, is the check's own doing.
        let is_second_try = voided_before > 0 && !run.had_company;
        let was_output = |path: &String| earlier.is_some_and(|e| e.known_outputs.contains(path));
        let is_new = |path: &String| !run.had_company && !start.untracked.contains_key(path);
        let outputs: BTreeMap<_, _> = (start.untracked.keys().chain(end.untracked.keys()))
            .filter(|path| start.untracked_at(path) != end.untracked_at(path))
            .filter(|path| is_new(path) || was_output(path) || is_second_try)
            .map(|path| (path.clone(), end.untracked_at(path)))
            .collect();
        let known = end.untracked.keys().filter(|p| outputs.contains_key(*p) || was_output(p));
        let mut verdict = Self {
            command: run.command.clone(),
            failure,
            at,
            tree: start.all,
            left: end.all,
            judged: start.all - outputs.keys().map(|path| start.untracked_at(path)).sum(),
            known_outputs: known.cloned().collect(),
            outputs,
            voided: 0,
        };
        if !verdict.speaks_for(end) || (run.edited && !is_second_try) {
            verdict.voided = voided_before.saturating_add(1);
        }
        verdict
    }

    pub fn holds(&self, command: &str, now: &Contents) -> bool {
        self.voided == 0 && self.command == command && self.speaks_for(now)
    }

    fn speaks_for(&self, now: &Contents) -> bool {
        let intact = self.outputs.iter().filter(|(path, left)| now.untracked_at(path) == **left);
        now.all == self.tree || now.all - intact.map(|(_, left)| *left).sum() == self.judged
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// From words such as `src=1 ?log=2`, where `?` marks an untracked file.
    pub fn files(listing: &str) -> Contents {
        let mut contents = Contents::default();
        for word in listing.split_whitespace() {
            let (name, text) = word.trim_start_matches('?').split_once('=').unwrap();
            let digest = Digest::of_file(name.as_bytes(), 0, text.as_bytes());
            contents.all = contents.all + digest;
            if word.starts_with('?') {
                contents.untracked.insert(name.to_owned(), digest);
            } else {
                contents.tracked = contents.tracked + digest;
            }
        }
        contents
    }

    pub fn run(start: &str) -> Run {
        Run { command: "test".into(), contents: files(start), timeout: 60, ..Run::default() }
    }

    pub fn reach(run: &Run, end: &str, earlier: Option<&Verdict>) -> Verdict {
        Verdict::reach(run, None, &files(end), earlier, Timestamp(0))
    }

    fn holds(verdict: &Verdict, now: &str) -> bool {
        verdict.holds("test", &files(now))
    }

    #[test]
    fn a_verdict_follows_contents_and_command_but_not_commits() {
        let verdict = reach(&run("a=1 ?b=1"), "a=1 b=1", None);
        assert!(holds(&verdict, "a=1 ?b=1") && holds(&verdict, "a=1 b=1"));
        for edited in ["a=2 ?b=1", "a=1 ?b=2", "a=1", "a=1 b=1 ?c=1"] {
            assert!(!holds(&verdict, edited), "{edited}");
        }
        assert!(!verdict.holds("other", &files("a=1 b=1")));
    }

    #[test]
    fn outputs_are_set_aside_while_untracked_and_untouched() {
        let first = reach(&run("a=1"), "a=1 ?log=1", None);
        assert!(holds(&first, "a=1 ?log=1") && holds(&first, "a=1"));
        assert!(!holds(&first, "a=1 ?log=9") && !holds(&first, "a=1 log=1"));
        let second = reach(&run("a=2 ?log=1"), "a=2 ?log=2", Some(&first));
        assert!(holds(&second, "a=2 ?log=2") && !holds(&second, "a=1 ?log=2"));
    }

    #[test]
    fn a_change_during_the_run_voids_it_for_either_version() {
        for (run, end) in [
            (run("a=1 ?b=1"), "a=2 ?b=1"),
            (run("a=1 ?b=1"), "a=1 ?b=2"),
            (Run { edited: true, ..run("a=1 ?b=1") }, "a=1 ?b=1"),
            (Run { had_company: true, ..run("a=1 ?b=1") }, "a=1 ?b=1 ?new=1"),
        ] {
            let verdict = reach(&run, end, None);
            assert!(!holds(&verdict, "a=1 ?b=1") && !holds(&verdict, end), "{end}");
        }
    }

    #[test]
    fn a_second_try_excuses_untracked_files_but_never_tracked_ones() {
        let void = reach(&run("?log=1"), "?log=2", None);
        assert!(holds(&reach(&run("?log=2"), "?log=3", Some(&void)), "?log=3"));
        let void = reach(&run("lock=1"), "lock=2", None);
        assert!(holds(&reach(&run("lock=2"), "lock=2", Some(&void)), "lock=2"));
        assert_eq!(reach(&run("lock=2"), "lock=3", Some(&void)).voided, 2);
    }
}

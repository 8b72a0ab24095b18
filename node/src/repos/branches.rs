//! Which branches get a row, and how each stands against the base and its upstream.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use gix::{ObjectId, Repository};
use muster_shared::{Timestamp, state::Branch};

use super::layout::{self, Layout};

/// Beside the base and those checked out, the newest this many of the last fortnight are listed.
const MOST_RECENT: usize = 50;
const FORTNIGHT: Duration = Duration::from_secs(14 * 24 * 3600);

/// Remembers the last listing's walks, so that one moved branch costs one walk.
#[derive(Default)]
pub(super) struct Branches {
    /// Ahead and behind, by tip and what it was compared with.
    distances: HashMap<(ObjectId, ObjectId), (u32, u32)>,
}

impl Branches {
    /// Rows with nothing yet about uncommitted work or checks.
    pub fn list(&mut self, repo: &Repository, layout: &Layout) -> BTreeMap<String, Branch> {
        let dated = layout.branches.iter().map(|(name, &tip)| (name, tip, committed(repo, tip)));
        let (always, mut others): (Vec<_>, Vec<_>) = dated
            .partition(|(name, ..)| **name == layout.base || layout.worktree_of(name).is_some());
        let now = Timestamp::now();
        others.retain(|(.., changed)| changed.age(now) < FORTNIGHT);
        others.sort_by_key(|(.., changed)| Reverse(*changed));
        others.truncate(MOST_RECENT);

        let known = std::mem::take(&mut self.distances);
        let commit_graph = repo.commit_graph_if_enabled().ok().flatten();
        let mut graph = repo.revision_graph(commit_graph.as_ref());
        let mut distance = |tip: ObjectId, other: ObjectId| {
            if tip == other {
                return (0, 0);
            }
            let counted = known.get(&(tip, other)).copied().or_else(|| {
                let counts = repo.ahead_behind_counts_with_graph(tip, other, &mut graph).ok()?;
                Some((counts.ahead.try_into().ok()?, counts.behind.try_into().ok()?))
            });
            self.distances.extend(counted.map(|counts| ((tip, other), counts)));
            // A history that cannot be walked may hold work that exists nowhere else.
            counted.unwrap_or((1, 0))
        };
        let rows = always.into_iter().chain(others).map(|(name, tip, changed)| {
            let is_base = *name == layout.base;
            let (ahead, behind) = layout.base_tip.map_or((0, 0), |base| distance(tip, base));
            let upstream = layout::upstream_tip(repo, name);
            let row = Branch {
                worktree: layout.worktree_of(name).map(|tree| tree.path.display().to_string()),
                is_base,
                head: tip.to_string(),
                ahead: if is_base { 0 } else { ahead },
                behind,
                unpushed: upstream.map_or(ahead, |upstream| distance(tip, upstream).0),
                changed,
                ..Branch::default()
            };
            (name.clone(), row)
        });
        rows.collect()
    }
}

fn committed(repo: &Repository, tip: ObjectId) -> Timestamp {
    let time = repo.find_commit(tip).ok().and_then(|commit| commit.time().ok());
    let seconds = time.and_then(|time| u64::try_from(time.seconds).ok());
    Timestamp(seconds.unwrap_or(0).saturating_mul(1000))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repos::scratch::Scratch;

    #[test]
    fn counts_equal_gits_over_random_histories() {
        for seed in 0..4 {
            let mut random = fastrand::Rng::with_seed(seed);
            let repo = Scratch::new();
            let tree = repo.git(&["rev-parse", "HEAD^{tree}"]);
            let mut commits = vec![repo.git(&["rev-parse", "HEAD"])];
            for number in 0..25 {
                let message = number.to_string();
                let mut arguments = vec!["commit-tree", &tree, "-m", &message];
                for _ in 0..random.usize(1..=2) {
                    let among = commits.len().saturating_sub(6)..commits.len();
                    arguments.extend(["-p", &commits[random.usize(among)]]);
                }
                let commit = repo.git(&arguments);
                commits.push(commit);
            }
            repo.git(&["remote", "add", "origin", "../elsewhere"]);
            repo.git(&["config", "branch.pushed.remote", "origin"]);
            repo.git(&["config", "branch.pushed.merge", "refs/heads/pushed"]);
            let count = |range: String| repo.git(&["rev-list", "--count", &range]).parse().unwrap();
            let mut branches = Branches::default();
            for _ in 0..4 {
                for name in ["heads/main", "heads/local", "heads/pushed", "remotes/origin/pushed"] {
                    let commit = random.choice(&commits).unwrap();
                    repo.git(&["update-ref", &format!("refs/{name}"), commit]);
                }
                let opened = repo.open();
                let rows = branches.list(&opened, &Layout::read(&opened, None).unwrap());
                for (name, upstream) in [("local", "main"), ("pushed", "origin/pushed")] {
                    let ranges = [("main", name), (name, "main"), (upstream, name)];
                    let expected: [u32; 3] =
                        ranges.map(|(from, to)| count(format!("{from}..{to}")));
                    let row = &rows[name];
                    assert_eq!([row.ahead, row.behind, row.unpushed], expected, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn only_so_many_branches_are_listed_beside_those_in_use() {
        let repo = Scratch::new();
        for number in 0..MOST_RECENT + 5 {
            repo.git(&["branch", &format!("b{number}")]);
        }
        repo.git(&["worktree", "add", "-b", "z", "../z"]);
        let opened = repo.open();
        let rows = Branches::default().list(&opened, &Layout::read(&opened, None).unwrap());
        assert_eq!(rows.len(), MOST_RECENT + 2);
        assert!(rows["main"].is_base && rows["z"].worktree.is_some());
    }
}

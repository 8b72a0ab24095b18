//! Reads again whatever was touched in one checkout. All of it blocks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use muster_shared::{
    Result,
    state::{Branch, Checkout},
};

use super::{
    Contents,
    branches::Branches,
    layout::{self, Layout, Worktree},
    status::{Stamp, Status, StatusReader},
    watch::{Events, IgnoreRules, Tag, Touched, Watches},
};

/// One checkout, as last read.
#[derive(Default)]
pub(crate) struct Survey {
    pub checkout: Checkout,
    pub branches: BTreeMap<String, Branch>,
    /// Each worktree's folder, and its branch unless detached.
    pub worktrees: BTreeMap<PathBuf, Option<String>>,
    /// For each branch that is checked out.
    pub contents: BTreeMap<String, Result<Arc<Contents>>>,
}

pub(super) struct Scanner {
    path: PathBuf,
    chosen_base: Option<String>,
    watches: Watches,
    lister: Branches,
    /// What the refs said, or `None` if they must be read again.
    refs: Option<(Checkout, BTreeMap<String, Branch>)>,
    worktrees: BTreeMap<PathBuf, Followed>,
    last_tag: Tag,
}

struct Followed {
    tag: Tag,
    branch: Option<String>,
    inputs: Inputs,
    reader: StatusReader,
    /// `None` when it must be read again.
    status: Option<Result<Status>>,
    is_watched: bool,
}

/// What a worktree's status depends on, outside its own folder.
#[derive(Default, PartialEq)]
struct Inputs {
    head: Option<gix::ObjectId>,
    index: Option<Stamp>,
    excludes: Option<Stamp>,
}

impl Scanner {
    pub fn new(path: PathBuf, events: Arc<Events>) -> Self {
        Self {
            path,
            chosen_base: None,
            watches: Watches::new(events),
            lister: Branches::default(),
            refs: None,
            worktrees: BTreeMap::new(),
            last_tag: 0,
        }
    }

    pub fn is_blind(&self) -> bool {
        self.watches.is_blind()
    }

    /// The worktree of `fresh`, a branch, is read even if no event has come from it yet.
    pub fn scan(&mut self, touched: &Touched, base: Option<String>, fresh: Option<&str>) -> Survey {
        let vanished = self.worktrees.iter().any(|(path, followed)| {
            touched.worktrees.contains_key(&followed.tag) && !path.join(".git").exists()
        });
        let moved = touched.everything || touched.refs || vanished || fresh.is_some();
        if moved || base != self.chosen_base {
            (self.refs, self.chosen_base) = (None, base);
        }
        let (checkout, branches) = match self.refs.take().map_or_else(|| self.read_refs(), Ok) {
            Ok(refs) => self.refs.insert(refs).clone(),
            Err(failure) => return self.unreadable(failure.to_string()),
        };
        let mut survey = Survey { checkout, branches, ..Survey::default() };
        for (path, followed) in &mut self.worktrees {
            followed.keep_watching(path, touched, &mut self.watches);
            if followed.branch.as_deref() == fresh {
                followed.status = None;
            }
            survey.worktrees.insert(path.clone(), followed.branch.clone());
            let Some(name) = &followed.branch else { continue };
            let Some(row) = survey.branches.get_mut(name) else { continue };
            let status = followed.status.get_or_insert_with(|| followed.reader.read(path));
            match status {
                Ok(status) => {
                    row.uncommitted = status.uncommitted.len().try_into().unwrap_or(u32::MAX);
                    row.changed = row.changed.max(status.edited);
                }
                // What cannot be read may hold work.
                Err(_) => row.uncommitted = 1,
            }
            let contents = status.as_ref().map(|status| status.contents.clone());
            survey.contents.insert(name.clone(), contents.map_err(Clone::clone));
        }
        survey
    }

    fn read_refs(&mut self) -> Result<(Checkout, BTreeMap<String, Branch>)> {
        let repo = layout::open(&self.path)?;
        self.watches.watch_git_folder(repo.common_dir());
        let layout = Layout::read(&repo, self.chosen_base.as_deref())?;
        let stamp = |path: &Path| path.metadata().ok().as_ref().map(Stamp::of);
        let excludes = stamp(&repo.common_dir().join("info/exclude"));
        let mut before = std::mem::take(&mut self.worktrees);
        for Worktree { path, branch, index, .. } in layout.worktrees.iter().filter(|w| w.present) {
            let mut followed = before.remove(path).unwrap_or_else(|| {
                self.last_tag += 1;
                Followed::new(self.last_tag)
            });
            let head = branch.as_ref().and_then(|name| layout.branches.get(name)).copied();
            followed.branch.clone_from(branch);
            followed.depend_on(Inputs { head, index: stamp(index), excludes });
            self.worktrees.insert(path.clone(), followed);
        }
        before.values().for_each(|gone| self.watches.forget_worktree(gone.tag));
        let checkout = Checkout {
            path: self.path.display().to_string(),
            base: layout.base.clone(),
            problem: layout.start_point().err().map(|failure| failure.to_string()),
        };
        Ok((checkout, self.lister.list(&repo, &layout)))
    }

    fn unreadable(&mut self, problem: String) -> Survey {
        for gone in std::mem::take(&mut self.worktrees).values() {
            self.watches.forget_worktree(gone.tag);
        }
        self.watches.await_return(&self.path.join(".git"));
        let checkout = Checkout {
            path: self.path.display().to_string(),
            base: self.chosen_base.clone().unwrap_or_default(),
            problem: Some(problem),
        };
        Survey { checkout, ..Survey::default() }
    }
}

impl Followed {
    fn new(tag: Tag) -> Self {
        let (inputs, reader) = Default::default();
        Self { tag, branch: None, inputs, reader, status: None, is_watched: false }
    }

    fn depend_on(&mut self, inputs: Inputs) {
        if inputs != self.inputs {
            // A commit can start tracking files in an ignored folder.
            self.is_watched &=
                inputs.excludes == self.inputs.excludes && inputs.head == self.inputs.head;
            (self.inputs, self.status) = (inputs, None);
        }
    }

    /// Brings the watches up to date, and drops the status if the events bear on it.
    fn keep_watching(&mut self, root: &Path, touched: &Touched, watches: &mut Watches) {
        let paths = match touched.worktrees.get(&self.tag) {
            _ if touched.everything || !self.is_watched => None,
            Some(paths) => paths.as_ref(),
            None => return,
        };
        let watched = gix::open(root).and_then(|repo| {
            let rules = &mut IgnoreRules::read(&repo, root)?;
            Ok(match paths {
                Some(paths) => watches.follow(self.tag, paths, rules),
                None => {
                    watches.watch_worktree(self.tag, rules);
                    true
                }
            })
        });
        self.is_watched = watched.is_ok();
        if watched.unwrap_or(true) {
            self.status = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, time::Duration};

    use super::*;
    use crate::repos::scratch::Scratch;

    /// Scans after each event, and only then, until the survey is as `wanted`.
    async fn until(
        (scanner, events): &mut (Scanner, Arc<Events>),
        wanted: impl Fn(&Survey) -> bool,
    ) -> Survey {
        loop {
            let arrival = tokio::time::timeout(Duration::from_secs(30), events.arrived.notified());
            arrival.await.expect("no event came");
            let touched = std::mem::take(&mut *events.touched.lock());
            let survey = scanner.scan(&touched, None, None);
            if wanted(&survey) {
                return survey;
            }
        }
    }

    #[tokio::test]
    async fn events_keep_the_survey_current_and_spare_untouched_worktrees() {
        let repo = Scratch::new();
        let events = Arc::<Events>::default();
        let watched = &mut (Scanner::new(repo.path.clone(), events.clone()), events);
        let first = watched.0.scan(&Touched::default(), None, None);
        let side = |survey: &Survey| survey.branches.get("side").cloned().unwrap_or_default();

        repo.git(&["worktree", "add", "-b", "side", "../side"]);
        until(watched, |survey| side(survey).worktree.is_some()).await;
        repo.write("../side/new/deep/one", "");
        until(watched, |survey| side(survey).uncommitted == 1).await;
        repo.write("../side/new/deep/two", "");
        until(watched, |survey| side(survey).uncommitted == 2).await;
        repo.git(&["-C", "../side", "add", "."]);
        repo.git(&["-C", "../side", "commit", "-m", "two files"]);
        let last = until(watched, |s| (side(s).uncommitted, side(s).ahead) == (0, 1)).await;
        let main = |survey: &Survey| survey.contents["main"].clone().unwrap();
        assert!(Arc::ptr_eq(&main(&first), &main(&last)));

        fs::remove_dir_all(repo.path.join("../side")).unwrap();
        until(watched, |survey| side(survey).worktree.is_none()).await;
        let away = repo.path.with_file_name("away");
        fs::rename(&repo.path, &away).unwrap();
        until(watched, |survey| survey.checkout.problem.is_some()).await;
        fs::rename(&away, &repo.path).unwrap();
        until(watched, |survey| survey.checkout.problem.is_none()).await;
        repo.write("back", "");
        until(watched, |survey| survey.branches["main"].uncommitted == 1).await;
    }
}

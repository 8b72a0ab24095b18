//! File events for one checkout, gathered into what needs reading again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use gix::{bstr::ByteSlice, index::entry::Mode};
use notify::{
    ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Past this many touched paths in a worktree, all of it counts as touched.
const MOST_PATHS: usize = 4096;

/// Says whose watch an event came from: [`GIT_FOLDER`], or a number given to a worktree.
pub(super) type Tag = u64;
const GIT_FOLDER: Tag = 0;

/// What has happened since the last scan.
#[derive(Default)]
pub(super) struct Touched {
    /// Events were lost.
    pub everything: bool,
    pub refs: bool,
    /// `None` for too many to list.
    pub worktrees: BTreeMap<Tag, Option<BTreeSet<PathBuf>>>,
}

#[derive(Default)]
pub(super) struct Events {
    pub touched: Mutex<Touched>,
    pub arrived: Notify,
}

impl Events {
    fn note(&self, event: notify::Result<Event>) {
        let mut touched = self.touched.lock();
        let source = event.ok().filter(|event| !event.need_rescan());
        match source.and_then(|event| Some((event.user_data()?, event.paths))) {
            None => touched.everything = true,
            Some((GIT_FOLDER, paths)) if paths.iter().all(|path| is_lock(path)) => return,
            Some((GIT_FOLDER, _)) => touched.refs = true,
            Some((tag, paths)) => {
                let listed = touched.worktrees.entry(tag).or_insert(Some(BTreeSet::new()));
                match listed {
                    Some(listed) if listed.len() < MOST_PATHS => listed.extend(paths),
                    _ => *listed = None,
                }
            }
        }
        self.arrived.notify_one();
    }
}

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

pub(super) struct Watches {
    watcher: Option<RecommendedWatcher>,
    folders: BTreeMap<PathBuf, Tag>,
    /// The folder above a checkout that cannot be read.
    awaited: Option<PathBuf>,
}

impl Watches {
    pub fn new(events: Arc<Events>) -> Self {
        // Without the mask, a scan's own reads would be events.
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE)
            .with_follow_symlinks(false);
        let watcher = RecommendedWatcher::new(move |event| events.note(event), config);
        let watcher = watcher.inspect_err(|error| tracing::warn!("cannot watch files: {error}"));
        Self { watcher: watcher.ok(), folders: BTreeMap::new(), awaited: None }
    }

    /// The system had no watches left, so changes show only by looking.
    pub fn is_blind(&self) -> bool {
        self.watcher.is_none()
    }

    pub fn watch_git_folder(&mut self, git: &Path) {
        if let Some(above) = self.awaited.take() {
            self.remove(&above);
        }
        self.add(git, RecursiveMode::NonRecursive, GIT_FOLDER);
        for inner in ["refs", "worktrees", "info"] {
            self.add(&git.join(inner), RecursiveMode::Recursive, GIT_FOLDER);
        }
    }

    /// Watches the nearest folder that is left of `git`, to notice it coming back.
    pub fn await_return(&mut self, git: &Path) {
        let nearest = git.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned);
        if let Some(before) = self.awaited.take().filter(|before| Some(before) != nearest.as_ref())
        {
            self.remove(&before);
        }
        if let Some(nearest) = &nearest {
            self.add(nearest, RecursiveMode::NonRecursive, GIT_FOLDER);
        }
        self.awaited = nearest;
    }

    /// Watches every folder of a worktree that git does not ignore, and no other.
    pub fn watch_worktree(&mut self, tag: Tag, rules: &mut IgnoreRules<'_>) {
        let watched = self.descend(tag, rules.root.to_owned(), rules);
        self.forget(|folder, owner| owner == tag && !watched.contains(folder));
    }

    /// Follows folders that came and went. False if every path was one that git ignores.
    pub fn follow(
        &mut self,
        tag: Tag,
        paths: &BTreeSet<PathBuf>,
        rules: &mut IgnoreRules<'_>,
    ) -> bool {
        if paths.iter().any(|path| path.ends_with(".gitignore")) {
            self.watch_worktree(tag, rules);
            return true;
        }
        let mut matters = false;
        for path in paths {
            let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
            if !is_folder && self.folders.contains_key(path) {
                self.forget(|folder, owner| owner == tag && folder.starts_with(path));
            }
            if !rules.ignores(path, is_folder) {
                matters = true;
                if is_folder {
                    self.descend(tag, path.clone(), rules);
                }
            }
        }
        matters
    }

    pub fn forget_worktree(&mut self, tag: Tag) {
        self.forget(|_, owner| owner == tag);
    }

    /// Each folder is watched before it is listed, so nothing made in between is missed.
    fn descend(
        &mut self,
        tag: Tag,
        top: PathBuf,
        rules: &mut IgnoreRules<'_>,
    ) -> BTreeSet<PathBuf> {
        let (mut waiting, mut watched) = (vec![top], BTreeSet::new());
        while let Some(folder) = waiting.pop().filter(|_| !self.is_blind()) {
            if rules.is_another_repository(&folder) {
                continue;
            }
            self.add(&folder, RecursiveMode::NonRecursive, tag);
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            waiting.extend(inner.map(|entry| entry.path()).filter(|p| !rules.ignores(p, true)));
            self.folders.insert(folder.clone(), tag);
            watched.insert(folder);
        }
        watched
    }

    fn add(&mut self, folder: &Path, mode: RecursiveMode, tag: Tag) {
        let Some(watcher) = &mut self.watcher else { return };
        let added = watcher.watch_with(folder, WatchPathConfig::new(mode).with_user_data(tag));
        // Any other failure is a folder that has gone, which the one above it reports.
        if added.is_err_and(|error| matches!(error.kind, ErrorKind::MaxFilesWatch)) {
            tracing::warn!("no file watches are left; raise fs.inotify.max_user_watches");
            self.watcher = None;
        }
    }

    fn forget(&mut self, mut unwanted: impl FnMut(&Path, Tag) -> bool) {
        let gone: Vec<_> = self.folders.extract_if(.., |path, tag| unwanted(path, *tag)).collect();
        gone.iter().for_each(|(folder, _)| self.remove(folder));
    }

    fn remove(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher {
            // A deleted folder's watch has already gone with it.
            let _ = watcher.unwatch(folder);
        }
    }
}

pub(super) struct IgnoreRules<'repo> {
    root: &'repo Path,
    index: gix::worktree::Index,
    excludes: gix::AttributeStack<'repo>,
}

impl<'repo> IgnoreRules<'repo> {
    pub fn read(repo: &'repo gix::Repository, root: &'repo Path) -> gix::Result<Self> {
        let index = repo.index_or_empty()?;
        let source = gix::worktree::stack::state::ignore::Source::WorktreeThenIdMappingIfNotSkipped;
        let excludes = repo.excludes(&index, None, source)?;
        Ok(Self { root, index, excludes })
    }

    /// A pattern does not hide what is tracked.
    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(relative) = self.relative(path) else { return false };
        if path.ends_with(".git") {
            return true;
        }
        let name = relative.as_os_str().as_encoded_bytes().as_bstr();
        let mode = if is_folder { Mode::DIR } else { Mode::FILE };
        self.excludes.at_path(relative, Some(mode)).is_ok_and(|found| found.is_excluded())
            && self.index.entry_by_path(name).is_none()
            && !self.index.path_is_directory(name)
    }

    /// One that is not a submodule, such as a worktree kept inside the main one.
    fn is_another_repository(&self, folder: &Path) -> bool {
        self.relative(folder).is_some_and(|relative| {
            let name = relative.as_os_str().as_encoded_bytes().as_bstr();
            folder.join(".git").exists() && self.index.entry_by_path(name).is_none()
        })
    }

    fn relative<'path>(&self, path: &'path Path) -> Option<&'path Path> {
        path.strip_prefix(self.root).ok().filter(|relative| !relative.as_os_str().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repos::scratch::Scratch;

    #[test]
    fn ignored_folders_are_unwatched_unless_they_hold_tracked_files() {
        let repo = Scratch::new();
        for file in ["src/deep/a", "ignored/big/b", "src/ignored/kept"] {
            repo.write(file, "");
        }
        repo.git(&["add", "--force", "src/ignored/kept"]);
        repo.git(&["worktree", "add", "inner"]);
        let opened = repo.open();
        let rules = &mut IgnoreRules::read(&opened, &repo.path).unwrap();
        let mut watches = Watches::new(Arc::default());
        watches.watch_worktree(1, rules);
        let expected = ["", "src", "src/deep", "src/ignored"].map(|name| repo.path.join(name));
        assert_eq!(watches.folders.keys().cloned().collect::<Vec<_>>(), expected);

        let mut matters = |name| watches.follow(1, &[repo.path.join(name)].into(), rules);
        assert!(!matters("x.tmp") && !matters("ignored"));
        assert!(matters("src/ignored/kept") && matters("new"));
    }

    #[test]
    fn too_many_paths_or_lost_events_widen_the_rescan() {
        let events = Events::default();
        for number in 0..=MOST_PATHS {
            events.note(Ok(Event::default().add_path(number.to_string().into()).set_user_data(7)));
        }
        assert_eq!(events.touched.lock().worktrees, [(7, None)].into());
        assert!(!events.touched.lock().everything);
        events.note(Ok(Event::default().set_flag(notify::event::Flag::Rescan)));
        assert!(events.touched.lock().everything);
    }
}

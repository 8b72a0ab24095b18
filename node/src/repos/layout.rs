//! A repository's branches, base and worktrees, as its refs have them now.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gix::{ObjectId, Repository, bstr::ByteSlice, remote::Direction};
use muster_shared::{Code, Context, Failure, Result};

const USUAL_BASES: [&str; 3] = ["main", "master", "trunk"];

pub(crate) struct Layout {
    /// The main worktree.
    pub root: PathBuf,
    /// Local branches whose names are UTF-8.
    pub branches: BTreeMap<String, ObjectId>,
    /// The remote that the base comes from.
    pub remote: Option<String>,
    pub base: String,
    /// The remote's base, unless the local one already contains it.
    pub base_tip: Option<ObjectId>,
    pub worktrees: Vec<Worktree>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Worktree {
    pub path: PathBuf,
    /// `None` while HEAD is detached.
    pub branch: Option<String>,
    pub index: PathBuf,
    /// False when git still lists it but its folder is gone, or is still being filled.
    pub present: bool,
}

/// Opens the main worktree at `path`.
pub(crate) fn open(path: &Path) -> Result<Repository> {
    if !path.join(".git").exists() {
        let message = format!("there is no longer a repository at {}", path.display());
        return Err(Failure::new(Code::NotFound, message)
            .hint("put it back, or run `muster project add` where it is now"));
    }
    gix::open(path).attempting(format_args!("read the repository at {}", path.display()))
}

impl Layout {
    /// `chosen_base` is the project's setting.
    pub fn read(repo: &Repository, chosen_base: Option<&str>) -> Result<Self> {
        let root = usable_root(repo)?;
        let reading = format!("read the repository at {}", root.display());
        let branches = tips_under(repo, "refs/heads/").attempting(&reading)?;
        if branches.is_empty() {
            return Err(Failure::new(Code::Invalid, format!("{} has no commits", root.display()))
                .hint("make one there: `git commit --allow-empty -m \"First commit\"`"));
        }
        let remotes = repo.remote_names();
        let remote = remotes.iter().find(|name| name.as_bstr() == "origin").or(remotes.first());
        let remote = remote.map(ToString::to_string);
        let base = match chosen_base {
            Some(chosen) => chosen.to_owned(),
            None => default_base(repo, remote.as_deref(), &branches),
        };
        let fetched = remote.as_ref().and_then(|r| tip(repo, &format!("refs/remotes/{r}/{base}")));
        let base_tip = match (branches.get(&base).copied(), fetched) {
            (Some(local), Some(fetched))
                if repo
                    .merge_base(local, fetched)
                    .is_ok_and(|common| common.is_some_and(|c| c == fetched)) =>
            {
                Some(local)
            }
            (local, fetched) => fetched.or(local),
        };
        let worktrees = worktrees(repo, &root).attempting(&reading)?;
        Ok(Self { root, branches, remote, base, base_tip, worktrees })
    }

    pub fn worktree_of(&self, branch: &str) -> Option<&Worktree> {
        self.worktrees.iter().find(|tree| tree.present && tree.branch.as_deref() == Some(branch))
    }

    pub fn start_point(&self) -> Result<ObjectId> {
        self.base_tip.ok_or_else(|| {
            Failure::new(Code::NotFound, format!("the base branch {} does not exist", self.base))
                .hint("name another with `muster project set PROJECT --base BRANCH`")
        })
    }
}

fn usable_root(repo: &Repository) -> Result<PathBuf> {
    let Some(root) = repo.workdir().filter(|_| !repo.is_bare()) else {
        let message = format!("{} is a bare repository", repo.git_dir().display());
        return Err(Failure::new(Code::Invalid, message).hint("clone it, and add the clone"));
    };
    let storage = repo.config_snapshot().string("extensions.refStorage");
    if storage.is_some_and(|format| format == "reftable") {
        let message = format!("{} keeps its refs in a reftable", root.display());
        return Err(Failure::new(Code::Invalid, message)
            .hint("convert it with `git refs migrate --ref-format=files`"));
    }
    root.canonicalize().attempting(format_args!("find {}", root.display()))
}

fn default_base(
    repo: &Repository,
    remote: Option<&str>,
    branches: &BTreeMap<String, ObjectId>,
) -> String {
    let remote_head = || {
        let prefix = format!("refs/remotes/{}/", remote?);
        let head = repo.find_reference(format!("{prefix}HEAD").as_str()).ok()?;
        let target = head.target().try_name()?.as_bstr().to_string();
        tip(repo, &target).and(target.strip_prefix(&prefix).map(str::to_owned))
    };
    let usual = || USUAL_BASES.into_iter().find(|name| branches.contains_key(*name));
    remote_head()
        .or_else(|| usual().map(str::to_owned))
        .or_else(|| current_branch(repo).filter(|name| branches.contains_key(name)))
        .or_else(|| branches.keys().next().cloned())
        .unwrap_or_default()
}

fn worktrees(repo: &Repository, root: &Path) -> gix::Result<Vec<Worktree>> {
    let describe = |repo: &Repository, path, present| Worktree {
        path,
        branch: current_branch(repo),
        index: repo.index_path(),
        present,
    };
    let linked = repo.worktrees()?.into_iter().filter_map(|proxy| {
        let path = proxy.base().ok()?;
        let filling = proxy.lock_reason().is_some_and(|reason| reason.trim() == b"initializing");
        let present = !filling && path.join(".git").exists();
        let linked = proxy.into_repo_with_possibly_inaccessible_worktree().ok()?;
        Some(describe(&linked, path.canonicalize().unwrap_or(path), present))
    });
    Ok(std::iter::once(describe(repo, root.to_owned(), true)).chain(linked).collect())
}

pub(super) fn current_branch(repo: &Repository) -> Option<String> {
    let head = repo.head_name().ok()??;
    head.as_bstr().to_str().ok()?.strip_prefix("refs/heads/").map(str::to_owned)
}

/// The refs below `prefix`, by the rest of their names. Broken ones are left out, as git does.
pub(crate) fn tips_under(
    repo: &Repository,
    prefix: &str,
) -> gix::Result<BTreeMap<String, ObjectId>> {
    let references = repo.references()?;
    let named = references.prefixed(prefix)?.flatten().filter_map(|reference| {
        let name = reference.name().as_bstr().to_str().ok()?.strip_prefix(prefix)?;
        Some((name.to_owned(), reference.try_id()?.detach()))
    });
    Ok(named.collect())
}

fn tip(repo: &Repository, full_name: &str) -> Option<ObjectId> {
    Some(repo.find_reference(full_name).ok()?.peel_to_id().ok()?.detach())
}

pub(super) fn upstream_tip(repo: &Repository, branch: &str) -> Option<ObjectId> {
    let local = repo.find_reference(format!("refs/heads/{branch}").as_str()).ok()?;
    let upstream = local.remote_tracking_ref_name(Direction::Fetch)?.ok()?;
    tip(repo, upstream.as_bstr().to_str().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repos::scratch::Scratch;

    #[test]
    fn the_base_is_the_setting_then_the_remotes_then_a_usual_name_then_the_current_branch() {
        let repo = Scratch::new();
        let base = |chosen| Layout::read(&repo.open(), chosen).unwrap().base;
        repo.git(&["branch", "--move", "work"]);
        repo.git(&["branch", "aside"]);
        assert_eq!(base(None), "work");
        repo.git(&["branch", "trunk"]);
        assert_eq!(base(None), "trunk");
        repo.git(&["remote", "add", "origin", "../elsewhere"]);
        repo.git(&["update-ref", "refs/remotes/origin/develop", "HEAD"]);
        repo.git(&["remote", "set-head", "origin", "develop"]);
        assert_eq!(base(None), "develop");
        assert_eq!(base(Some("aside")), "aside");
    }

    #[test]
    fn work_starts_from_the_remotes_base_unless_the_local_one_contains_it() {
        let repo = Scratch::new();
        let start = || Layout::read(&repo.open(), None).unwrap().start_point().unwrap().to_string();
        repo.git(&["remote", "add", "origin", "../elsewhere"]);
        repo.commit();
        repo.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
        repo.commit();
        assert_eq!(start(), repo.git(&["rev-parse", "main"]));
        repo.git(&["reset", "--hard", "HEAD~2"]);
        repo.commit();
        assert_eq!(start(), repo.git(&["rev-parse", "origin/main"]));
    }
}

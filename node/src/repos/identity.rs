//! Which repository a folder is in, and its name across machines.

use std::path::Path;

use gix::{Repository, remote::Direction};
use muster_shared::{Code, Context, Failure, ProjectId, Result, methods};

use super::layout::{self, Layout};

pub(super) fn resolve(folder: &Path) -> Result<Option<methods::Repository>> {
    let reading = format!("read the repository at {}", folder.display());
    let folder = folder.canonicalize().attempting(&reading)?;
    let has_git = |above: &Path| above.join(".git").is_file() || above.join(".git/HEAD").exists();
    let here = match gix::discover(&folder) {
        Err(_) if !folder.ancestors().any(has_git) => return Ok(None),
        found => found.attempting(&reading)?,
    };
    let main = here.main_repo().attempting(&reading)?;
    let layout = Layout::read(&main, None)?;
    let path = layout.root.to_str().ok_or_else(|| {
        Failure::new(Code::Invalid, format!("the path {} is not UTF-8", layout.root.display()))
            .hint("rename the folder")
    })?;
    let id = match layout.remote.as_deref().and_then(|remote| remote_id(&main, remote)) {
        Some(id) => id,
        None => root_commit(&main, &layout).attempting(&reading)?,
    };
    let branch = layout::current_branch(&here);
    Ok(Some(methods::Repository { id, path: path.to_owned(), branch }))
}

fn remote_id(repo: &Repository, name: &str) -> Option<ProjectId> {
    // `insteadOf` may expand a shorthand, or may point at a mirror on this disk.
    let spellings = [repo.try_find_remote(name), repo.try_find_remote_without_url_rewrite(name)];
    spellings.into_iter().find_map(|remote| normalise(remote?.ok()?.url(Direction::Fetch)?))
}

/// `host/path`. The port goes too, since ssh and https differ in it. A remote on this disk gives
/// nothing, because its path means nothing on another machine.
fn normalise(url: &gix::Url) -> Option<ProjectId> {
    let host = url.host().filter(|_| url.scheme != gix::url::Scheme::File)?;
    let path = url.path.to_string();
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
    Some(format!("{host}/{path}").to_lowercase().into())
}

fn root_commit(repo: &Repository, layout: &Layout) -> gix::Result<ProjectId> {
    let tip = layout.base_tip.or(layout.branches.values().next().copied());
    let mut root = String::new();
    if let Some(commit) = repo.rev_walk(tip).first_parent_only().all()?.last() {
        root = commit?.id.to_string();
    }
    Ok(root.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repos::scratch::Scratch;

    #[test]
    fn every_spelling_of_a_remote_agrees() {
        let repo = Scratch::new();
        repo.git(&["config", "url.https://example.test/.insteadOf", "ex:"]);
        for url in [
            "git@example.test:team/app.git",
            "example.test:/team/app",
            "ssh://git@example.test:2222/team/app.git",
            "https://me:secret@Example.test/Team/app.git/",
            "http://example.test/team/app/",
            "ex:team/app",
        ] {
            repo.git(&["config", "remote.origin.url", url]);
            let found = resolve(&repo.path).unwrap().unwrap();
            assert_eq!(found.id.as_str(), "example.test/team/app", "{url}");
        }
    }

    #[test]
    fn a_linked_worktree_and_a_local_clone_share_the_root_commit() {
        let repo = Scratch::new();
        let root = repo.git(&["rev-parse", "HEAD"]);
        repo.write("deep/file", "");
        repo.commit();
        repo.git(&["worktree", "add", "-b", "side", "../linked"]);
        repo.git(&["clone", ".", "../clone"]);
        let linked = resolve(&repo.path.join("../linked/deep")).unwrap().unwrap();
        assert_eq!(linked.id.as_str(), root);
        assert_eq!(Path::new(&linked.path), repo.path);
        assert_eq!(linked.branch.as_deref(), Some("side"));
        assert_eq!(resolve(&repo.path.join("../clone")).unwrap().unwrap().id, linked.id);
    }

    #[test]
    fn what_cannot_be_a_project_says_why() {
        let repo = Scratch::without_commits();
        assert_eq!(resolve(repo.path.parent().unwrap()), Ok(None));
        assert!(resolve(&repo.path).unwrap_err().message.contains("no commits"));
        repo.git(&["init", "--bare", "../bare"]);
        assert!(resolve(&repo.path.join("../bare")).unwrap_err().message.contains("is a bare"));
    }
}

//! Git repositories on a scratch host.

use std::path::{Path, PathBuf};

use crate::{Host, Run};

pub struct Repo {
    host: Host,
    path: PathBuf,
}

impl Repo {
    /// `~/NAME`, with no commits and no remote.
    pub fn empty(host: &Host, name: &str) -> Self {
        host.command("git").args(["init", "--quiet", "--", name]).run().ok();
        Self::at(host, host.path(name))
    }

    /// `~/NAME`, with one commit on `main` and no remote.
    pub fn new(host: &Host, name: &str) -> Self {
        let repo = Self::empty(host, name);
        repo.commit("README.md", &format!("# {name}\n"));
        repo
    }

    /// Like [`Repo::new`], and pushed to a bare origin in `~/origins`.
    pub fn with_origin(host: &Host, name: &str) -> Self {
        let repo = Self::new(host, name);
        let origin = Self::at(host, host.path(format!("origins/{name}.git")));
        repo.git(&["init", "--quiet", "--bare", origin.path_str()]);
        repo.git(&["remote", "add", "origin", origin.path_str()]);
        repo.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
        repo.git(&["remote", "set-head", "origin", "main"]);
        repo
    }

    /// A checkout that is already there, such as a task's worktree.
    pub fn at(host: &Host, path: impl Into<PathBuf>) -> Self {
        Self { host: host.clone(), path: path.into() }
    }

    /// The bare repository that this one pushes to.
    pub fn origin(&self) -> Self {
        Self::at(&self.host, self.git(&["remote", "get-url", "origin"]))
    }

    /// A clone of this repository's origin at `~/NAME`, on any host.
    pub fn clone_to(&self, host: &Host, name: &str) -> Self {
        host.command("git")
            .args(["clone", "--quiet", "--", self.origin().path_str(), name])
            .run()
            .ok();
        Self::at(host, host.path(name))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_str(&self) -> &str {
        self.path.to_str().expect("scratch paths are UTF-8")
    }

    /// Runs git here, requires success, and returns its output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.host.command("git").current_dir(&self.path).args(args).run().ok()
    }

    pub fn write(&self, file: &str, contents: &str) {
        crate::host::write(&self.path.join(file), contents);
    }

    /// Writes a file, commits it, and returns the commit's id.
    #[track_caller]
    pub fn commit(&self, file: &str, contents: &str) -> String {
        self.write(file, contents);
        self.git(&["add", "--", file]);
        self.git(&["commit", "--quiet", "--message", &format!("Write {file}")]);
        self.git(&["rev-parse", "HEAD"])
    }
}

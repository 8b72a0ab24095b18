//! A real repository for tests.

use std::{fs, path::PathBuf, process::Command};

pub(crate) struct Scratch {
    pub path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Scratch {
    pub fn without_commits() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&path).unwrap();
        let repo = Self { path, _folder: folder };
        repo.git(&["init", "-b", "main"]);
        repo.git(&["config", "user.name", "Test"]);
        repo.git(&["config", "user.email", "test@example.test"]);
        repo
    }

    pub fn new() -> Self {
        let repo = Self::without_commits();
        repo.write(".gitignore", "ignored/\n*.tmp\n");
        repo.commit();
        repo
    }

    pub fn try_git(&self, arguments: &[&str]) -> Result<String, String> {
        let mut git = Command::new("git");
        git.current_dir(&self.path).args(arguments).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = git.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).unwrap()
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", &fastrand::u64(..).to_string()]);
    }

    pub fn open(&self) -> gix::Repository {
        gix::open(&self.path).unwrap()
    }
}

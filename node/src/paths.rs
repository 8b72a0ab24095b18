//! Finding the folders and programs that people name.

use std::{
    env,
    path::{Path, PathBuf},
};

use muster_shared::{Code, Failure, Result, text};
use rustix::fs::{Access, access};

/// The folder that `path` names. `~` and relative paths start from the home folder, the default.
pub(crate) fn folder(path: Option<&str>) -> Result<PathBuf> {
    let home = env::home_dir().unwrap_or_else(|| "/".into());
    let Some(path) = path else {
        return Ok(home.canonicalize().unwrap_or_else(|_| "/".into()));
    };
    let joined = home.join(Path::new(path).strip_prefix("~").unwrap_or(Path::new(path)));
    joined.canonicalize().ok().filter(|found| found.is_dir()).ok_or_else(|| missing_folder(&joined))
}

pub(crate) fn missing_folder(path: &Path) -> Failure {
    let shown = text::one_line(&path.to_string_lossy(), 300);
    Failure::new(Code::NotFound, format!("there is no folder {shown} on this machine"))
        .hint("check the path, or name the machine that has it with `-m`")
}

/// The executable that a pane started in `cwd` would run for `name`.
pub(crate) fn find_program(name: &str, cwd: &Path) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    if name.contains('/') {
        return Some(cwd.join(name)).filter(runs);
    }
    if name == "muster" {
        return muster_shared::daemon::program().ok().map(Into::into);
    }
    env::split_paths(&search_path()).map(|folder| cwd.join(folder).join(name)).find(runs)
}

pub(crate) fn search_path() -> std::ffi::OsString {
    env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into())
}

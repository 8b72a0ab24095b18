//! Finding the folders and programs that people name.

use std::{
    env,
    fs::File,
    io::Read,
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

/// The program that a script's first line names, if there is no such file.
pub(crate) fn missing_interpreter(script: &Path, cwd: &Path) -> Option<String> {
    const READ_BY_KERNEL: u64 = 256;
    let mut start = Vec::new();
    File::open(script).ok()?.take(READ_BY_KERNEL).read_to_end(&mut start).ok()?;
    let line =
        str::from_utf8(start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?).ok()?;
    let interpreter = line.split([' ', '\t']).find(|word| !word.is_empty())?;
    (!cwd.join(interpreter).exists()).then(|| interpreter.to_owned())
}

/// Whether `name` is a path from the folder that it is run in.
pub(crate) fn depends_on_folder(name: &str) -> bool {
    name.contains('/') && !name.starts_with('/')
}

/// The node's `PATH`, and then where programs are installed without root.
pub(crate) fn search_path() -> std::ffi::OsString {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let own = env::home_dir().map(|home| home.join(".local/bin"));
    if let Some(own) = own.filter(|own| env::split_paths(&path).all(|folder| folder != *own)) {
        path.extend([":".into(), own.into_os_string()]);
    }
    path
}

//! What a test needs from the machine, and the named skip when it is not there.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{agents, namespaces};

/// Where scratch hosts look for programs, after their own `~/tools`.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// Every [`Host`](crate::Host) needs these, so [`needs!`](crate::needs) always checks them.
    Namespaces,
    /// The real `claude`, `codex`, `gemini` and `opencode`.
    Agents,
    /// A [`Cable`](crate::Cable).
    Network,
    /// An [`Sshd`](crate::Sshd), and a cable to reach it by.
    Ssh,
    /// A program in the system's folders.
    Program(&'static str),
}

/// The first line of every test: `needs!()`, or `needs!(Agents, Ssh, Program("vim"))`.
/// Where something is missing, the test is named as skipped and returns.
#[macro_export]
macro_rules! needs {
    ($($need:ident $(($program:expr))?),* $(,)?) => {
        let test = ::std::any::type_name_of_val(&|| ()).trim_end_matches("::{{closure}}");
        if $crate::skipped(test, &[$crate::Need::Namespaces $(, $crate::Need::$need $(($program))?)*]) {
            return;
        }
    };
}

impl Need {
    /// What this machine lacks, if anything.
    pub fn missing(self) -> Option<String> {
        let first_missing =
            |names: &[&'static str]| names.iter().find_map(|name| Need::Program(name).missing());
        match self {
            Need::Namespaces => first_missing(&["unshare", "hostname", "ip", "git"])
                .or_else(|| (!namespaces::permitted()).then(|| "root or a user namespace".into())),
            Need::Agents => agents::programs().err(),
            Need::Network => first_missing(&["nft"]),
            Need::Ssh => first_missing(&["nft", "sshd", "ssh", "ssh-keygen"])
                .or_else(|| (!namespaces::has_every_user()).then(|| "real root, for sshd".into())),
            Need::Program(name) => env::split_paths(SYSTEM_PATH)
                .all(|dir| !dir.join(name).is_file())
                .then(|| name.into()),
        }
    }
}

/// Whether `test` has to be skipped. A skip is printed and added to `$MUSTER_TEST_SKIPS`; under `CI=true` it fails.
pub fn skipped(test: &str, needs: &[Need]) -> bool {
    let Some(missing) = needs.iter().find_map(|need| need.missing()) else { return false };
    assert!(
        env::var("CI").as_deref() != Ok("true"),
        "{test} needs {missing}, and CI skips nothing"
    );
    let line = format!("{test} needs {missing}\n");
    // Not `eprintln!`, which the test harness hides when a test passes.
    let _ = write!(std::io::stderr(), "SKIPPED: {line}");
    if let Some(list) = env::var_os("MUSTER_TEST_SKIPS") {
        let mut list = fs::File::options()
            .append(true)
            .create(true)
            .open(list)
            .expect("open the list of skips");
        list.write_all(line.as_bytes()).expect("record the skip");
    }
    true
}

/// Where `tests/run` installs what is not a system package.
pub fn tools_dir() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools");
    env::var_os("MUSTER_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

/// Finds a program on this process's own `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

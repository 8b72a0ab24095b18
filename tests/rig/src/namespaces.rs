//! The Linux namespaces behind a scratch host: its own network, host name and account database.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use crate::needs::SYSTEM_PATH;

/// Sets the namespaces up and holds them until its input closes, then ends every process inside.
/// Being a process of its own, it does so even when the test is killed.
const HOLDER: &str = r#"
set -e
ip link set lo up
hostname "$1"
mount -n --bind "$2/passwd" /etc/passwd
mount -n --bind "$2/hosts" /etc/hosts
mount -n -t tmpfs -o mode=755 tmpfs /run
mount -n -t tmpfs -o mode=755 tmpfs /var/log
echo ready
set +e
read -r _
rounds=1000 found=yes
while [ "$found" ] && [ $((rounds -= 1)) -gt 0 ]; do
    found=
    for process in /proc/[0-9]*; do
        [ "$process" != /proc/$$ ] && [ "$process/ns/uts" -ef /proc/$$/ns/uts ] || continue
        kill -9 "${process#/proc/}" 2>/dev/null && found=yes
    done
done
"#;

pub(crate) struct Namespaces {
    holder: Child,
    door: Door,
}

/// A way into a host's namespaces.
#[derive(Clone)]
pub(crate) struct Door {
    network: Arc<File>,
    mounts: Arc<File>,
    host_name: Arc<File>,
}

impl Namespaces {
    /// `etc` holds the `passwd` and `hosts` files that the host sees.
    pub fn create(host_name: &str, etc: &Path) -> Self {
        let mut holder = unshare()
            .args(["sh", "-c", HOLDER, "rig-host", host_name])
            .arg(etc)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("run unshare");
        let said = BufReader::new(holder.stdout.take().expect("piped"))
            .lines()
            .next()
            .and_then(Result::ok);
        assert_eq!(
            said.as_deref(),
            Some("ready"),
            "cannot make namespaces here; run the tests with tests/run"
        );
        let open = |kind| {
            Arc::new(
                File::open(format!("/proc/{}/ns/{kind}", holder.id())).expect("open a namespace"),
            )
        };
        let door = Door { network: open("net"), mounts: open("mnt"), host_name: open("uts") };
        Self { holder, door }
    }

    pub fn door(&self) -> &Door {
        &self.door
    }

    pub fn holder_pid(&self) -> u32 {
        self.holder.id()
    }

    pub fn pids(&self) -> Vec<u32> {
        let ours = self.door.host_name.metadata().expect("stat a namespace").ino();
        let inside = |pid: &u32| {
            fs::metadata(format!("/proc/{pid}/ns/uts")).is_ok_and(|theirs| theirs.ino() == ours)
        };
        let processes = fs::read_dir("/proc").expect("list /proc").flatten();
        let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| *pid != self.holder.id()).filter(inside).collect()
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // `wait` closes the holder's input first.
        let _ = self.holder.wait();
    }
}

impl Door {
    /// Makes `command` start inside.
    pub fn admit(&self, command: &mut Command) {
        let door = self.clone();
        let enter_all = move || {
            // Entering a mount namespace resets the working directory.
            let mut directory = [0; libc::PATH_MAX as usize];
            // SAFETY: the buffer is as long as stated.
            if unsafe { libc::getcwd(directory.as_mut_ptr(), directory.len()) }.is_null() {
                return Err(io::Error::last_os_error());
            }
            [&door.network, &door.mounts, &door.host_name]
                .into_iter()
                .try_for_each(|namespace| enter(namespace))?;
            // SAFETY: `getcwd` left a terminated string there.
            check(unsafe { libc::chdir(directory.as_ptr()) })
        };
        // SAFETY: the closure makes system calls and nothing else.
        unsafe { command.pre_exec(enter_all) };
    }

    /// Runs `work` on a thread inside the network. Its sockets and threads stay there.
    pub fn on_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            enter(&self.network).expect("enter the network namespace");
            work()
        };
        std::thread::scope(|scope| scope.spawn(inside).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

pub(crate) fn permitted() -> bool {
    static PERMITTED: OnceLock<bool> = OnceLock::new();
    *PERMITTED
        .get_or_init(|| unshare().arg("true").output().is_ok_and(|output| output.status.success()))
}

/// False in an unprivileged user namespace, where no process can change to another account.
pub(crate) fn has_every_user() -> bool {
    fs::read_to_string("/proc/self/setgroups").is_ok_and(|setting| setting.trim() == "allow")
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command
        .env_clear()
        .env("PATH", SYSTEM_PATH)
        .current_dir("/")
        .args(["--net", "--mount", "--uts"]);
    command
}

fn enter(namespace: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    check(unsafe { libc::setns(namespace.as_raw_fd(), 0) })
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

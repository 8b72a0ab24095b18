//! What only Linux offers.

use std::{
    fs::{self, File},
    io,
};

use rustix::process::{Pid, WaitOptions, waitpid};

/// The image that this process runs, even after its file has been replaced or deleted.
pub fn open_running_image() -> io::Result<File> {
    File::open("/proc/self/exe")
}

/// Collects the ssh processes from before a reload as they end. Call it before starting any child.
pub fn reap_inherited_children() {
    let listed = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    for pid in listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
        std::thread::spawn(move || waitpid(Some(pid), WaitOptions::empty()));
    }
}

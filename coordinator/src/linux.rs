//! What only Linux offers.

use std::{fs::File, io};

/// The image that this process runs, even after its file has been replaced or deleted.
pub fn open_running_image() -> io::Result<File> {
    File::open("/proc/self/exe")
}

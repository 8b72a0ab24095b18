//! The exchange between `muster hook` and the node. An agent waits for it twice for each tool, so
//! it has a socket of its own and no hello. Frozen, since hooks outlive the node that wired them.
//!
//! The hook sends its payload's length (four bytes, little-endian) and the payload; a length over
//! [`LARGEST_PAYLOAD`] has none after it. The node closes the socket; or it sends [`TAKEN`] and,
//! perhaps much later, what the hook is to print.

use std::path::{Path, PathBuf};

pub const LARGEST_PAYLOAD: u32 = 1 << 20;
pub const TAKEN: u8 = b'.';

pub fn socket(node_socket: &Path) -> PathBuf {
    node_socket.with_file_name("hook.sock")
}

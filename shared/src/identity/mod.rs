//! Who a process is (its key), how it is invited (a token) and whom it has joined (a membership).

mod key;
mod membership;
mod token;

pub use key::{Identity, Pin, Secret, sha256_hex};
pub use membership::Membership;
pub use token::{SshDoor, Token};

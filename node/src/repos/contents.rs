//! What a worktree holds, whatever has or has not been committed.

use std::{collections::BTreeMap, fmt, iter::Sum, ops};

use serde::{Deserialize, Serialize};

/// Stands for a set of files. It is a sum, so order does not matter and a file can be taken out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Digest(u128);

impl Digest {
    pub fn of_file(path: &[u8], mode: u32, blob: &[u8]) -> Self {
        let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
        for part in [path, &[0], &mode.to_be_bytes(), blob] {
            hash.update(part);
        }
        Self(hash.finish().as_ref().iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte)))
    }
}

impl ops::Add for Digest {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl ops::Sub for Digest {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(digests: I) -> Self {
        digests.fold(Self::default(), ops::Add::add)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// Every file that is not ignored. Staging and committing leave it as it is.
    pub all: Digest,
    pub tracked: Digest,
    /// By path, with bytes outside printable ASCII escaped.
    pub untracked: BTreeMap<String, Digest>,
}

impl Contents {
    /// Zero, the digest of nothing, if no untracked file is there.
    pub fn untracked_at(&self, path: &str) -> Digest {
        self.untracked.get(path).copied().unwrap_or_default()
    }
}

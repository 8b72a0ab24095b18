//! Waiting for a descriptor that tokio has no type for.

use std::{io, os::fd::OwnedFd, sync::Arc};

use tokio::io::{Interest, unix::AsyncFd};

/// Registers `descriptor` with this thread's runtime, which takes each descriptor only once.
pub(crate) fn watch(
    descriptor: impl Into<Arc<OwnedFd>>,
    interest: Interest,
) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: the `AsyncFd` shares ownership of the descriptor, so it stays open and the same.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor.into(), interest) }?)
}

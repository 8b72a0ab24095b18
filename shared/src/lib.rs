//! Ids, the method table, links, state replication, screen frames and config.

pub mod screen;

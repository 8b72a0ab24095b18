//! One machine's keeper, panes, agents, repositories and checks.

pub mod screen;

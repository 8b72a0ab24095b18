//! Everything around the panes, drawn with ratatui and only when it has changed.

pub mod bars;
pub mod pages;
pub mod queue;
pub mod sketch;
pub mod status;
pub mod theme;
pub mod tree;
pub mod usage;

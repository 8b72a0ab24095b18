//! The command line and the TUI.

//! An agent's output since its last checkpoint, appended to the checkpoint's file as it is read.
//! An agent reports each state once, so a killed node must not lose even the last second.

use std::{fs::File, io::Write};

/// A flood past this is left to the next checkpoint.
const LONGEST: usize = 1 << 20;

#[derive(Default)]
pub struct Tail {
    is_wanted: bool,
    /// The saved file, and how much has been appended to it.
    file: Option<(File, usize)>,
    /// What has come since the checkpoint that is being written.
    for_next_file: Option<Vec<u8>>,
}

impl Tail {
    pub fn want(&mut self) {
        self.is_wanted = true;
    }

    /// Once some output is left out, nothing after it may be kept.
    pub fn append(&mut self, output: &[u8]) {
        self.for_next_file.take_if(|waiting| {
            waiting.extend_from_slice(output);
            waiting.len() > LONGEST
        });
        self.file.take_if(|(file, length)| {
            *length += output.len();
            *length > LONGEST || file.write_all(output).is_err()
        });
    }

    pub fn checkpoint_taken(&mut self) {
        self.for_next_file = self.is_wanted.then(Vec::new);
    }

    /// `file` holds that checkpoint, and is about to replace the old one.
    pub fn move_to(&mut self, file: File) {
        let waiting = self.for_next_file.take();
        self.file = waiting.is_some().then_some((file, 0));
        self.append(&waiting.unwrap_or_default());
    }
}

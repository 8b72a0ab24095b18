//! Following a file of JSON lines.

use std::{
    fs::OpenOptions,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::PathBuf,
};

/// A longer line is skipped.
const LONGEST_LINE: u64 = 4 << 20;
/// What is beyond this waits for the next call.
const MOST_AT_ONCE: u64 = 256 << 20;

pub struct Tail {
    pub path: PathBuf,
    inode: u64,
    offset: u64,
    is_skipping: bool,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, inode: 0, offset: 0, is_skipping: false }
    }

    /// Gives `take` each line finished since the last call. If the file has been replaced or cut,
    /// `state` starts over.
    pub fn read<S: Default>(&mut self, state: &mut S, take: fn(&mut S, &[u8])) -> io::Result<()> {
        // The path comes from the agent, and opening a pipe would wait for ever.
        let mut file =
            OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&self.path)?;
        let metadata = file.metadata()?;
        if metadata.ino() != self.inode || metadata.len() < self.offset {
            (self.inode, self.offset, self.is_skipping) = (metadata.ino(), 0, false);
            *state = S::default();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut unread = BufReader::new(file.take(MOST_AT_ONCE.min(metadata.len() - self.offset)));
        let mut line = Vec::new();
        loop {
            line.clear();
            let length = unread.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            let is_whole = line.ends_with(b"\n");
            if !is_whole && length < LONGEST_LINE {
                return Ok(());
            }
            if is_whole && !self.is_skipping {
                take(state, &line);
            }
            (self.offset, self.is_skipping) = (self.offset + length, !is_whole);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    #[test]
    fn each_whole_line_is_seen_once_and_a_cut_file_starts_over() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (mut tail, mut seen) = (Tail::new(file.path().into()), Vec::new());
        let mut read = || {
            tail.read(&mut seen, Vec::extend_from_slice).unwrap();
            String::from_utf8(seen.clone()).unwrap()
        };
        file.write_all(b"one\ntw").unwrap();
        assert_eq!(read(), "one\n");
        file.write_all(b"o\n").unwrap();
        file.write_all(&vec![b'x'; LONGEST_LINE as usize + 5]).unwrap();
        assert_eq!(read(), "one\ntwo\n");
        file.write_all(b"x\nthree\n").unwrap();
        assert_eq!(read(), "one\ntwo\nthree\n");
        fs::write(file.path(), "new\n").unwrap();
        assert_eq!(read(), "new\n");
    }
}

//! The terminal that a subject's client runs in. It paints nothing: it answers queries and notes when marks arrive.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use muster_rig::{PATIENCE, Pty};

pub const COLUMNS: u16 = 200;
pub const ROWS: u16 = 50;

/// Narrow letters that nothing else draws. A session uses each once, so no redraw can pass for a new one, and no
/// screen diff can split one.
pub const MARKS: RangeInclusive<char> = '\u{1401}'..='\u{166c}';
/// The first UTF-8 byte of every mark.
const MARK_LEAD: u8 = 0xe1;
const ESC: u8 = 0x1b;
const LONGEST_QUERY: usize = 16;

/// Dropping it hangs the client up.
pub struct Client {
    pty: Option<Pty>,
    child: Child,
    pub started: Instant,
    arrivals: HashMap<char, Instant>,
    /// Starts with `held` bytes from the last read, which ended in the middle of a mark or a query.
    buffer: Vec<u8>,
    held: usize,
    last_output: Vec<u8>,
}

impl Client {
    pub fn start(command: Command) -> Self {
        let (pty, buffer) = (Pty::open(COLUMNS, ROWS), vec![0; 1 << 16]);
        let started = Instant::now();
        let child = pty.spawn(command);
        Self {
            pty: Some(pty),
            child,
            started,
            arrivals: HashMap::new(),
            buffer,
            held: 0,
            last_output: Vec::new(),
        }
    }

    /// Returns when the key went down.
    pub fn press(&self, key: char) -> Instant {
        let now = Instant::now();
        self.pty.as_ref().expect("open").write(key.encode_utf8(&mut [0; 4]).as_bytes());
        now
    }

    /// Returns when `mark` first arrived.
    pub fn wait_for(&mut self, mark: char) -> Instant {
        self.read_until(&format!("the mark {mark}"), |client| client.arrivals.contains_key(&mark));
        self.arrivals[&mark]
    }

    pub fn read_until(&mut self, what: &str, mut done: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            assert!(Instant::now() < deadline, "gave up waiting for {what}; {}", self.last_words());
            self.read(Duration::from_millis(25));
        }
    }

    /// Keeps reading while its user does nothing.
    pub fn read_for(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.read(left);
        }
    }

    /// Closes the terminal, and waits for the client to leave.
    pub fn hang_up(&mut self) {
        self.pty = None;
        muster_rig::wait_until("the client to exit", || !matches!(self.child.try_wait(), Ok(None)));
    }

    fn read(&mut self, timeout: Duration) {
        let pty = self.pty.as_ref().expect("open");
        let Some(count) = pty.read(&mut self.buffer[self.held..], timeout).map(<[u8]>::len) else {
            panic!("the client left; {}", self.last_words());
        };
        if count == 0 {
            return;
        }
        let (now, output) = (Instant::now(), &self.buffer[..self.held + count]);
        let mut unfinished = output.len();
        for at in memchr::memchr2_iter(ESC, MARK_LEAD, output) {
            match recognise(&output[at..]) {
                Seen::Mark(mark) => _ = self.arrivals.entry(mark).or_insert(now),
                Seen::Query(answer) => pty.write(answer.as_bytes()),
                Seen::Other => {}
                Seen::CutShort => {
                    unfinished = at;
                    break;
                }
            }
        }
        self.last_output.clear();
        self.last_output.extend(&output[output.len().saturating_sub(300)..]);
        self.held = output.len() - unfinished;
        self.buffer.copy_within(unfinished..unfinished + self.held, 0);
    }

    fn last_words(&self) -> String {
        format!("its last output was {:?}", String::from_utf8_lossy(&self.last_output))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

enum Seen {
    Mark(char),
    /// With its answer.
    Query(String),
    CutShort,
    Other,
}

/// What `bytes` start with.
fn recognise(bytes: &[u8]) -> Seen {
    let (rest, is_last): (_, fn(&u8) -> bool) = match bytes {
        [MARK_LEAD, _, _, ..] => {
            let letter = str::from_utf8(&bytes[..3]).ok().and_then(|text| text.chars().next());
            return letter.filter(|letter| MARKS.contains(letter)).map_or(Seen::Other, Seen::Mark);
        }
        [MARK_LEAD, ..] | [ESC] => return Seen::CutShort,
        [ESC, b'[', rest @ ..] => (rest, |byte| *byte >= b'@'),
        [ESC, b']', rest @ ..] => (rest, |byte| !byte.is_ascii_digit() && *byte != b';'),
        _ => return Seen::Other,
    };
    match rest.iter().take(LONGEST_QUERY).position(is_last) {
        Some(last) => answer(&bytes[1..last + 3]).map_or(Seen::Other, Seen::Query),
        None if rest.len() < LONGEST_QUERY => Seen::CutShort,
        None => Seen::Other,
    }
}

fn answer(query: &[u8]) -> Option<String> {
    Some(match query {
        [.., b'm'] => return None,
        b"[c" | b"[0c" => "\x1b[?62;22c".into(),
        b"[>c" | b"[>0c" => "\x1b[>1;1;0c".into(),
        b"[>q" | b"[>0q" => "\x1bP>|bench\x1b\\".into(),
        b"[5n" => "\x1b[0n".into(),
        b"[6n" => "\x1b[1;1R".into(),
        b"[14t" => format!("\x1b[4;{};{}t", ROWS * 20, COLUMNS * 10),
        b"[16t" => "\x1b[6;20;10t".into(),
        b"[18t" => format!("\x1b[8;{ROWS};{COLUMNS}t"),
        b"[?2026$p" => "\x1b[?2026;2$y".into(),
        [b'[', b'?', mode @ .., b'$', b'p'] => format!("\x1b[?{};0$y", str::from_utf8(mode).ok()?),
        b"]11;?" => "\x1b]11;rgb:0000/0000/0000\x1b\\".into(),
        b"]10;?" | b"]12;?" | [b']', b'4', b';', .., b'?'] => {
            format!(
                "\x1b{}rgb:dddd/dddd/dddd\x1b\\",
                str::from_utf8(&query[..query.len() - 1]).ok()?
            )
        }
        _ => return None,
    })
}

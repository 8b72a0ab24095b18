//! What a program says to the world outside its screen: replies, titles, reports and bells.

use std::collections::VecDeque;

use muster_shared::screen::clean_title;

/// When full, further replies are dropped whole: the program is not reading them.
const MAX_REPLY_BYTES: usize = 64 * 1024;
/// When one of these is full, its oldest entry goes.
const MAX_NOTES: usize = 256;
const MAX_STATUSES: usize = 32;
const MAX_NEW_TITLES: usize = 4;
const MAX_PUSHED_TITLES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The payload of an OSC 7501 report, after `7501;`. Untrusted text.
    Status(String),
    Title(String),
    Bell,
    Clipboard(String),
}

#[derive(Default)]
pub struct Outbox {
    pub replies: Vec<u8>,
    pub notes: VecDeque<Note>,
    pub title: String,
    pub pushed_titles: Vec<String>,
    /// The last few that were set since someone took them, oldest first.
    pub new_titles: VecDeque<String>,
    /// The last report under each id, oldest first.
    pub statuses: Vec<String>,
    pub bells: u64,
}

impl Outbox {
    pub fn reply(&mut self, reply: Option<String>) {
        if let Some(reply) = reply.filter(|r| self.replies.len() + r.len() <= MAX_REPLY_BYTES) {
            self.replies.extend_from_slice(reply.as_bytes());
        }
    }

    /// Of anything but reports only the newest matters, so a flood of them displaces no report.
    fn note(&mut self, note: Note) {
        if !matches!(note, Note::Status(_)) {
            let kind = std::mem::discriminant(&note);
            self.notes.retain(|older| std::mem::discriminant(older) != kind);
        }
        if self.notes.len() >= MAX_NOTES {
            self.notes.pop_front();
        }
        self.notes.push_back(note);
    }

    pub fn ring(&mut self) {
        self.bells += 1;
        self.note(Note::Bell);
    }

    pub fn set_title(&mut self, title: &str) {
        let title = clean_title(title);
        if title != self.title {
            self.title.clone_from(&title);
            if self.new_titles.len() >= MAX_NEW_TITLES {
                self.new_titles.pop_front();
            }
            self.new_titles.push_back(title.clone());
            self.note(Note::Title(title));
        }
    }

    pub fn push_title(&mut self) {
        if self.pushed_titles.len() >= MAX_PUSHED_TITLES {
            self.pushed_titles.remove(0);
        }
        self.pushed_titles.push(self.title.clone());
    }

    pub fn pop_title(&mut self) {
        if let Some(title) = self.pushed_titles.pop() {
            self.set_title(&title);
        }
    }

    /// Takes the body of OSC 52. A request to read the clipboard is not base64, and is ignored.
    pub fn copy(&mut self, request: &[u8]) {
        let Some(split) = memchr::memchr(b';', request) else { return };
        let unpadded = request[split + 1..].split(|&byte| byte == b'=').next().unwrap_or_default();
        let decoded = data_encoding::BASE64_NOPAD.decode(unpadded).unwrap_or_default();
        if let Some(text) = String::from_utf8(decoded).ok().filter(|text| !text.is_empty()) {
            self.note(Note::Clipboard(text));
        }
    }

    pub fn report_status(&mut self, report: &[u8]) {
        fn id(report: &str) -> Option<&str> {
            report.split(':').find_map(|field| field.strip_prefix("id="))
        }
        let report = String::from_utf8_lossy(report).into_owned();
        self.statuses.retain(|older| id(older) != id(&report));
        if self.statuses.len() >= MAX_STATUSES {
            // The program's own record, which has no id, outlasts those of its parts.
            self.statuses.remove(usize::from(id(&self.statuses[0]).is_none()));
        }
        self.statuses.push(report.clone());
        self.note(Note::Status(report));
    }
}

//! A program in a terminal, seen and used as a person would.

mod emulator;
mod keys;
mod pty;

use std::num::NonZeroU16;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use vt100::{Parser, Screen};

use self::emulator::Extras;
pub use self::emulator::Modes;
pub use self::pty::Pty;
use crate::{PATIENCE, wait_for_value};

/// How soon the reader notices that the terminal was closed.
const HANG_UP_CHECK: Duration = Duration::from_millis(50);

/// A cell, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub column: u16,
    pub row: u16,
}

/// The program is killed on drop.
pub struct Terminal {
    child: Child,
    pty: Option<Arc<Pty>>,
    display: Arc<Display>,
    initial_line_settings: String,
}

struct Display {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    parser: Parser<Extras>,
    /// No more output will come.
    closed: bool,
}

impl Terminal {
    pub fn start(command: Command, columns: u16, rows: u16) -> Self {
        let pty = Arc::new(Pty::open(columns, rows));
        let initial_line_settings = pty.line_settings();
        let child = pty.spawn(command);
        let parser =
            Parser::new_with_callbacks(non_zero(rows), non_zero(columns), 0, Extras::default());
        let display = Arc::new(Display {
            state: Mutex::new(State { parser, closed: false }),
            changed: Condvar::new(),
        });
        let reader = (Arc::downgrade(&pty), display.clone());
        std::thread::spawn(move || reader.1.follow(&reader.0));
        Self { child, pty: Some(pty), display, initial_line_settings }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Types text or raw bytes, in one write.
    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.pty().write(bytes.as_ref());
    }

    /// Presses keys separated by spaces: `"ctrl+b % down enter"`. A program reads `esc` and a key straight after it
    /// as alt and that key, so wait for the effect of an `esc` before the next.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        for key in keys.split_whitespace() {
            self.send(keys::encode(key, self.modes().application_cursor));
        }
    }

    /// Pastes, bracketed if the program asked for that.
    pub fn paste(&self, text: &str) {
        self.send(if self.modes().bracketed_paste {
            format!("\x1b[200~{text}\x1b[201~")
        } else {
            text.into()
        });
    }

    pub fn click(&self, at: Position) {
        self.send(mouse(0, at, 'M') + &mouse(0, at, 'm'));
    }

    pub fn right_click(&self, at: Position) {
        self.send(mouse(2, at, 'M') + &mouse(2, at, 'm'));
    }

    pub fn drag(&self, from: Position, to: Position) {
        self.send(mouse(0, from, 'M') + &mouse(32, to, 'M') + &mouse(0, to, 'm'));
    }

    /// Turns the wheel; negative is up.
    pub fn scroll(&self, at: Position, notches: isize) {
        self.send(mouse(if notches < 0 { 64 } else { 65 }, at, 'M').repeat(notches.unsigned_abs()));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut state = self.display.state.lock();
        state.parser.screen_mut().set_size(non_zero(rows), non_zero(columns));
        self.pty().resize(columns, rows);
    }

    /// The screen as text, a row a line.
    pub fn text(&self) -> String {
        text(&self.screen())
    }

    /// A copy of the screen, for its cells, colours and cursor.
    pub fn screen(&self) -> Screen {
        self.display.state.lock().parser.screen().clone()
    }

    pub fn modes(&self) -> Modes {
        self.display.state.lock().modes()
    }

    pub fn title(&self) -> String {
        self.display.state.lock().parser.callbacks().title.clone()
    }

    /// What the program last copied with OSC 52.
    pub fn clipboard_base64(&self) -> Option<String> {
        self.display.state.lock().parser.callbacks().clipboard_base64.clone()
    }

    /// The OSC strings that the emulator had no use for, such as notifications.
    pub fn unhandled_osc(&self) -> Vec<String> {
        self.display.state.lock().parser.callbacks().unhandled_osc.clone()
    }

    pub fn bells(&self) -> usize {
        self.display.state.lock().parser.callbacks().bells
    }

    /// Waits until a row shows `text`, and returns where it first starts.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> Position {
        find(
            &self.wait_for_screen(&format!("{text:?}"), |screen| find(screen, text).is_some()),
            text,
        )
        .expect("accepted")
    }

    #[track_caller]
    pub fn wait_for_absence(&self, text: &str) {
        self.wait_for_screen(&format!("{text:?} to go"), |screen| find(screen, text).is_none());
    }

    /// Waits until one row shows all of `texts`, and returns that row.
    #[track_caller]
    pub fn wait_for_row(&self, texts: &[&str]) -> String {
        let row =
            |screen: &Screen| rows(screen).find(|row| texts.iter().all(|text| row.contains(text)));
        row(&self.wait_for_screen(&format!("a row with {texts:?}"), |screen| row(screen).is_some()))
            .expect("accepted")
    }

    /// Waits for a screen that `accept` takes, never showing it half of a synchronized update.
    #[track_caller]
    pub fn wait_for_screen(&self, what: &str, mut accept: impl FnMut(&Screen) -> bool) -> Screen {
        let deadline = Instant::now() + PATIENCE;
        let mut state = self.display.state.lock();
        loop {
            if (state.closed || !state.modes().synchronized_output) && accept(state.parser.screen())
            {
                return state.parser.screen().clone();
            }
            if state.closed || Instant::now() >= deadline {
                let why = if state.closed { "the program ended while" } else { "gave up" };
                panic!(
                    "{why} waiting for {what}; the screen shows:\n{}",
                    text(state.parser.screen())
                );
            }
            self.display.changed.wait_until(&mut state, deadline);
        }
    }

    /// Waits until the program has ended and all its output is on the screen.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let mut state = self.display.state.lock();
        self.display.changed.wait_while_for(&mut state, |state| !state.closed, PATIENCE);
        assert!(
            state.closed,
            "a program still has the terminal open; the screen shows:\n{}",
            text(state.parser.screen())
        );
        drop(state);
        let look = || self.child.try_wait().expect("wait for a program");
        wait_for_value("the program to exit", look, Option::is_some).expect("accepted")
    }

    /// Requires the modes and the termios flags to be as they were before the program started.
    #[track_caller]
    pub fn assert_restored(&self) {
        assert_eq!(self.modes(), Modes::default(), "terminal modes were left on");
        assert_eq!(
            self.pty().line_settings(),
            self.initial_line_settings,
            "termios was not restored"
        );
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(&mut self) {
        self.pty = None;
    }

    /// `kill -9`, returning once the program is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn pty(&self) -> &Pty {
        self.pty.as_ref().expect("the terminal was hung up")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal of process {}\n{}", self.pid(), self.text().trim_end());
        }
        self.kill();
    }
}

impl Display {
    fn follow(&self, pty: &Weak<Pty>) {
        let mut buffer = vec![0; 1 << 16];
        while let Some(pty) = pty.upgrade()
            && let Some(output) = pty.read(&mut buffer, HANG_UP_CHECK)
        {
            if output.is_empty() {
                continue;
            }
            let mut state = self.state.lock();
            state.parser.process(output);
            let answers = std::mem::take(&mut state.parser.callbacks_mut().answers);
            drop(state);
            self.changed.notify_all();
            pty.write(&answers);
        }
        self.state.lock().closed = true;
        self.changed.notify_all();
    }
}

impl State {
    fn modes(&self) -> Modes {
        self.parser.callbacks().modes(self.parser.screen())
    }
}

fn rows(screen: &Screen) -> impl Iterator<Item = String> {
    screen.rows(0, screen.size().1.get())
}

fn text(screen: &Screen) -> String {
    rows(screen).map(|row| format!("{}\n", row.trim_end())).collect()
}

fn find(screen: &Screen, text: &str) -> Option<Position> {
    let (row, offset) =
        (0..).zip(rows(screen)).find_map(|(row, line)| Some((row, line.find(text)?)))?;
    // A row's text has a blank for each empty cell, and nothing for the second half of a wide character.
    let mut passed = 0;
    let column = (0..screen.size().1.get()).find(|column| {
        let cell = screen.cell(row, *column).filter(|cell| !cell.is_wide_continuation());
        passed += cell.map_or(0, |cell| cell.contents().len().max(1));
        passed > offset
    })?;
    Some(Position { column, row })
}

fn mouse(button: u8, at: Position, end: char) -> String {
    format!("\x1b[<{button};{};{}{end}", at.column + 1, at.row + 1)
}

fn non_zero(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).expect("a terminal has at least one cell")
}

use muster_shared::screen::{Change, Cursor, Frame, Modes, Row};

use super::*;

/// One row of a pane, at the far end of a link.
struct Remote {
    predictor: Predictor,
    view: View,
    number: u64,
    now: Instant,
    round_trip: Duration,
}

impl Remote {
    fn new(mode: Predict, round_trip_ms: u64) -> Self {
        let (predictor, round_trip) = (Predictor::new(mode), Duration::from_millis(round_trip_ms));
        let mut remote =
            Self { predictor, view: View::default(), number: 0, now: Instant::now(), round_trip };
        remote.answer("$ ^");
        remote
    }

    /// One that has seen its first guess come true.
    fn proven(mode: Predict, round_trip_ms: u64) -> Self {
        let mut remote = Self::new(mode, round_trip_ms);
        remote.press("a");
        assert_eq!(remote.seen(), "$ ^");
        remote.answer("$ a^");
        remote
    }

    fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.number += 1;
            let input = Input::Key(key.parse().unwrap());
            self.predictor.typed(self.number, &input, &self.view, self.now);
        }
    }

    /// The row becomes `line`, where `^` marks the cursor, with everything typed so far echoed.
    fn answer(&mut self, line: &str) {
        self.frame(line, self.number);
    }

    fn frame(&mut self, line: &str, echoed: u64) {
        let cursor = Cursor { col: line.find('^').unwrap() as u16, ..Cursor::default() };
        let content = Row::plain(&line.replace('^', ""));
        let changes = vec![Change::Tail { row: 0, column: 0, content }, Change::Cursor(cursor)];
        self.view.apply(Frame { changes, echoed, clipboard: None });
        self.now += self.round_trip + VERDICT_DELAY;
        self.predictor.judge(&self.view, self.now);
    }

    fn seen(&self) -> String {
        let echo = self.predictor.echo();
        let mut line: Vec<char> = format!("{:80}", self.view.rows()[0].text()).chars().collect();
        for (at, glyph) in echo.cells {
            line[usize::from(at.col)] = glyph;
        }
        line.insert(echo.cursor.unwrap_or(cursor_of(&self.view)).col.into(), '^');
        line.into_iter().collect::<String>().trim_end().to_owned()
    }
}

#[test]
fn editing_shows_at_once_after_one_guess_is_proven() {
    let mut remote = Remote::proven(Predict::Auto, 100);
    remote.press("b c x backspace d left left -");
    assert_eq!(remote.seen(), "$ ab-^cd");
    remote.answer("$ ab-^cd");
    remote.press("backspace right");
    assert_eq!(remote.seen(), "$ abc^d");
}

#[test]
fn the_setting_and_the_round_trip_decide_what_is_drawn() {
    for (mode, round_trip, seen, underlined) in [
        (Predict::Auto, 5, "$ a^", false),
        (Predict::Auto, 100, "$ ab^", false),
        (Predict::Auto, 200, "$ ab^", true),
        (Predict::Always, 5, "$ ab^", false),
        (Predict::Never, 100, "$ a^", false),
    ] {
        let mut remote = Remote::proven(mode, round_trip);
        remote.press("b");
        assert_eq!((&*remote.seen(), remote.predictor.echo().underlined), (seen, underlined));
    }
}

#[test]
fn a_guess_is_not_judged_before_the_node_answers_for_it() {
    let mut remote = Remote::proven(Predict::Auto, 100);
    remote.press("b");
    remote.frame("$ a^", 1);
    assert_eq!(remote.seen(), "$ ab^");
}

#[test]
fn a_wrong_guess_clears_the_rest_and_hides_the_next() {
    let mut remote = Remote::proven(Predict::Auto, 100);
    remote.press("b c");
    remote.frame("$ aX^", 2);
    remote.press("d");
    assert_eq!(remote.seen(), "$ aX^");
}

#[test]
fn nothing_typed_after_enter_shows_until_it_echoes() {
    let mut remote = Remote::proven(Predict::Always, 100);
    remote.press("enter");
    remote.answer("Password: ^");
    for key in ["s", "space", "3", "c"] {
        remote.press(key);
        assert_eq!(remote.seen(), "Password: ^");
        remote.answer("Password: ^");
    }
}

#[test]
fn a_character_that_was_there_already_proves_nothing() {
    let mut remote = Remote::new(Predict::Always, 100);
    remote.answer("^abc");
    remote.press("a");
    remote.answer("a^bc");
    remote.press("x");
    assert_eq!(remote.seen(), "a^bc");
}

#[test]
fn secret_input_stops_guesses_in_a_proven_epoch() {
    let mut remote = Remote::proven(Predict::Always, 100);
    let modes = Modes { secret_input: true, ..Modes::default() };
    remote.view.apply(Frame { changes: vec![Change::Modes(modes)], ..Frame::default() });
    remote.press("s");
    assert_eq!(remote.seen(), "$ a^");
}

#[test]
fn a_fast_link_that_stalls_draws_its_guesses_and_then_says_so() {
    let mut remote = Remote::proven(Predict::Auto, 1);
    assert_eq!(remote.predictor.deadline(), None);
    remote.press("b");
    remote.predictor.tick(remote.predictor.deadline().unwrap());
    assert_eq!((&*remote.seen(), remote.predictor.is_stalled()), ("$ ab^", false));
    remote.predictor.tick(remote.predictor.deadline().unwrap());
    assert!(remote.predictor.is_stalled() && remote.predictor.deadline().is_none());
}

#[test]
fn an_echo_proves_its_guess_before_the_verdict() {
    let mut remote = Remote::new(Predict::Always, 100);
    remote.press("a");
    remote.frame("$ a^", 0);
    remote.press("b");
    assert_eq!(remote.seen(), "$ ab^");
}

#[test]
fn the_last_column_is_guessed_and_the_wrap_stays_hidden() {
    let mut remote = Remote::proven(Predict::Always, 100);
    remote.press(&["x"; 77].join(" "));
    let full = format!("$ a{}^x", "x".repeat(76));
    assert_eq!(remote.seen(), full);
    remote.press("y");
    assert_eq!(remote.predictor.echo().cells.len(), 77);
}

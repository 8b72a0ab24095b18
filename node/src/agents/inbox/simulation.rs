//! The courier against a model of an agent, a person and a node that crashes.

use std::collections::VecDeque;

use muster_shared::Timestamp;

use super::{
    courier::{Courier, Heard, InputBox, Readiness, Step, View},
    letter::{Ending, Letter, Stage},
};

const MESSAGES: usize = 3;
const TICK: u64 = 50;
/// Nothing unasked happens after this, so that every run can end.
const CALM_FROM: u64 = 30_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Text {
    Message(usize),
    Draft,
}

#[derive(Clone, Copy)]
enum Key {
    Type(Text),
    Enter,
    Redraw,
}

#[derive(Clone, Debug, Default)]
struct Screen {
    input: Vec<Text>,
    turn: u64,
    is_working: bool,
    has_dialog: bool,
}

struct World {
    random: fastrand::Rng,
    now: u64,
    agent: Screen,
    /// What the node has instead, after a crash lost output.
    stale: Option<Screen>,
    unread: VecDeque<(u64, Key)>,
    drawn: Option<Timestamp>,
    has_transcript: bool,
    submitted: Vec<Vec<Text>>,
    last_key: Option<u64>,
    untouched: bool,
}

impl World {
    fn send(&mut self, key: Key) {
        self.unread.push_back((self.now + self.random.u64(..400), key));
    }

    fn tick(&mut self, keys_are_held: bool) {
        self.now += TICK;
        while let Some((_, key)) = self.unread.pop_front_if(|(due, _)| *due <= self.now) {
            self.read(key);
        }
        let (is_calm, mut chance) = (self.now > CALM_FROM, |n| self.random.u32(..n) == 0);
        // Someone comes to answer a dialog that is no longer there, and their look redraws it.
        self.stale.take_if(|stale| stale.has_dialog && chance(100));
        let has_enter_unread = self.unread.iter().any(|(_, key)| matches!(key, Key::Enter));
        let agent = &mut self.agent;
        let has_draft = agent.input.contains(&Text::Draft);
        if agent.has_dialog {
            agent.has_dialog = !chance(20);
        } else if agent.is_working {
            agent.has_dialog = !is_calm && chance(30);
            agent.is_working = agent.has_dialog || !chance(15);
        } else if !is_calm && !has_enter_unread && chance(60) {
            // No terminal can take back an Enter that is on its way, so none is met here.
            agent.has_dialog = true;
        } else if !keys_are_held && has_draft && chance(30) {
            agent.input.retain(|text| *text != Text::Draft);
            (self.last_key, self.untouched) = (Some(self.now), false);
        } else if !keys_are_held && !is_calm && !has_draft && chance(80) {
            self.send(Key::Type(Text::Draft));
            (self.last_key, self.untouched) = (Some(self.now), false);
        }
    }

    fn read(&mut self, key: Key) {
        let agent = &mut self.agent;
        match key {
            Key::Redraw => (self.stale, self.drawn) = (None, Some(Timestamp(self.now))),
            Key::Type(_) if agent.has_dialog => {}
            Key::Type(text) => agent.input.push(text),
            Key::Enter => {
                assert!(!agent.has_dialog, "Enter approved a dialog");
                self.submitted.push(std::mem::take(&mut agent.input));
                (agent.turn, agent.is_working) = (agent.turn + 1, true);
            }
        }
    }

    fn view(&self, message: usize, letter: &Letter) -> View {
        let screen = self.stale.as_ref().unwrap_or(&self.agent);
        let (agent, input) = match &screen.input[..] {
            _ if screen.has_dialog => (Readiness::Asking, InputBox::Hidden),
            _ if screen.is_working => (Readiness::Busy, InputBox::Hidden),
            [] => (Readiness::Resting, InputBox::Empty),
            [only] if *only == Text::Message(message) && letter.stage != Stage::Queued => {
                (Readiness::Resting, InputBox::Ours)
            }
            _ => (Readiness::Resting, InputBox::Draft),
        };
        let (now, quiet_at) =
            (Timestamp(self.now), Timestamp(self.last_key.map_or(0, |at| at + 1000)));
        View {
            now,
            agent,
            turn: screen.turn,
            input,
            quiet_at,
            untouched: self.untouched,
            drawn: self.drawn,
        }
    }

    fn times_heard(&self, message: usize) -> usize {
        self.submitted.iter().filter(|said| said.contains(&Text::Message(message))).count()
    }
}

/// Crashes the node before each step whose number is in `crashes`. Returns the number of steps.
fn run(seed: u64, crashes: &[usize]) -> usize {
    let mut world = World {
        random: fastrand::Rng::with_seed(seed),
        now: 0,
        agent: Screen::default(),
        stale: None,
        unread: VecDeque::new(),
        drawn: None,
        has_transcript: seed.is_multiple_of(2),
        submitted: Vec::new(),
        last_key: None,
        untouched: true,
    };
    let (mut courier, mut steps) = (Courier::default(), 0);
    let mut checkpoint = Screen::default();
    for message in 0..MESSAGES {
        let mut letter = Letter { expires: Timestamp(u64::MAX), ..Letter::default() };
        let context = format!("seed {seed}, crashes {crashes:?}, message {message}");
        courier = courier.successor();
        while letter.is_pending() {
            assert!(
                world.now < 600_000,
                "{context}: stuck at {:?}, {:?}",
                letter.stage,
                world.agent
            );
            let step = courier.next(&letter, &world.view(message, &letter));
            steps += usize::from(!matches!(step, Step::Wait(_)));
            match step {
                Step::Wait(_) => world.tick(letter.is_guarded()),
                _ if crashes.contains(&steps) => {
                    (courier, world.last_key) = (Courier::after_restart(), None);
                    world.untouched = letter.is_untouched();
                    world.stale = world.random.bool().then(|| checkpoint.clone());
                    (0..world.random.usize(..40)).for_each(|_| world.tick(true));
                }
                Step::Record(stage) => {
                    let was_guarded = letter.is_guarded();
                    letter.stage = stage;
                    world.untouched |= letter.is_guarded() && !was_guarded;
                    checkpoint = world.stale.as_ref().unwrap_or(&world.agent).clone();
                    world.tick(letter.is_guarded());
                }
                Step::Paste => {
                    assert!(
                        world.agent.input.is_empty(),
                        "{context}: pasted over {:?}",
                        world.agent
                    );
                    world.send(Key::Type(Text::Message(message)));
                }
                Step::Enter => world.send(Key::Enter),
                Step::Redraw => {
                    world.drawn = None;
                    world.send(Key::Redraw);
                }
                Step::Read if !world.has_transcript => courier.has_read(Heard::Unknown),
                Step::Read => courier.has_read([Heard::No, Heard::Yes][world.times_heard(message)]),
            }
        }
        let (stage, heard) = (letter.stage, world.times_heard(message));
        match stage {
            Stage::Delivered { .. } => assert_eq!(heard, 1, "{context}"),
            Stage::Ended(Ending::NotTaken) => assert_eq!(heard, 0, "{context}"),
            _ => {
                assert!(letter.is_uncertain() && heard <= 1, "{context}: {stage:?}, heard {heard}");
                assert!(
                    !crashes.is_empty() && !world.has_transcript && !world.untouched,
                    "{context}: needlessly uncertain"
                );
            }
        }
    }
    let order: Vec<_> = (world.submitted.iter())
        .map(|said| match said[..] {
            [Text::Message(message)] => message,
            _ => panic!("seed {seed}, crashes {crashes:?}: submitted {said:?}"),
        })
        .collect();
    assert!(order.is_sorted_by(|a, b| a < b), "seed {seed}, crashes {crashes:?}: {order:?}");
    steps
}

#[test]
fn a_crash_at_any_step_never_doubles_mixes_or_approves() {
    for seed in 0..300 {
        for step in 1..=run(seed, &[]) {
            run(seed, &[step]);
            // The second crash falls within the recovery from the first.
            run(seed, &[step, step + 1 + seed as usize % 4]);
        }
    }
}

//! What to do next with the first message in an inbox. It does no I/O and reads no clock.
//!
//! A paste and Enter at a permission dialog would approve the command, so each is first recorded,
//! then checked against the pane once more, and only then typed. Enter is pressed only on a box
//! that shows the message and nothing else.

use std::time::Duration;

use muster_shared::Timestamp;

use super::letter::{Attempt, Ending, Letter, Phase, Stage};

/// Between the paste showing and Enter, which some agents would take for a part of the paste.
const PAUSE: Duration = Duration::from_millis(150);
/// The longest that people's keys are held back. It is short of the age at which they are dropped.
pub(super) const GUARD: Duration = Duration::from_secs(3);
/// How long the agent has to show a paste, or to start a turn, before that is looked into.
const PATIENCE: Duration = Duration::from_secs(8);
/// How long an agent that has begun to redraw gets to finish, and to write its transcript.
const SETTLING: Duration = Duration::from_millis(1500);
/// How long it has to begin.
const LONGEST_REDRAW: Duration = Duration::from_secs(30);
/// Of pasting, and of pressing Enter.
const MOST_TRIES: u8 = 3;

/// The pane at one instant.
#[derive(Clone, Copy, Debug)]
pub(super) struct View {
    pub now: Timestamp,
    pub agent: Readiness,
    pub turn: u64,
    pub input: InputBox,
    /// When the last key that a person typed can be trusted to show.
    pub quiet_at: Timestamp,
    /// Nobody has typed since the attempt was last guarded.
    pub untouched: bool,
    /// When the agent first printed after the last redraw.
    pub drawn: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Readiness {
    Resting,
    Busy,
    /// At a question or a sign-in.
    Asking,
    /// It reached a usage limit after the newest message was written, and would waste them all.
    Limited,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum InputBox {
    Empty,
    /// It holds the message and nothing else.
    Ours,
    /// It holds something that a person wrote.
    Draft,
    Hidden,
    /// This agent's screen cannot be read.
    Blind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// For a change in the pane or the inbox, or until this time.
    Wait(Option<Timestamp>),
    Record(Stage),
    Paste,
    Enter,
    /// Make the agent draw its whole screen again.
    Redraw,
    /// Look for the message in the transcript, and tell [`Courier::has_read`].
    Read,
}

/// What this process knows beyond the record. A new one is made for each message and each restart.
#[derive(Default)]
pub(super) struct Courier {
    /// An action has been recorded and not yet done. This is the stage to go back to without it.
    undo: Option<Stage>,
    pasted: bool,
    /// Enter has been pressed, and that is not yet recorded.
    entered: bool,
    shown: Option<Timestamp>,
    redrawn: Option<Timestamp>,
    /// The transcript has been read, and this is what it said.
    reading: Option<Heard>,
    /// A crash may have lost output, so the screen counts for nothing until it is redrawn.
    is_stale: bool,
    pastes: u8,
    enters: u8,
}

/// Whether the agent's transcript has the message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Heard {
    Yes,
    No,
    Unknown,
}

pub(super) fn after(time: Timestamp, wait: Duration) -> Timestamp {
    Timestamp(time.0.saturating_add(wait.as_millis().try_into().unwrap_or(u64::MAX)))
}

/// How a message that has not been typed ends without being typed, wherever it stands in line.
pub(super) fn lapse(letter: &Letter, agent: Readiness, now: Timestamp) -> Option<Ending> {
    match agent {
        _ if letter.stage != Stage::Queued => None,
        Readiness::Gone => Some(Ending::AgentLeft),
        Readiness::Asking if !letter.is_patient => Some(Ending::Asked),
        Readiness::Limited if !letter.is_patient => Some(Ending::Limited),
        _ => (now >= letter.expires).then_some(Ending::TimedOut),
    }
}

impl View {
    fn is_ready_with(&self, wanted: InputBox) -> bool {
        self.agent == Readiness::Resting
            && (self.input == wanted || self.input == InputBox::Blind)
            && self.now >= self.quiet_at
    }
}

impl Courier {
    pub fn after_restart() -> Self {
        Self { is_stale: true, ..Self::default() }
    }

    /// The courier for the next message.
    pub fn successor(&self) -> Self {
        Self { is_stale: self.is_stale, ..Self::default() }
    }

    pub fn has_read(&mut self, heard: Heard) {
        self.reading = Some(heard);
    }

    pub fn next(&mut self, letter: &Letter, view: &View) -> Step {
        let can_redraw = view.input != InputBox::Blind && view.agent != Readiness::Gone;
        if self.is_stale && can_redraw && view.now < letter.deadline() {
            if let Stage::Trying(attempt) = letter.stage
                && let Some(step) = note_people(attempt, view)
            {
                return step;
            }
            // A dialog that is drawn again may read as a new question, under someone's answer.
            if view.agent == Readiness::Asking {
                return Step::Wait(None);
            } else if let Err(step) = self.redraw(view) {
                return step;
            }
            self.is_stale = false;
        }
        match letter.stage {
            Stage::Queued => self.begin(view),
            Stage::Trying(attempt) => self.pursue(letter, attempt, view),
            Stage::Delivered { .. } | Stage::Ended(_) => Step::Wait(None),
        }
    }

    fn begin(&mut self, view: &View) -> Step {
        if !view.is_ready_with(InputBox::Empty) {
            return Step::Wait((view.now < view.quiet_at).then_some(view.quiet_at));
        }
        *self = Self { undo: Some(Stage::Queued), pastes: self.pastes, ..Self::default() };
        let (turn, at) = (view.turn, view.now);
        Step::Record(Stage::Trying(Attempt::guarded(Phase::Pasting, turn, at)))
    }

    fn pursue(&mut self, letter: &Letter, attempt: Attempt, view: &View) -> Step {
        if let Some(undo) = self.undo.take() {
            return self.act(attempt, view).unwrap_or(Step::Record(undo));
        } else if std::mem::take(&mut self.entered) {
            return Step::Record(Stage::Trying(Attempt { phase: Phase::Entered, ..attempt }));
        }
        let has_turned = view.turn > attempt.turn;
        if attempt.phase == Phase::Entered && has_turned {
            return delivered(attempt, view);
        }
        // A command such as /clear starts no turn.
        let has_left_box = matches!(view.input, InputBox::Empty | InputBox::Hidden)
            && view.now >= after(attempt.at, GUARD);
        let is_taken = has_left_box || view.agent == Readiness::Gone;
        if attempt.phase == Phase::Entered && letter.is_command && is_taken {
            return delivered(attempt, view);
        }
        if let Some(step) = note_people(attempt, view) {
            return step;
        }
        let step = if view.agent == Readiness::Gone || view.now >= letter.deadline() {
            self.give_up(attempt, view)
        } else {
            self.look(attempt, view)
        };
        let guard_ends = attempt.is_guarded.then(|| after(attempt.at, GUARD));
        match step {
            Step::Wait(until) => Step::Wait(until.into_iter().chain(guard_ends).min()),
            step => step,
        }
    }

    /// The action that was just recorded, if the pane still allows it.
    fn act(&mut self, attempt: Attempt, view: &View) -> Option<Step> {
        let is_pasting = attempt.phase == Phase::Pasting;
        let wanted = if is_pasting { InputBox::Empty } else { InputBox::Ours };
        if !view.is_ready_with(wanted) || view.turn != attempt.turn {
            return None;
        }
        (self.redrawn, self.reading) = (None, None);
        Some(if is_pasting {
            (self.pasted, self.pastes) = (true, self.pastes + 1);
            Step::Paste
        } else {
            (self.entered, self.enters) = (true, self.enters + 1);
            Step::Enter
        })
    }

    fn look(&mut self, attempt: Attempt, view: &View) -> Step {
        let has_turned = view.turn > attempt.turn;
        let can_judge = matches!(view.agent, Readiness::Resting | Readiness::Limited)
            && !matches!(view.input, InputBox::Hidden | InputBox::Draft);
        if !can_judge {
            (self.shown, self.redrawn) = (None, None);
            // The turn that it started may last for hours, or stop at a question.
            return match self.reading {
                None if has_turned && attempt.phase == Phase::Entering => Step::Read,
                Some(Heard::Yes) => delivered(attempt, view),
                _ => Step::Wait(None),
            };
        } else if view.now < view.quiet_at {
            (self.shown, self.redrawn) = (None, None);
            return Step::Wait(Some(view.quiet_at));
        }
        let is_shown = view.input == InputBox::Ours
            || (view.input == InputBox::Blind && attempt.is_guarded && !has_turned);
        if attempt.phase == Phase::Pasting && self.pasted && is_shown {
            let due = after(*self.shown.get_or_insert(view.now), PAUSE);
            return if view.now < due { Step::Wait(Some(due)) } else { self.enter(attempt, view) };
        }
        let due = after(attempt.at, PATIENCE);
        if view.now < due && (self.pasted || attempt.phase != Phase::Pasting) {
            self.redrawn = None;
            return Step::Wait(Some(due));
        }
        let is_drawn = match view.input {
            InputBox::Blind => Ok(false),
            _ => self.redraw(view),
        };
        match (is_drawn, self.reading.take()) {
            (Err(step), _) => step,
            (_, None) => Step::Read,
            (Ok(is_drawn), Some(heard)) => self.judge(attempt, view, is_drawn, heard),
        }
    }

    /// Settles an attempt that was cut short, by a crash, a dialog or an agent that took no notice.
    fn judge(&mut self, attempt: Attempt, view: &View, is_drawn: bool, heard: Heard) -> Step {
        let has_turned = view.turn > attempt.turn;
        let ended = |ending| Step::Record(Stage::Ended(ending));
        match (attempt.phase, view.input) {
            _ if heard == Heard::Yes => delivered(attempt, view),
            _ if !is_drawn => ended(Ending::Uncertain),
            (phase, InputBox::Ours) if phase == Phase::Pasting || !has_turned => {
                self.enter(attempt, view)
            }
            // Only a person could have sent it, and nobody did.
            (Phase::Pasting, InputBox::Empty)
                if view.untouched || heard == Heard::No || (self.pasted && !has_turned) =>
            {
                let again = self.pastes < MOST_TRIES;
                if again { Step::Record(Stage::Queued) } else { ended(Ending::NotTaken) }
            }
            (Phase::Entering, InputBox::Empty) if has_turned && view.untouched => {
                delivered(attempt, view)
            }
            _ => ended(Ending::Uncertain),
        }
    }

    fn enter(&mut self, attempt: Attempt, view: &View) -> Step {
        if view.agent != Readiness::Resting {
            return Step::Wait(None);
        } else if self.enters >= MOST_TRIES {
            return Step::Record(Stage::Ended(Ending::Uncertain));
        }
        self.undo = Some(Stage::Trying(Attempt { is_guarded: false, ..attempt }));
        let (turn, at) = (view.turn, view.now);
        Step::Record(Stage::Trying(Attempt::guarded(Phase::Entering, turn, at)))
    }

    fn give_up(&mut self, attempt: Attempt, view: &View) -> Step {
        let ending = match self.reading {
            None => return Step::Read,
            Some(Heard::Yes) => return delivered(attempt, view),
            _ if attempt.phase != Phase::Pasting || !view.untouched => Ending::Uncertain,
            _ if view.agent == Readiness::Gone => Ending::AgentLeft,
            _ => Ending::TimedOut,
        };
        Step::Record(Stage::Ended(ending))
    }

    /// Whether the agent has drawn its screen afresh, or the step that comes before knowing.
    fn redraw(&mut self, view: &View) -> Result<bool, Step> {
        let Some(asked) = self.redrawn else {
            (self.redrawn, self.reading) = (Some(view.now), None);
            return Err(Step::Redraw);
        };
        let due = view.drawn.map_or(after(asked, LONGEST_REDRAW), |drawn| after(drawn, SETTLING));
        if view.now < due { Err(Step::Wait(Some(due))) } else { Ok(view.drawn.is_some()) }
    }
}

/// A turn that began and ended while no node ran may never be counted, so none is promised.
fn delivered(attempt: Attempt, view: &View) -> Step {
    Step::Record(Stage::Delivered { turn: view.turn.min(attempt.turn + 1) })
}

/// People get the keyboard back for a question, and in any case soon. That they have used it is
/// recorded too, for the next node.
fn note_people(attempt: Attempt, view: &View) -> Option<Step> {
    let is_over = view.agent == Readiness::Asking || view.now >= after(attempt.at, GUARD);
    let (is_guarded, is_touched) = (attempt.is_guarded && !is_over, !view.untouched);
    let noted = Attempt { is_guarded, is_touched, ..attempt };
    (noted != attempt).then_some(Step::Record(Stage::Trying(noted)))
}

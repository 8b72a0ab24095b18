use AgentState::*;

use muster_shared::state::{Question, Tool};

use super::*;
use crate::agents::{adapters, reading::DialogKind};

struct Case {
    tracker: Tracker,
    now: Timestamp,
}

impl Case {
    fn from(agent: Agent, first_prompt_due: bool) -> Self {
        let adapter = adapters::find(&agent.name);
        let tracker = Tracker::new(adapter, agent, first_prompt_due, Timestamp(0));
        Self { tracker, now: Timestamp(0) }
    }

    fn new(name: &str, first_prompt_due: bool) -> Self {
        Self::from(
            Agent { name: name.into(), state: Starting, ..Agent::default() },
            first_prompt_due,
        )
    }

    fn restarted(&self) -> Self {
        Self::from(self.tracker.agent().clone(), false)
    }

    fn give(&mut self, evidence: Evidence) -> (AgentState, u64) {
        self.tracker.observe(evidence, self.now);
        (self.tracker.agent().state, self.tracker.agent().turn)
    }

    fn status(&mut self, payload: &str) -> (AgentState, u64) {
        self.give(Evidence::Status(Status::parse(payload).unwrap()))
    }

    fn dialog(&mut self, text: &str) -> (AgentState, u64) {
        self.give(Evidence::Screen(Reading::Dialog(Dialog {
            kind: DialogKind::Other,
            text: text.into(),
            asks: text.into(),
            choices: vec!["Yes".into(), "No".into()],
            selected: 0,
        })))
    }

    fn event(&mut self, event: Event) -> (AgentState, u64) {
        self.give(Evidence::Event(event))
    }

    fn reach_deadline(&mut self) -> (AgentState, u64) {
        self.now = self.tracker.deadline().unwrap();
        self.give(Evidence::Time)
    }

    fn question(&self) -> Question {
        self.tracker.agent().question.clone().unwrap()
    }
}

const ASKING: &str = "state=blocked:kind=permission";

#[test]
fn start_up_dialogs_are_not_turns_and_a_first_prompt_is_never_idle() {
    let mut case = Case::new("codex", true);
    case.status("state=blocked:kind=permission:id=startup/trust");
    assert_eq!(case.dialog("Trust?"), (Waiting, 0));
    assert_eq!(case.status("state=clear:id=startup/trust"), (Starting, 0));
    assert_eq!(case.dialog("Trust?"), (Starting, 0), "the screen trails the status");
    assert_eq!(case.status("state=idle"), (Starting, 0));
    assert_eq!(case.status("state=working"), (Working, 1));
    assert_eq!(case.tracker.deadline(), None);
    assert!(!case.tracker.wants_screen());
}

#[test]
fn a_first_prompt_that_starts_no_turn_ends_idle() {
    let mut case = Case::new("claude", true);
    case.status("state=idle");
    assert_eq!(case.reach_deadline(), (Idle, 0));
    assert_eq!(case.tracker.deadline(), None);
}

#[test]
fn silence_and_strange_screens_are_unknown() {
    for name in ["mine", "claude"] {
        let mut case = Case::new(name, false);
        assert_eq!(case.give(Evidence::Screen(Reading::Unrecognised)), (Starting, 0));
        assert_eq!(case.reach_deadline(), (Unknown, 0));
        assert_eq!(case.tracker.deadline(), None);
    }
}

#[test]
fn each_question_has_its_own_id_even_with_the_same_words() {
    let mut case = Case::new("codex", false);
    case.status("state=working");
    case.status(ASKING);
    case.dialog("Run a b?");
    let first = case.question();
    case.dialog("Run a\nb?");
    assert_eq!(case.question().id, first.id, "wrapping does not make it another");
    case.dialog("Run c?");
    let second = case.question();
    assert_ne!(second.id, first.id);

    assert_eq!(case.status("state=working"), (Working, 1));
    case.status(ASKING);
    case.dialog("Run c?");
    assert_eq!(case.reach_deadline(), (Waiting, 1));
    assert_ne!(case.question().id, second.id);
}

#[test]
fn a_dialog_between_turns_hides_no_result_and_starts_no_turn() {
    let mut case = Case::new("claude", false);
    case.status("state=working");
    case.status("state=done");
    case.status("state=blocked");
    assert_eq!(case.dialog("Try this feature?"), (Waiting, 1));
    assert_eq!(case.status("state=idle"), (Done, 1));
}

#[test]
fn a_turn_too_quick_to_report_its_start_still_counts() {
    let mut case = Case::new("claude", true);
    case.status("state=idle");
    assert_eq!(case.status("state=done"), (Done, 1));
    // "approve Bash: ls"
    case.status("state=blocked:kind=permission:msg=YXBwcm92ZSBCYXNoOiBscw==");
    assert_eq!(case.dialog("Proceed?"), (Waiting, 2));
    assert_eq!(case.status("state=idle"), (Interrupted, 2));
}

#[test]
fn a_question_that_cannot_be_read_still_shows() {
    let mut case = Case::new("claude", false);
    case.status("state=working");
    assert_eq!(case.status("state=blocked:msg=YRtbMkpi"), (Working, 1));
    assert_eq!(case.reach_deadline(), (Waiting, 1));
    assert_eq!(case.question().text, "a\u{fffd}[2Jb");
}

#[test]
fn a_restart_changes_nothing() {
    let mut case = Case::new("codex", false);
    case.status("state=working");
    case.status(ASKING);
    case.dialog("Run?");
    let mut after = case.restarted();
    after.status(ASKING);
    after.dialog("Run?");
    assert_eq!(after.tracker.agent(), case.tracker.agent());

    after.status("state=working");
    assert_eq!(after.status("state=done"), (Done, 1));
    assert_eq!(after.restarted().status("state=done"), (Done, 1));
    assert_eq!(after.give(Evidence::Seen), (Idle, 1));
    assert_eq!(after.restarted().status("state=done"), (Idle, 1));
}

#[test]
fn reports_count_turns_and_outlast_a_restart() {
    let mut case = Case::new("mine", false);
    assert_eq!(case.give(Evidence::Report(Working, None)), (Working, 1));
    assert_eq!(case.give(Evidence::Report(Waiting, Some("Go?".into()))), (Waiting, 1));
    let mut case = case.restarted();
    assert_eq!(case.give(Evidence::Time), (Waiting, 1));
    assert_eq!(case.give(Evidence::Report(Working, None)), (Working, 1));
    assert_eq!(case.give(Evidence::Report(Done, None)), (Done, 1));
    assert_eq!(case.give(Evidence::Report(Done, None)), (Done, 1));
}

#[test]
fn an_exit_is_a_finished_turn() {
    let exit = |code| Evidence::Exit(Exit { code: Some(code), at: Timestamp(0) });
    assert_eq!(Case::new("mine", false).give(exit(2)), (Failed, 1));
    let mut case = Case::new("mine", false);
    assert_eq!(case.give(exit(0)), (Done, 1));
    assert_eq!(case.status("state=working"), (Done, 1));
    assert_eq!(case.give(Evidence::Seen), (Idle, 1));
    assert_eq!(case.restarted().give(exit(0)), (Idle, 1));
}

fn bash(subject: &str) -> Tool {
    Tool { name: "Bash".into(), subject: subject.into() }
}

#[test]
fn hooks_count_a_turn_that_changes_no_status_and_never_count_one_twice() {
    let mut case = Case::new("claude", false);
    case.status("state=working");
    case.status("state=done");
    assert_eq!(case.event(Event::TurnStarted), (Working, 2));
    case.event(Event::TurnEnded(None));
    assert_eq!(case.reach_deadline(), (Done, 2));

    case.event(Event::TurnStarted);
    assert_eq!(case.status("state=idle"), (Working, 3), "a report from before the turn");
    case.event(Event::TurnEnded(None));
    case.status("state=working");
    assert_eq!(case.status("state=done"), (Done, 3));
    assert_eq!(case.tracker.deadline(), None);
}

#[test]
fn evidence_that_nothing_bears_out_expires() {
    let mut case = Case::new("codex", false);
    case.status("state=idle");
    case.event(Event::TurnStarted);
    assert_eq!(case.reach_deadline(), (Interrupted, 1));

    case.status("state=working");
    let still = |activity| Evidence::Still(Reading::Prompt { draft: false, activity });
    assert_eq!(case.give(still(Activity::Working)), (Working, 2));
    assert_eq!(case.give(still(Activity::Resting)), (Done, 2));

    case.status("state=working");
    case.event(Event::SubagentStarted { id: "s".into(), task: "look".into() });
    assert_eq!(case.status("state=done"), (Working, 3));
    assert_eq!(case.reach_deadline(), (Done, 3));
    assert_eq!(case.tracker.agent().subagents, []);
}

#[test]
fn a_late_hook_makes_a_question_exact_and_a_doubtful_one_names_no_tool() {
    let mut case = Case::new("codex", false);
    case.status("state=working");
    case.status(ASKING);
    case.dialog("Run?\n$ a b");
    let first = case.question();
    assert_eq!(first.tool, None);
    case.event(Event::Requested(bash("a\nb")));
    assert_eq!((case.question().id, case.question().tool), (first.id, Some(bash("a\nb"))));

    let mut after = case.restarted();
    after.status(ASKING);
    after.dialog("Run?\n$ a b");
    assert_eq!(after.question(), case.question());

    case.event(Event::Requested(bash("a b")));
    assert_eq!(case.question().tool, None, "the screen could be showing either");
}

#[test]
fn a_long_question_says_that_it_was_cut() {
    let mut case = Case::new("mine", false);
    case.give(Evidence::Report(Waiting, Some(format!("a\n{}", "é".repeat(8000)))));
    let text = case.question().text;
    assert!(text.starts_with("a\né") && text.ends_with("é\n[cut: 102 more characters]"), "{text}");
}

#[test]
fn a_state_from_a_newer_version_is_unknown_until_the_next_report() {
    let mut case = Case::new("mine", false);
    case.status("state=idle");
    assert_eq!(case.status("state=dreaming"), (Unknown, 0));
    assert!(case.tracker.agent().detail.as_ref().unwrap().contains("does not know"));
    assert_eq!(case.status("state=idle"), (Idle, 0));
}

#[test]
fn a_request_that_meets_the_limit_too_fast_to_see_is_still_a_turn() {
    let mut case = Case::new("gemini", false);
    let resting = Reading::Prompt { draft: false, activity: Activity::Resting };
    assert_eq!(case.give(Evidence::Screen(resting)), (Idle, 0));
    let limit = || Evidence::Screen(Reading::Shut(Activity::Limited("resets at 1:13".into())));
    assert_eq!(case.give(limit()), (Limited, 1));
    assert_eq!(case.give(Evidence::Time), (Limited, 1));
    assert_eq!(case.restarted().give(limit()), (Limited, 1));
}

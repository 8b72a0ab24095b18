//! How long a person waits, on one machine.

use std::time::{Duration, Instant};

use super::{Figure, Figures, Trial, median, milliseconds, percentile};
use crate::client::Client;
use crate::corpus::Text;
use crate::session::Session;
use crate::{programs, usage};

/// Keys typed first and not counted, while caches fill and a predicting client gains confidence.
const WARM_UP_KEYS: usize = 5;

pub fn echo(trial: &Trial) -> Figures {
    let mut session = trial.local_without_prediction(&[]);
    start_echo(&mut session);
    let times = type_keys(&mut session, trial.scale.keys);
    vec![(Figure::EchoP50, median(&times)), (Figure::EchoP99, percentile(&times, 0.99))]
}

/// Also reports the floods' rate, since starving them would make echo fast too.
pub fn echo_in_flood(trial: &Trial) -> Figures {
    let flood = format!("exec {}", programs::command(&["flood", Text::Plain.name()]));
    let mut session = trial.local_without_prediction(&vec![flood; 4]);
    session.text_file(Text::Plain, trial.scale.history_lines);
    start_echo(&mut session);
    session.release_hidden();
    session.client.read_for(trial.scale.warm_up);

    let floods = session.hidden_pids();
    let (start, written) = (Instant::now(), usage::written_mb(&floods));
    let times = type_keys(&mut session, trial.scale.keys);
    let rate = (usage::written_mb(&floods) - written) / start.elapsed().as_secs_f64();
    vec![
        (Figure::FloodEchoP50, median(&times)),
        (Figure::FloodEchoP99, percentile(&times, 0.99)),
        (Figure::FloodRate, rate),
    ]
}

pub fn list(trial: &Trial) -> Figures {
    let mut session = trial.local(&[]);
    let sample = |_| {
        session.client.read_for(Duration::from_millis(10));
        let mut command = session.driver.list_panes(&session.site);
        let start = Instant::now();
        let output = command.output().expect("list panes");
        let time = start.elapsed();
        assert!(output.status.success(), "listing panes failed: {output:?}");
        milliseconds(time)
    };
    vec![(Figure::List, median(&(0..trial.scale.samples * 20).map(sample).collect::<Vec<_>>()))]
}

/// From starting a client to the last line of a full screen.
pub fn attach(trial: &Trial) -> Figures {
    const REST: Duration = Duration::from_millis(250);
    let mut session = trial.local(&[]);
    let ((file, _), end) = (session.text_file(Text::Coloured, 200), session.next_mark());
    session.order(&format!("cat {file}; echo {end}"));
    session.client.wait_for(end);
    let sample = |_| {
        session.client.read_for(REST);
        session.client.hang_up();
        std::thread::sleep(REST);
        session.client = Client::start(session.driver.attach(&session.site));
        milliseconds(session.client.wait_for(end) - session.client.started)
    };
    vec![(Figure::Attach, median(&(0..trial.scale.samples * 3).map(sample).collect::<Vec<_>>()))]
}

/// Starts the echo program in the visible pane, and returns its reply to [`programs::QUESTION`].
pub fn start_echo(session: &mut Session) -> char {
    let (ready, reply) = (session.next_mark(), session.next_mark());
    session.order(&programs::command(&["echo", &ready.to_string(), &reply.to_string()]));
    session.client.wait_for(ready);
    reply
}

/// The milliseconds from each key to its first appearance, with a typist's pause before the next.
pub fn type_keys(session: &mut Session, count: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let sample = |_| {
        session.client.read_for(Duration::from_micros(rng.u64(20_000..50_000)));
        let key = session.next_mark();
        let pressed = session.client.press(key);
        milliseconds(session.client.wait_for(key) - pressed)
    };
    (0..WARM_UP_KEYS + count).map(sample).collect::<Vec<_>>().split_off(WARM_UP_KEYS)
}

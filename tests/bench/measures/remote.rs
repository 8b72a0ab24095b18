//! The client on one host and the panes on another, across the slow link. Prediction is as each client defaults.

use super::latency::{start_echo, type_keys};
use super::{Figure, Figures, Trial, median, milliseconds, percentile};
use crate::corpus::Text;
use crate::programs;

pub fn echo(trial: &Trial) -> Figures {
    let mut session = trial.remote();
    start_echo(&mut session);
    let times = type_keys(&mut session, trial.scale.keys);
    vec![(Figure::WanEchoP50, median(&times)), (Figure::WanEchoP99, percentile(&times, 0.99))]
}

/// From ctrl+c to the first text after the flood.
pub fn interrupt(trial: &Trial) -> Figures {
    let mut session = trial.remote();
    let (file, _) = session.text_file(Text::Plain, trial.scale.history_lines);
    let flood = programs::command(&["flood", file]);
    let sample = |_| {
        let end = session.next_mark();
        let started = session.site.host.path(end.to_string());
        session.order(&format!("touch {end}; {flood}; echo; echo {end}"));
        session.client.read_until("the flood to start", |_| started.exists());
        session.client.read_for(trial.scale.warm_up);
        let pressed = session.client.press('\x03');
        milliseconds(session.client.wait_for(end) - pressed)
    };
    vec![(Figure::WanInterrupt, median(&(0..trial.scale.samples).map(sample).collect::<Vec<_>>()))]
}

pub fn bytes(trial: &Trial) -> Figures {
    let mut session = trial.remote();
    session.client.read_for(trial.scale.warm_up);
    let (seconds, end, before) =
        (trial.scale.window.as_secs(), session.next_mark(), session.site.link().bytes());
    session.order(&format!("{}; echo {end}", programs::command(&["stream", &seconds.to_string()])));
    session.client.wait_for(end);
    vec![(Figure::WanBytes, (session.site.link().bytes() - before) as f64 / 1e3 / seconds as f64)]
}

/// From the link's return to the program's reply to a new key. The user keeps typing during the cut.
pub fn cut(trial: &Trial) -> Figures {
    const KEYS_IN_CUT: u32 = 10;
    let mut session = trial.remote();
    let reply = start_echo(&mut session);
    session.client.read_for(trial.scale.warm_up);

    session.site.link().cut();
    for _ in 0..KEYS_IN_CUT {
        let key = session.next_mark();
        session.client.press(key);
        session.client.read_for(trial.scale.window / KEYS_IN_CUT);
    }
    session.site.link().mend();
    let pressed = session.client.press(programs::QUESTION);
    vec![(Figure::WanRecovery, milliseconds(session.client.wait_for(reply) - pressed))]
}

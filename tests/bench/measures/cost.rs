//! What a subject spends: time on output, memory on history, CPU on many panes.

use std::fs;
use std::time::Instant;

use muster_rig::Run;

use super::{Figure, Figures, Trial, median};
use crate::corpus::Text;
use crate::programs;
use crate::session::count_files;
use crate::usage::{self, Switches};

const REST: &str = "exec sleep 600";

/// From Enter to a mark printed after `cat`.
pub fn throughput(trial: &Trial) -> Figures {
    let mut session = trial.local(&[]);
    let pids = session.pids();
    let mut figures = Figures::new();
    for text in Text::ALL {
        let (file, megabytes) = session.text_file(text, trial.scale.cat_lines);
        let sample = |_| {
            let (end, cpu) = (session.next_mark(), usage::cpu_seconds(&pids));
            let start = session.order(&format!("cat {file}; echo {end}"));
            let seconds = (session.client.wait_for(end) - start).as_secs_f64();
            session.settle();
            (megabytes / seconds, (usage::cpu_seconds(&pids) - cpu) * 1e3 / megabytes)
        };
        let (rates, costs): (Vec<_>, Vec<_>) = (0..trial.scale.samples).map(sample).unzip();
        figures.push((Figure::Throughput(text), median(&rates)));
        figures.extend((!pids.is_empty()).then(|| (Figure::CpuPerMb(text), median(&costs))));
    }
    figures
}

/// Many panes with full histories, less one empty pane, divided among the panes.
pub fn memory(trial: &Trial) -> Figures {
    let (panes, lines) = (trial.scale.panes, trial.scale.history_lines);
    let empty = {
        let mut session = trial.local(&[]);
        session.client.read_for(trial.scale.warm_up);
        usage::memory_mb(&session.pids())
    };

    let fill = format!(
        "{} && mkdir -p full/$$; {REST}",
        programs::command(&["fill", Text::Coloured.name()])
    );
    let mut session = trial.local(&vec![fill.clone(); panes - 1]);
    session.text_file(Text::Coloured, lines);
    session.release_hidden();
    session.order(&fill);
    session
        .client
        .read_until("every pane to fill", |_| count_files(&session.site.host, "full") == panes);
    session.client.read_for(trial.scale.warm_up);
    session.settle();
    let per_pane = (usage::memory_mb(&session.pids()) - empty) / panes as f64;

    let mut figures = vec![(Figure::MemoryEmpty, empty), (Figure::MemoryPerPane, per_pane)];
    if let Some(mut read) = session.driver.read_history(&session.site) {
        let kept = read.run().ok().lines().filter(|line| line.starts_with('[')).count();
        assert!(kept >= lines, "a pane kept only {kept} of {lines} lines");
        figures.push((Figure::LinesKept, kept as f64));
    }
    figures
}

/// Every pane replays a recorded agent, each from a different point.
pub fn replay(trial: &Trial) -> Figures {
    let files =
        fs::read_dir(&trial.recordings).into_iter().flatten().flatten().map(|entry| entry.path());
    let casts = files.filter(|file| file.extension() == Some("cast".as_ref()));
    let mut casts: Vec<_> = casts.filter_map(|file| file.canonicalize().ok()).collect();
    assert!(!casts.is_empty(), "no .cast file in {}; see --recordings", trial.recordings.display());
    casts.sort();

    let panes = trial.scale.panes;
    let play = |pane: usize| {
        let (cast, phase) =
            (casts[pane % casts.len()].to_string_lossy(), pane as f64 / panes as f64);
        format!("exec {}", programs::command(&["replay", &cast, &phase.to_string()]))
    };
    let mut session = trial.local(&(1..panes).map(play).collect::<Vec<_>>());
    let (pids, players) = (session.pids(), session.hidden_pids());
    session.release_hidden();
    session.order(&play(0));
    session.client.read_for(trial.scale.warm_up);

    let (start, cpu, written) =
        (Instant::now(), usage::cpu_seconds(&pids), usage::written_mb(&players));
    // Long enough for most of each recording.
    session.client.read_for(trial.scale.window * 2);
    let seconds = start.elapsed().as_secs_f64();
    vec![
        (Figure::ReplayCpu, (usage::cpu_seconds(&pids) - cpu) / seconds * 100.0),
        (Figure::ReplayRate, (usage::written_mb(&players) - written) / seconds * 1e3),
    ]
}

pub fn idle(trial: &Trial) -> Figures {
    let mut session = trial.local(&vec![REST.to_owned(); trial.scale.panes - 1]);
    let pids = session.pids();
    session.release_hidden();
    session.client.read_for(trial.scale.warm_up);

    let (cpu, switches) = (usage::cpu_seconds(&pids), Switches::of(&pids));
    session.client.read_for(trial.scale.window);
    let seconds = trial.scale.window.as_secs_f64();
    vec![
        (Figure::IdleWakeUps, Switches::of(&pids).since(&switches) as f64 / seconds),
        (Figure::IdleCpu, (usage::cpu_seconds(&pids) - cpu) / seconds * 100.0),
    ]
}

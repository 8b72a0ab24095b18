//! What Muster aims for, as ratios to its peers in the same run.

use crate::corpus::Text;
use crate::measures::Figure;
use crate::subjects::Subject::{self, Bare, MoshTmux, SshTmux, Tmux, Zellij};

pub struct Target {
    pub figure: Figure,
    /// The ratio is to the best of these. With none, the bound is on the figure itself.
    pub peers: &'static [Subject],
    pub bound: Bound,
}

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

pub fn all() -> Vec<Target> {
    use Bound::{AtLeast, AtMost};
    let target = |figure, peers, bound| Target { figure, peers, bound };
    let mut targets = Vec::new();
    for text in Text::ALL {
        targets.extend([
            target(Figure::Throughput(text), &[Tmux, Zellij], AtLeast(2.0)),
            target(Figure::Throughput(text), &[Bare], AtLeast(0.85)),
            target(Figure::CpuPerMb(text), &[Tmux, Zellij], AtMost(0.25)),
        ]);
    }
    targets.extend([
        target(Figure::MemoryPerPane, &[Tmux], AtMost(0.2)),
        target(Figure::EchoP50, &[Tmux], AtMost(2.0)),
        target(Figure::FloodEchoP50, &[Tmux], AtMost(0.5)),
        target(Figure::FloodRate, &[Tmux], AtLeast(1.0)),
        target(Figure::ReplayCpu, &[Tmux], AtMost(0.5)),
        target(Figure::IdleWakeUps, &[], AtMost(1.0)),
        target(Figure::List, &[Tmux], AtMost(1.5)),
        target(Figure::Attach, &[Tmux], AtMost(3.0)),
        target(Figure::HookRatio, &[], AtMost(5.0)),
        target(Figure::StateDelay("claude"), &[], AtMost(1000.0)),
        target(Figure::StateDelay("codex"), &[], AtMost(1000.0)),
        target(Figure::StateDelay("gemini"), &[], AtMost(1000.0)),
        target(Figure::StateDelay("opencode"), &[], AtMost(1000.0)),
        target(Figure::WanEchoP99, &[MoshTmux], AtMost(1.0)),
        target(Figure::WanInterrupt, &[SshTmux, MoshTmux], AtMost(0.65)),
        target(Figure::WanBytes, &[MoshTmux], AtMost(1.0)),
        target(Figure::WanRecovery, &[MoshTmux], AtMost(2.0)),
    ]);
    targets
}

impl Bound {
    pub fn allows(self, value: f64) -> bool {
        match self {
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
        }
    }

    pub fn best_peer(self, peers: &[(Subject, f64)]) -> Option<(Subject, f64)> {
        let peers = peers.iter().copied();
        match self {
            Self::AtLeast(_) => peers.max_by(|a, b| a.1.total_cmp(&b.1)),
            Self::AtMost(_) => peers.min_by(|a, b| a.1.total_cmp(&b.1)),
        }
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, "at least {least}"),
            Self::AtMost(most) => write!(f, "at most {most}"),
        }
    }
}

//! Cubic with a floor under its window.
//!
//! Cubic reads every lost packet as a full link. On a radio link that loses one in fifty it settles
//! at about eight packets a round trip, which is less than two screens, and a frame then waits for
//! room while the link is empty. A viewer's own window is what keeps frames from queueing.

use std::{any::Any, sync::Arc, time::Instant};

use quinn::congestion::{Controller, ControllerFactory, Cubic};
use quinn_proto::RttEstimator;

const FLOOR: u64 = 48 << 10;

pub(super) struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Floored(Cubic::new(Arc::default(), now, mtu)))
    }
}

#[derive(Clone)]
struct Floored(Cubic);

impl Controller for Floored {
    fn window(&self) -> u64 {
        self.0.window().max(FLOOR)
    }

    fn initial_window(&self) -> u64 {
        FLOOR
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.0.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, lasting: bool, lost: u64) {
        self.0.on_congestion_event(now, sent, lasting, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.0.on_mtu_update(mtu);
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

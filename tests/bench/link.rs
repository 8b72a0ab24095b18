//! A bad network between two scratch hosts: a 100 ms round trip, and 2% of packets lost each way.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use muster_rig::Host;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub const TUN: &str = "/dev/net/tun";
const DEVICE: &str = "slow0";
const ONE_WAY: Duration = Duration::from_millis(50);
const LOSS: f64 = 0.02;
/// More packets than this are dropped on entry, as by a full router.
const MOST_IN_FLIGHT: usize = 10_000;

/// The hosts reach each other at their [`Host::address`] until this is dropped.
pub struct Link(Arc<Controls>);

#[derive(Default)]
struct Controls {
    bytes: AtomicU64,
    cut: AtomicBool,
    ended: AtomicBool,
}

impl Link {
    pub fn between(near: &Host, far: &Host) -> Self {
        let controls = Arc::<Controls>::default();
        let (near_end, far_end) = (plug_in(near, far), plug_in(far, near));
        for (from, to) in [(near_end.clone(), far_end.clone()), (far_end, near_end)] {
            let controls = controls.clone();
            std::thread::spawn(move || relay(&from, &to, &controls));
        }
        Self(controls)
    }

    /// IP bytes sent so far, in both directions, lost or not.
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Relaxed)
    }

    pub fn cut(&self) {
        self.0.cut.store(true, Relaxed);
    }

    pub fn mend(&self) {
        self.0.cut.store(false, Relaxed);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.ended.store(true, Relaxed);
    }
}

fn plug_in(host: &Host, peer: &Host) -> Arc<File> {
    let device = host.on_network(open_tun).expect("make a TUN device");
    host.sh(&format!(
        "ip link set dev {DEVICE} addrgenmode none txqueuelen {MOST_IN_FLIGHT}
         ip address add {} peer {} dev {DEVICE}
         ip link set dev {DEVICE} up",
        host.address(),
        peer.address()
    ));
    Arc::new(device)
}

fn open_tun() -> io::Result<File> {
    let device = File::options().read(true).write(true).open(TUN)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request
        .ifr_name
        .iter_mut()
        .zip(DEVICE.bytes())
        .for_each(|(slot, byte)| *slot = byte as libc::c_char);
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
    // SAFETY: TUNSETIFF takes a pointer to an `ifreq`.
    match unsafe { libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, &raw mut request) } {
        0 => Ok(device),
        _ => Err(io::Error::last_os_error()),
    }
}

fn relay(mut from: &File, mut to: &File, controls: &Controls) {
    let mut in_flight = VecDeque::<(Instant, Vec<u8>)>::new();
    let (mut packet, mut rng) = ([0; 2048], fastrand::Rng::new());
    while !controls.ended.load(Relaxed) {
        while let Some((_, due)) = in_flight.pop_front_if(|(arrival, _)| *arrival <= Instant::now())
        {
            let _ = to.write(&due);
        }
        let wait = in_flight
            .front()
            .map_or(ONE_WAY, |(arrival, _)| arrival.saturating_duration_since(Instant::now()));
        if poll(&mut [PollFd::new(from, PollFlags::IN)], Timespec::try_from(wait).ok().as_ref())
            != Ok(1)
        {
            continue;
        }
        let Ok(length) = from.read(&mut packet) else { return };
        controls.bytes.fetch_add(length as u64, Relaxed);
        if !controls.cut.load(Relaxed) && rng.f64() >= LOSS && in_flight.len() < MOST_IN_FLIGHT {
            in_flight.push_back((Instant::now() + ONE_WAY, packet[..length].to_vec()));
        }
    }
}

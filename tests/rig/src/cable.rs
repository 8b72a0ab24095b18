//! A direct network connection between two scratch hosts, with a firewall that a test can switch.

use crate::host::next_number;
use crate::{Host, Run};

/// Each end reaches the other at its [`Host::address`]. Hosts forward nothing, and a cable lasts as long as they do.
pub struct Cable {
    ends: [Host; 2],
    device: String,
}

impl Cable {
    pub fn between(one: &Host, other: &Host) -> Self {
        let device = format!("cable{}", next_number());
        let there = other.namespaces().holder_pid();
        one.sh(&format!("ip link add name {device} type veth peer name {device} netns {there}"));
        for (near, far) in [(one, other), (other, one)] {
            let (near_address, far_address) = (near.address(), far.address());
            near.sh(&format!(
                "ip link set dev {device} addrgenmode none
                 ip address add {near_address}/32 dev {device}
                 ip link set dev {device} up
                 ip route add {far_address} dev {device}"
            ));
        }
        Self { ends: [one.clone(), other.clone()], device }
    }

    /// From now on UDP is dropped silently in both directions, and the rest passes.
    pub fn block_udp(&self) {
        self.filter("meta l4proto udp drop");
    }

    /// From now on everything is dropped silently.
    pub fn cut(&self) {
        self.filter("drop");
    }

    /// From now on everything passes.
    pub fn restore(&self) {
        self.filter("accept");
    }

    /// Filters on arrival, so that a sender sees no error.
    fn filter(&self, verdict: &str) {
        let device = &self.device;
        let rules = format!(
            "add table inet {device}
             add chain inet {device} arriving {{ type filter hook input priority 0; }}
             flush chain inet {device} arriving
             add rule inet {device} arriving iifname \"{device}\" {verdict}\n"
        );
        for end in &self.ends {
            end.command("nft")
                .arg("-f")
                .arg(end.write(format!(".{device}.nft"), &rules))
                .run()
                .ok();
        }
    }
}

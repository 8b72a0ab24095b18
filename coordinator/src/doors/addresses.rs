//! The addresses that people type, and those that invites carry.

use std::net::{IpAddr, SocketAddr};

use muster_shared::{Code, Failure, Result, text::one_line};

/// Keeps a token short on a host with many interfaces.
const MOST_INTERFACES: usize = 6;

pub async fn parse_listen(text: &str) -> Result<SocketAddr> {
    let found = tokio::net::lookup_host(text).await.ok();
    found.and_then(|found| found.min_by_key(SocketAddr::is_ipv6)).ok_or_else(|| {
        Failure::new(Code::Invalid, format!("cannot listen on \"{}\"", one_line(text, 80)))
            .hint("write it as ADDR:PORT, such as 0.0.0.0:7070, or `off`")
    })
}

pub fn parse_advertise(text: &str) -> Result<String> {
    let is_name = |(host, port): (&str, &str)| {
        (1..=253).contains(&host.len())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
            && port.parse::<u16>().is_ok_and(|port| port > 0)
    };
    let is_valid = match text.parse::<SocketAddr>() {
        Ok(address) => address.port() > 0 && !address.ip().is_unspecified(),
        Err(_) => text.rsplit_once(':').is_some_and(is_name),
    };
    is_valid.then(|| text.to_owned()).ok_or_else(|| {
        Failure::new(Code::Invalid, format!("cannot advertise \"{}\"", one_line(text, 80)))
            .hint("write it as the HOST:PORT that other machines dial, or `off`")
    })
}

/// Where a socket bound to `listen` answers, on a host with these interfaces. Loopback is last.
pub fn reachable(listen: SocketAddr, interfaces: impl Iterator<Item = IpAddr>) -> Vec<SocketAddr> {
    if !listen.ip().is_unspecified() {
        return vec![listen];
    }
    let usable = interfaces.filter(|ip| match ip {
        IpAddr::V4(_) => true,
        IpAddr::V6(ip) => listen.is_ipv6() && !ip.is_unicast_link_local(),
    });
    let (loopback, mut outward): (Vec<_>, Vec<_>) = usable.partition(IpAddr::is_loopback);
    outward.sort_by_key(IpAddr::is_ipv6);
    outward.truncate(MOST_INTERFACES);
    outward.extend(loopback.first());
    outward.into_iter().map(|ip| SocketAddr::new(ip, listen.port())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_becomes_the_interfaces_with_loopback_last() {
        let check = |listen: &str, expected: &[&str]| {
            let interfaces = ["127.0.0.1", "::1", "fd00::5", "fe80::1", "10.0.0.5"];
            let found =
                reachable(listen.parse().unwrap(), interfaces.iter().flat_map(|i| i.parse()));
            assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
        };
        check("0.0.0.0:7", &["10.0.0.5:7", "127.0.0.1:7"]);
        check("[::]:7", &["10.0.0.5:7", "[fd00::5]:7", "127.0.0.1:7"]);
        check("127.0.0.1:7", &["127.0.0.1:7"]);
    }

    #[test]
    fn only_a_dialable_address_is_advertised() {
        for good in ["fleet.example:7070", "10.0.0.5:1", "[fd00::5]:7070"] {
            assert!(parse_advertise(good).is_ok(), "{good}");
        }
        for bad in ["", "host", "host:0", "host:99999", ":7070", "a b:1", "0.0.0.0:7070"] {
            assert!(parse_advertise(bad).is_err(), "{bad}");
        }
    }
}

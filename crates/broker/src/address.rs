//! Tells public addresses from those that the operator must name.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

/// Where an address leads, with the name of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Public,
    /// A name that is marked `private:` may lead here.
    Private(&'static str),
    /// No name may lead here, only the address itself.
    Literal(&'static str),
}

/// The first range that holds an address decides.
const RANGES: [(&str, Reach); 32] = [
    ("100.100.100.200/32", Reach::Literal("cloud metadata")),
    ("168.63.129.16/32", Reach::Literal("cloud metadata")),
    ("192.0.0.192/32", Reach::Literal("cloud metadata")),
    ("169.254.0.0/16", Reach::Literal("link-local")),
    ("0.0.0.0/8", Reach::Literal("unspecified")),
    ("224.0.0.0/4", Reach::Literal("multicast")),
    ("255.255.255.255/32", Reach::Literal("broadcast")),
    ("127.0.0.0/8", Reach::Private("loopback")),
    ("10.0.0.0/8", Reach::Private("private")),
    ("172.16.0.0/12", Reach::Private("private")),
    ("192.168.0.0/16", Reach::Private("private")),
    ("100.64.0.0/10", Reach::Private("carrier-grade NAT")),
    ("192.0.2.0/24", Reach::Private("documentation")),
    ("198.51.100.0/24", Reach::Private("documentation")),
    ("203.0.113.0/24", Reach::Private("documentation")),
    ("192.0.0.0/24", Reach::Private("reserved")),
    ("192.88.99.0/24", Reach::Private("reserved")),
    ("198.18.0.0/15", Reach::Private("reserved")),
    ("240.0.0.0/4", Reach::Private("reserved")),
    ("0.0.0.0/0", Reach::Public),
    ("::1/128", Reach::Private("loopback")),
    ("fd00:ec2::/32", Reach::Literal("cloud metadata")),
    ("fd20:ce::254/128", Reach::Literal("cloud metadata")),
    ("fd00:c1::a9fe:a9fe/128", Reach::Literal("cloud metadata")),
    ("fc00::/7", Reach::Private("unique local")),
    ("fe80::/10", Reach::Literal("link-local")),
    ("ff00::/8", Reach::Literal("multicast")),
    ("2001:db8::/32", Reach::Private("documentation")),
    ("3fff::/20", Reach::Private("documentation")),
    // Teredo and 6to4 carry an IPv4 address, which a relay on the way would unwrap.
    ("2001::/23", Reach::Literal("reserved")),
    ("2002::/16", Reach::Literal("6to4")),
    ("2000::/3", Reach::Public),
];

pub(crate) fn reach(address: IpAddr) -> Reach {
    static PARSED: LazyLock<[(IpNet, Reach); RANGES.len()]> =
        LazyLock::new(|| RANGES.map(|(range, reach)| (range.parse().expect("a valid range"), reach)));
    let address = unwrapped(address);
    let found = PARSED.iter().find(|(range, _)| range.contains(&address));
    found.map_or(Reach::Literal("reserved"), |(_, reach)| *reach)
}

/// On a network with DNS64, every public IPv4 host has a NAT64 address, so that range cannot be refused whole.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        address => address,
    }
}

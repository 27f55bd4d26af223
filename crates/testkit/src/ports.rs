//! Ports for the servers that must be told theirs before they start.

use std::{
    hash::{BuildHasher, RandomState},
    net::TcpListener,
};

/// Ports below those that the system gives to clients, so that none is taken while its server is down.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let any = |_| {
        let tries = (0..).map(|attempt: u32| 12_000 + (RandomState::new().hash_one(attempt) % 20_000) as u16);
        tries.filter_map(|port| TcpListener::bind(("127.0.0.1", port)).ok()).next().unwrap()
    };
    std::array::from_fn::<_, N, _>(any).map(|listener| listener.local_addr().unwrap().port())
}

//! Readies the sandbox before any command runs in it.

use std::{
    fs::File,
    io,
    net::{Ipv4Addr, TcpListener},
    os::{fd::AsFd, unix::net::UnixStream},
};

use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::{confine::confine, files, gauge::Gauge, limits, spawn::Spawner, supervisor::Supervisor};
use crate::{
    FileError, descriptors,
    protocol::{Begin, Begun, receive, send},
};

pub(super) fn begin(socket: &mut UnixStream) -> io::Result<Supervisor> {
    let begin: Begin = receive(socket)?;
    let mut cgroup_files = descriptors::receive(socket)?.into_iter().map(File::from);
    let mut counters: Vec<_> = begin.counters.iter().copied().zip(&mut cgroup_files).collect();
    let spawner = Spawner::new(begin.env.clone());
    // Commands run as the same user, and could otherwise trace this process or open its descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let written = begin.files.iter().try_for_each(|(path, text)| {
        files::write(path, text.as_bytes(), true)
            .map_err(|error| FileError::Other(format!("{path}: {error}")))
    });
    let listeners = listen(&begin.ports)?;
    let (mut enforced, is_in_cgroups) = limits::apply(&begin, cgroup_files);
    if !is_in_cgroups {
        counters.clear();
    }
    enforced.extend(confine(&begin.writable));
    send(socket, &written.map(|()| Begun { enforced }))?;
    descriptors::send(socket, &listeners.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    let mut gauge = Gauge::new(&begin.caps, counters);
    gauge.accept_files();
    Supervisor::new(socket.try_clone()?, spawner, gauge, begin.caps.output())
}

/// One listener for each port. A free port stands in for one that cannot be bound, such as one below 1024.
fn listen(ports: &[u16]) -> io::Result<Vec<TcpListener>> {
    let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    // The stand-ins come last, so that none takes a port that is wanted.
    let bound: Vec<_> = ports.iter().map(|port| bind(*port)).collect();
    bound.into_iter().map(|bound| bound.or_else(|_| bind(0))).collect()
}

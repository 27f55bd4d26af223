//! What all the connections of one broker share.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Guard, HostRule, Route,
    destination::{Destination, HTTPS_PORT, Origin},
    egress::Egress,
    guard::Service,
    intercept::WaitingRoom,
    refusal::Refusal,
    scrub::Scrubber,
    traffic::Account,
};

pub(crate) struct Shared {
    pub egress: Egress,
    pub services: Vec<Service>,
    pub scrubber: Scrubber,
    pub guards: Vec<Guard>,
    pub account: Arc<Account>,
    /// True if every request is read, and only those that download are sent.
    pub only_downloads: bool,
    pub waiting_room: WaitingRoom,
    /// The stand-ins for credentials, by the name of their variable.
    pub stand_ins: BTreeMap<String, String>,
    /// The ports of this machine that a sandbox has too.
    pub mirrored: BTreeMap<u16, Destination>,
    pub proxy_port: u16,
    pub model_port: u16,
    pub serves_model: bool,
    pub reaches_any: bool,
    pub model_key: String,
}

impl Shared {
    /// The origin as which traffic to `destination` must be read, if it is guarded.
    pub(crate) fn guarded(&self, destination: &Destination) -> Option<Origin> {
        let origins = self.services.iter().filter_map(|service| service.guards(destination));
        origins.min_by_key(|origin| origin.destination != *destination)
    }

    pub(crate) fn ends_tls(&self) -> bool {
        self.only_downloads
            || self.services.iter().any(|service| {
                let host = service.origin.destination.host.clone();
                service.origin.tls
                    || service.guards(&Destination { host, port: HTTPS_PORT }).is_some_and(|o| o.tls)
            })
    }

    pub(crate) fn note(&self, destination: &Destination, route: Route, detail: &str) {
        self.account.note(destination, route, detail, None);
    }

    pub(crate) fn note_refusal(&self, host: &impl ToString, refusal: &Refusal) {
        if refusal.is_ruling() {
            let rule = refusal.rule.as_ref().map(HostRule::to_string);
            self.account.note(host, Route::Refused, &refusal.message(), rule);
        }
    }
}

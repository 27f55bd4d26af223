//! Carries a CONNECT, or a connection to a mirrored port.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Poll, ready},
};

use hyper::{Request, Response, body::Incoming};
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional_with_sizes,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Route,
    destination::{Destination, HTTP_PORT, HTTPS_PORT, Host, Origin},
    egress::Stream,
    message::{Body, whole},
    proxy::{Entrance, Visit},
    refusal::Refusal,
};

const TLS_HANDSHAKE: u8 = 0x16;
/// A fatal `access_denied` alert.
const TLS_DENIAL: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 49];
const MAX_HELLO_BYTES: usize = 64 * 1024;
const COPY_BYTES: usize = 32 * 1024;

impl Visit {
    pub(crate) async fn tunnel(
        &self,
        destination: Destination,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        enum Way {
            Read(Origin),
            Download,
            Unread(Stream),
        }
        let way = match self.shared.guarded(&destination) {
            Some(origin) => Way::Read(origin),
            None if !self.shared.egress.allows(&destination) => {
                return Err(Refusal::not_allowed(&destination));
            }
            None if self.shared.only_downloads => Way::Download,
            // Some clients tunnel plain HTTP too. Its `Host` must be checked like any other's.
            None if destination.port == HTTP_PORT => {
                Way::Read(Origin { tls: false, destination: destination.clone() })
            }
            None => Way::Unread(self.shared.egress.open(&destination).await?),
        };
        let visit = self.clone();
        tokio::spawn(async move {
            let Ok(client) = hyper::upgrade::on(request).await else { return };
            let client = Box::new(TokioIo::new(client));
            match way {
                Way::Read(origin) => visit.read(client, origin).await,
                Way::Download => visit.read_either(client, destination).await,
                Way::Unread(server) => drop(visit.splice_checked(client, server, &destination).await),
            }
        });
        Ok(Response::new(whole("")))
    }

    pub(crate) async fn mirror(self, mut client: Stream, destination: Destination) {
        if let Some(origin) = self.shared.guarded(&destination) {
            return self.read(client, origin).await;
        }
        if self.shared.only_downloads {
            return self.read_either(client, destination).await;
        }
        if let Ok(mut server) = self.shared.egress.open(&destination).await {
            self.shared.note(&destination, Route::Tunnelled, "");
            copy_bidirectional_with_sizes(&mut client, &mut server, COPY_BYTES, COPY_BYTES).await.ok();
        }
    }

    /// Reads a connection whose first byte tells whether it is TLS or plain HTTP.
    async fn read_either(self, client: Stream, destination: Destination) {
        let mut client = BufReader::new(client);
        let tls = client.fill_buf().await.is_ok_and(|bytes| bytes.first() == Some(&TLS_HANDSHAKE));
        self.read(Box::new(client), Origin { tls, destination }).await;
    }

    async fn read(self, mut client: Stream, origin: Origin) {
        if origin.tls {
            let Destination { host, .. } = &origin.destination;
            match TlsAcceptor::from(self.shared.egress.certificates.server(host)).accept(client).await {
                Ok(secured) => client = Box::new(secured),
                Err(error) => {
                    let why = format!(
                        "requests to {host} are read, and a client did not complete TLS with the run's certificate \
                         ({error}); it must trust the bundle that SSL_CERT_FILE names"
                    );
                    return self.shared.note_refusal(&origin.destination, &Refusal::forbidden(why));
                }
            }
        }
        self.serve(client, Entrance::Origin(origin)).await;
    }

    /// Hosts share addresses, so TLS must ask for the one that was ruled on. A port that the operator named
    /// may carry any other protocol.
    async fn splice_checked(
        &self,
        client: Stream,
        server: Stream,
        destination: &Destination,
    ) -> io::Result<()> {
        let (mut client, mut server) = (BufReader::new(client), BufReader::new(server));
        let is_web = destination.port == HTTPS_PORT;
        let opens_with_tls = poll_fn(|cx| {
            if !is_web && Pin::new(&mut server).poll_fill_buf(cx).is_ready() {
                return Poll::Ready(Ok(Some(false)));
            }
            let bytes = ready!(Pin::new(&mut client).poll_fill_buf(cx));
            Poll::Ready(bytes.map(|bytes| bytes.first().map(|first| *first == TLS_HANDSHAKE)))
        });
        let Some(opens_with_tls) = opens_with_tls.await? else { return Ok(()) };
        let mut hello = Vec::new();
        if is_web || opens_with_tls {
            let asked = read_hello(&mut client, &mut hello).await;
            if let Err(why) = check_name(asked, &destination.host) {
                self.shared.note_refusal(
                    destination,
                    &Refusal::forbidden(format!("a tunnel to {destination} {why}")),
                );
                return client.write_all(&TLS_DENIAL).await;
            }
        }
        self.shared.note(destination, Route::Tunnelled, "");
        server.write_all(&hello).await?;
        server.flush().await?;
        copy_bidirectional_with_sizes(&mut client, &mut server, COPY_BYTES, COPY_BYTES).await.map(drop)
    }
}

fn check_name(asked: io::Result<Option<String>>, host: &Host) -> Result<(), String> {
    match (asked, host) {
        (Ok(Some(name)), _) if Host::parse(&name).as_ref() == Ok(host) => Ok(()),
        (Ok(Some(name)), _) => Err(format!("asked TLS for another host, {name}")),
        // TLS has no way to name an address.
        (Ok(None), Host::Address(_)) => Ok(()),
        (Ok(None), Host::Name(_)) => Err("did not name its host in TLS".into()),
        (Err(_), _) => Err("did not open with TLS".into()),
    }
}

/// The server name in a ClientHello. What was read is left in `bytes`.
async fn read_hello(client: &mut BufReader<Stream>, bytes: &mut Vec<u8>) -> io::Result<Option<String>> {
    let (mut acceptor, mut parsed) = (Acceptor::default(), 0);
    while bytes.len() < MAX_HELLO_BYTES && (parsed < bytes.len() || client.read_buf(bytes).await? > 0) {
        parsed += acceptor.read_tls(&mut &bytes[parsed..])?;
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            return Ok(accepted.client_hello().server_name().map(Into::into));
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

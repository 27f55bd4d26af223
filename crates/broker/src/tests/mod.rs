//! The broker, with real clients and a network that leads only to the test's own listeners.

mod allowed;
mod downloads;
mod guarded;
mod intercept;
mod rules;

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{IpAddr, SocketAddr, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use provost_sandbox::Network;
use rustls::{ServerConnection, StreamOwned};
use tempfile::TempDir;

use crate::{
    Broker, Credential, Guard, InterceptHandler, Intercepted, Route, Rules,
    certificates::Authority,
    destination::Host,
    egress::{Connecting, Outside},
};

/// Never contacted: the mock network turns every address into a listener of the test.
const PUBLIC: &str = "11.22.33.44";
const SECRET: &str = "dummy/real+value-0123456789";
const PATIENCE: Duration = Duration::from_secs(60);

/// A server that answers with the head of the request, or with what a special path asks for.
struct Echo {
    address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    fn start(tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let echo = Self { address: listener.local_addr().unwrap(), heads: Arc::default() };
        let heads = Arc::clone(&echo.heads);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, heads) = (tls.clone(), Arc::clone(&heads));
                thread::spawn(move || match tls {
                    Some(tls) => {
                        answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &heads)
                    }
                    None => answer(socket, &heads),
                });
            }
        });
        echo
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn answer(stream: impl Read + Write, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = read_head(&mut reader)?;
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("0");
    reader.read_exact(&mut vec![0; header("content-length: ").parse().unwrap()])?;
    heads.lock().unwrap().push(head.clone());
    let stream = reader.get_mut();
    if head.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return io::copy(&mut reader.take(4), &mut io::sink()).map(drop);
    }
    let (status, extra) = match head.split(' ').nth(1).unwrap().rsplit('/').next().unwrap() {
        "moved" => (302, "location: https://elsewhere.test/\r\n"),
        "zipped" => (200, "content-encoding: gzip\r\n"),
        _ => (200, "set-cookie: session=1\r\n"),
    };
    let seen = header("authorization: ");
    write!(
        stream,
        "HTTP/1.1 {status} {seen}\r\nx-seen: {seen}\r\n{extra}transfer-encoding: chunked\r\n\r\n"
    )?;
    // Small chunks cut the credential apart.
    for piece in head.as_bytes().chunks(7) {
        stream.write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())?;
    }
    stream.write_all(b"0\r\n\r\n")?;
    stream.flush()
}

struct MockNetwork {
    plain: SocketAddr,
    secure: SocketAddr,
    names: Mutex<Vec<String>>,
    connections: Mutex<Vec<String>>,
}

impl Outside for MockNetwork {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let mut names = self.names.lock().unwrap();
        let addresses: &[&str] = match name.split('.').next().unwrap() {
            "rebinding" if names.iter().any(|asked| asked == name) => &["10.0.0.7"],
            "inner" | "proxy" => &["10.0.0.7"],
            "mixed" => &[PUBLIC, "::ffff:127.0.0.1"],
            "linked" => &["169.254.7.7"],
            "unknown" => return Err(io::Error::other("no such name")),
            _ => &[PUBLIC],
        };
        names.push(name.into());
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    fn connect(&self, address: SocketAddr) -> Connecting {
        self.connections.lock().unwrap().push(address.to_string());
        let is_secure = matches!(address.port(), 443 | 8443);
        Box::pin(tokio::net::TcpStream::connect(if is_secure { self.secure } else { self.plain }))
    }
}

struct Rig {
    broker: Broker,
    network: Arc<dyn Network>,
    outside: Arc<MockNetwork>,
    plain: Echo,
    /// Has a certificate for `api.test`.
    secure: Echo,
    interceptor: mpsc::Receiver<Intercepted>,
    /// The host's port for each that a sandbox would have.
    ports: BTreeMap<u16, u16>,
    folder: TempDir,
    serving: Option<Box<dyn Send>>,
}

fn allowing(rules: &[&str]) -> Rules {
    Rules { allow: rules.iter().map(|rule| rule.parse().unwrap()).collect(), ..Rules::default() }
}

fn guard(url: &str, reads: &[&str]) -> Guard {
    let [env, value, header, prefix] = ["API_TOKEN", SECRET, "Authorization", "Bearer "].map(String::from);
    let reads = reads.iter().map(|read| read.parse().unwrap()).collect();
    Guard { url: url.into(), reads, credential: Some(Credential { env, value, header, prefix }) }
}

impl Rig {
    fn new(rules: Rules) -> Self {
        Self::with(rules, true, &[])
    }

    fn with(rules: Rules, has_desk: bool, variables: &[(&str, &str)]) -> Self {
        let (authority, folder) = (Authority::new(), TempDir::new().unwrap());
        let roots = folder.path().join("roots.pem");
        std::fs::write(&roots, authority.pem()).unwrap();
        let plain = Echo::start(None);
        let secure = Echo::start(Some(authority.server(&Host::Name("api.test".into()))));
        let (names, connections) = Default::default();
        let outside =
            Arc::new(MockNetwork { plain: plain.address, secure: secure.address, names, connections });
        let env = |name: &str| match name {
            "SSL_CERT_FILE" => Some(roots.display().to_string()),
            _ => variables.iter().find(|(given, _)| *given == name).map(|(_, value)| value.to_string()),
        };
        let broker = Broker::reaching(outside.clone(), rules, &env).unwrap();
        let (sender, interceptor) = mpsc::channel();
        let network = broker
            .network(has_desk.then(|| InterceptHandler::new(move |request| drop(sender.send(request)))));
        if let Some((_, bundle)) = network.files().pop() {
            std::fs::write(&roots, bundle).unwrap();
        }
        let listeners: Vec<_> =
            network.ports().iter().map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports = network
            .ports()
            .into_iter()
            .zip(listeners.iter().map(|l| l.local_addr().unwrap().port()))
            .collect();
        let serving = Some(network.serve(listeners));
        Self { broker, network, outside, plain, secure, interceptor, ports, folder, serving }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.network.env().into_iter().find(|(given, _)| given == name).map(|(_, value)| value)
    }

    fn proxy_port(&self) -> u16 {
        self.network.ports()[0]
    }

    fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").stdin(Stdio::null());
        command.current_dir(self.folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn proxy_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[&self.proxy_port()])
    }

    fn curl_command(&self, args: &[&str]) -> Command {
        let mut command = self.client("curl");
        command
            .args(["-qisS", "-m60", "--path-as-is", "--cacert", "roots.pem", "-x", &self.proxy_url()])
            .args(args);
        command
    }

    /// The heads, the body and any complaint.
    fn curl(&self, args: &[&str]) -> String {
        text(self.curl_command(args).output().unwrap())
    }

    fn python(&self, code: &str) -> String {
        let opener = "import ssl, sys, urllib.request as u\n\
            context = ssl.create_default_context(cafile='roots.pem')\n\
            context.verify_flags |= ssl.VERIFY_X509_STRICT\n\
            proxies = u.ProxyHandler({'http': sys.argv[1], 'https': sys.argv[1]})\n\
            get = u.build_opener(proxies, u.HTTPSHandler(context=context)).open\n";
        text(
            self.client("python3")
                .args(["-c", &format!("{opener}{code}"), &self.proxy_url()])
                .output()
                .unwrap(),
        )
    }

    /// Opens the sandbox's `port` and writes to it.
    fn send(&self, port: u16, bytes: &str) -> BufReader<TcpStream> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.ports[&port])).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(bytes.as_bytes()).unwrap();
        BufReader::new(socket)
    }

    fn next(&self) -> Intercepted {
        self.interceptor.recv_timeout(PATIENCE).unwrap()
    }

    fn connections(&self) -> Vec<String> {
        self.outside.connections.lock().unwrap().clone()
    }

    fn traffic(&self) -> Vec<(String, Route, u64)> {
        self.broker.take_traffic().into_iter().map(|entry| (entry.host, entry.route, entry.count)).collect()
    }
}

fn text(output: std::process::Output) -> String {
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

fn rest(mut reader: impl Read) -> String {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

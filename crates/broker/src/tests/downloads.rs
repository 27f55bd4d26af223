//! A package manager's traffic.

use super::*;

/// A server that answers with the number of the connection and of the request on it. It reads a third request, and then
/// closes the connection without an answer.
fn counting_server() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (connection, socket) in listener.incoming().flatten().enumerate() {
            thread::spawn(move || {
                let mut reader = BufReader::new(socket);
                for request in 0..2 {
                    read_head(&mut reader)?;
                    write!(
                        reader.get_mut(),
                        "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n{connection}.{request} "
                    )?;
                }
                read_head(&mut reader)
            });
        }
    });
    address
}

#[test]
fn downloads_share_a_connection_to_their_own_host_and_survive_its_closing() {
    let (server, (names, connections)) = (counting_server(), Default::default());
    let outside = Arc::new(MockNetwork { plain: server, secure: server, names, connections });
    let broker = Broker::reaching(outside, allowing(&["*.test"]), &|_| None).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = listener.local_addr().unwrap();
    let _serving = broker.for_downloads(&[], &|_| None).unwrap().network(None).serve(vec![listener]);
    let get = |host: &str| {
        let mut socket = TcpStream::connect(proxy).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(socket, "GET http://{host}/ HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n").unwrap();
        rest(socket).rsplit('\n').next().unwrap().to_owned()
    };
    assert_eq!(["a.test", "b.test", "a.test", "a.test", "b.test"].map(get).concat(), "0.0 1.0 0.1 2.0 1.1 ");
    assert_eq!(broker.take_traffic().iter().map(|entry| entry.count).sum::<u64>(), 5);
}

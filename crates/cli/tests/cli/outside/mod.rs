//! What crosses the sandbox's boundary: traffic, credentials, MCP servers and hosted agents. Every
//! server here is the test's own, on loopback.

mod agents;
mod hosted;
mod hostile;
mod mcp;
mod network;
mod stop_hook;

/// A Python program that makes one request, and prints the status and the body of its answer.
pub(crate) const FETCH: &str = "\
import sys, urllib.request, urllib.error
method, url, *rest = sys.argv[1:]
headers = {'Content-Type': 'application/json', **dict(line.split(': ') for line in rest[1:])}
try:
    answer = urllib.request.urlopen(urllib.request.Request(url, rest[0].encode() if rest else None, headers, method=method))
except urllib.error.HTTPError as error:
    answer = error
print(answer.status, answer.read().decode())
";

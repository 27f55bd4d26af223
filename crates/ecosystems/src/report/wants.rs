//! Tells, from how tests failed or why they were skipped, what the sandbox lacks.

use std::{collections::BTreeMap, fmt};

use provost_core::{CaseStatus, TestRun};

use crate::report::diagnose::missing_modules;

/// Servers that tests expect to find running, each with its usual port.
const SERVERS: [(&str, &str); 9] = [
    ("redis", "6379"),
    ("postgres", "5432"),
    ("mysql", "3306"),
    ("mongodb", "27017"),
    ("memcached", "11211"),
    ("rabbitmq", "5672"),
    ("elasticsearch", "9200"),
    ("kafka", "9092"),
    ("nats", "4222"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    Service(&'static str),
    Module(String),
    Program(String),
    Network,
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => write!(f, "the service {name}"),
            Self::Module(name) => write!(f, "the module {name}"),
            Self::Program(name) => write!(f, "the program {name}"),
            Self::Network => f.write_str("the network"),
        }
    }
}

/// What the tests and files of `run` lack, each with the ids of those that lack it.
pub fn wants(run: &TestRun) -> BTreeMap<Want, Vec<&str>> {
    let cases = run.cases.iter().map(|(id, case)| (id, &case.detail, case.status));
    let unloaded = run.load_errors.iter().map(|(id, error)| (id, error, CaseStatus::Failed));
    let mut found: BTreeMap<Want, Vec<&str>> = BTreeMap::new();
    for (id, detail, status) in cases.chain(unloaded) {
        let want = match status {
            CaseStatus::Failed | CaseStatus::CutOff => refused(detail).or_else(|| other_want(detail)),
            CaseStatus::Skipped => {
                refused(detail).or_else(|| said_absent(detail)).or_else(|| other_want(detail))
            }
            CaseStatus::Passed | CaseStatus::KnownFailure => None,
        };
        want.into_iter().for_each(|want| found.entry(want).or_default().push(id));
    }
    found
}

fn refused(detail: &str) -> Option<Want> {
    let refusal = pattern!(
        r"(?i)ECONNREFUSED|connection ?refused|(could not|can't|cannot|unable to|failed to) connect|\.s\.PGSQL\."
    );
    if !refusal.is_match(detail) {
        return None;
    }
    let has_port =
        |port: &str| pattern!(r"\b\d{4,5}\b").find_iter(detail).any(|number| number.as_str() == port);
    SERVERS.iter().find(|(_, port)| has_port(port)).map(|(name, _)| Want::Service(name))
}

fn said_absent(reason: &str) -> Option<Want> {
    let reason = reason.to_lowercase();
    let is_absent = pattern!(
        r"not (running|reachable)|unreachable|(no|running) \w+ (server|instance)|server\b.*\b(not |un)available"
    );
    let server = SERVERS.iter().find(|(name, _)| reason.contains(name) && is_absent.is_match(&reason));
    server.map(|(name, _)| Want::Service(name))
}

fn other_want(detail: &str) -> Option<Want> {
    let program = pattern!(concat!(
        r#"(?m)([\w.+-]+): (?:command )?not found$|spawn(?:Sync)? ([\w.+-]+) ENOENT|exec: "([\w.+-]+)": executable file not found"#,
        r"|subprocess\.py[\s\S]*No such file or directory: '([\w+-]+)'",
    ));
    let offline = pattern!(
        r"Temporary failure in name resolution|Name or service not known|EAI_AGAIN|ENOTFOUND|Network is unreachable|UnknownHostException"
    );
    let program =
        || Some(Want::Program(program.captures(detail)?.iter().skip(1).flatten().next()?.as_str().into()));
    missing_modules(detail)
        .next()
        .map(Want::Module)
        .or_else(program)
        .or_else(|| offline.is_match(detail).then_some(Want::Network))
}

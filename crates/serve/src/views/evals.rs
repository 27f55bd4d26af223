//! The reports that `provost eval` has left, in the home or in folders that the server was given.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use provost::{
    evidence::instant,
    record::{Digest, ErrorCode, Problem},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    reply::{Reply, not_found},
    request::Call,
};

const REPORT: &str = "report.json";
const MAX_REPORT_BYTES: u64 = 16 << 20;
const MAX_LISTED: usize = 200;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Evals {
    evals: Vec<Eval>,
}

#[derive(Serialize, JsonSchema)]
struct Eval {
    eval: String,
    finished: String,
    #[serde(flatten)]
    headline: Headline,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Headline {
    suite: String,
    /// The number of trials of each task.
    trials: u32,
    k: u32,
    /// The pass@k of the first configuration.
    pass_at_k: f64,
    pass_hat_k: f64,
    configurations: Vec<Configuration>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Configuration {
    name: String,
    scripted: bool,
}

/// What `provost eval --json` prints.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EvalReport")]
pub(crate) struct Report(Map<String, Value>);

pub(crate) fn check_folders(folders: &[PathBuf]) -> Result<(), Problem> {
    folders.iter().find(|folder| !folder.is_dir()).map_or(Ok(()), |folder| {
        Err(Problem::new(
            ErrorCode::BadUsage,
            format!("--evals {}: there is no such folder", folder.display()),
            "",
        ))
    })
}

pub(crate) fn list(call: &Call<'_>) -> Result<Reply, Problem> {
    let dated =
        |file: PathBuf| Some((file.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?, file));
    let mut files: Vec<_> = files(call).into_iter().filter_map(dated).collect();
    files.sort_by(|one, other| other.cmp(one));
    let evals = files.iter().filter_map(|(finished, file)| {
        Some(Eval { eval: id(file), finished: instant(finished.as_millis() as i64), headline: read(file)? })
    });
    Reply::json(&Evals { evals: evals.take(MAX_LISTED).collect() })
}

/// A request names a report by a digest, and so never supplies any part of a path.
pub(crate) fn report(call: &Call<'_>) -> Result<Reply, Problem> {
    let file =
        files(call).into_iter().find(|file| id(file) == call.path[0] && read::<Headline>(file).is_some());
    Reply::json(&file.and_then(|file| read::<Report>(&file)).ok_or_else(|| not_found("evaluation"))?)
}

/// Where there may be a report: in each folder, and in each that is directly inside it.
fn files(call: &Call<'_>) -> Vec<PathBuf> {
    let own = call.provost.state_dir().join("evals");
    let folders = [&own].into_iter().chain(&call.shared.options.evals).flat_map(|folder| {
        let inside = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        inside.chain([folder.clone()])
    });
    folders.map(|folder| folder.join(REPORT)).collect()
}

fn id(file: &Path) -> String {
    format!("{:.12}", Digest::of(file.as_os_str().as_bytes()))
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(MAX_REPORT_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}

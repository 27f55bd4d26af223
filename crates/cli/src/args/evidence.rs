//! The arguments of these commands.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use provost::{
    evidence::PublicKey,
    settings::{Size, Span},
};

use crate::args::Which;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Export a run's signed record for others, or check one
    #[command(subcommand)]
    Receipt(ReceiptCommand),
    /// Show or replace the key that signs the record
    #[command(subcommand)]
    Key(KeyCommand),
    /// Walk back from a run's claim, a file or an effect to all that it relied on
    Why {
        /// A run, an operation (RUN-op1) or a record (RUN-17) [default: the latest run in this repository]
        subject: Option<String>,
        /// Start from this file of the run's patch
        #[arg(long, value_name = "PATH")]
        file: Option<String>,
        /// Show every step, however many
        #[arg(long)]
        all: bool,
    },
    /// Find the claims and effects, over all runs, that relied on something bad, and propose repairs
    Impact {
        /// A memory, the start of an artifact's digest, or a record (RUN-17) [default: all retracted memories]
        bad: Option<String>,
        /// Carry out a repair of this claim or operation
        #[arg(long, value_name = "ID")]
        apply: Option<String>,
        /// Which of its repairs [default: the first]
        #[arg(long, requires = "apply")]
        repair: Option<RepairKind>,
    },
    /// Find words in runs' goals, conversations, outputs, patches and verdicts
    Search {
        /// All must occur. Quote a phrase; end a word with * to match its beginning
        #[arg(required = true)]
        words: Vec<String>,
        /// In every repository
        #[arg(long)]
        all: bool,
        /// Show at most this many
        #[arg(long, default_value_t = 20)]
        limit: u32,
    },
    /// Write a run's provenance, trajectory or trace in a format that other tools read
    Export {
        #[command(flatten)]
        run: Which,
        #[arg(long, default_value = "prov")]
        format: ExportFormat,
        /// [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Rebuild a run's state from its events and check it against its checkpoint. No model is called
    Replay {
        #[command(flatten)]
        run: Which,
        /// Also write the worker's turns as a script, for --model script:FILE
        #[arg(long, value_name = "FILE")]
        script: Option<PathBuf>,
    },
    /// Remove old runs' transcripts, outputs and patches, and old caches. Records and reports stay
    Gc {
        /// Collect these runs, whatever their age
        runs: Vec<String>,
        /// Collect what is older than this, such as 30d [default, if nothing else is given: 90d, and 14d for caches and ended runs' git objects]
        #[arg(long, value_name = "AGE", value_parser = Span::parse_age)]
        older_than: Option<Span>,
        /// Collect the oldest until the home is no larger than this, such as 10G
        #[arg(long, value_name = "SIZE")]
        max_size: Option<Size>,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove private content from ended runs, as a recorded event that leaves their records valid
    Redact {
        /// Artifacts, each by the start of its digest
        #[arg(required_unless_present = "text")]
        digests: Vec<String>,
        /// Every artifact that holds the text on standard input
        #[arg(long, conflicts_with = "digests")]
        text: bool,
        /// Why the content is removed; the reason is signed, and goes into every bundle that lacks the content
        #[arg(long, default_value = "no reason was given")]
        reason: String,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum ReceiptCommand {
    /// Write a run's records, artifacts, patch and verdict to a folder. It holds all prompts and output
    Export {
        #[command(flatten)]
        run: Which,
        /// A new or empty folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Check an exported folder, offline. Exits 0 only if it is whole and signed by a trusted key
    Check {
        /// The folder that `receipt export` wrote
        dir: PathBuf,
        /// A public key that you trust, from the signer's `provost key show`. May be repeated
        #[arg(long = "key", value_name = "HEX", value_parser = pasted_key)]
        keys: Vec<PublicKey>,
        /// A file of keys that you trust, each at the start of a line, as `provost key list` prints them
        #[arg(long = "keys", value_name = "FILE")]
        key_files: Vec<PathBuf>,
        /// A file that holds a head kept elsewhere, such as the pull request's text. May be repeated
        #[arg(long = "head", value_name = "FILE")]
        heads: Vec<PathBuf>,
    },
    /// Print the signed head of a run's record, to keep elsewhere
    Head {
        #[command(flatten)]
        run: Which,
        /// Also send it to the file or address under [receipts]
        #[arg(long)]
        send: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum KeyCommand {
    /// Print the public key in hex
    Show,
    /// Print every key that has signed in this home's fleet, with its owner
    List,
    /// Make a new key and destroy the old one. Earlier runs can still be checked
    Rotate,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExportFormat {
    /// The provenance graph as PROV-JSON
    #[value(alias = "prov-json")]
    Prov,
    /// The graph for Graphviz
    Dot,
    /// The graph as a Mermaid flowchart
    Mermaid,
    /// The conversation as an ATIF trajectory
    Atif,
    /// OpenTelemetry traces as OTLP JSON
    Otlp,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum RepairKind {
    VerifyAgain,
    Rewind,
    Compensate,
}

/// `$(cat FILE)` keeps the mark and the carriage return of a file from Windows.
fn pasted_key(text: &str) -> Result<PublicKey, <PublicKey as std::str::FromStr>::Err> {
    provost::record::decode_lossily(text.as_bytes()).trim().parse()
}

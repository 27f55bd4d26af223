//! The flags of `eval` and `tune`.

use std::path::PathBuf;

use clap::Args;
use provost::settings::Flags;

#[derive(Args)]
pub(crate) struct TrialFlags {
    /// A folder of task files
    pub(crate) suite: PathBuf,
    /// How often to try each task [default: as often as -k]
    #[arg(long, value_name = "N")]
    pub(crate) trials: Option<u32>,
    /// The k of pass@k and pass^k
    #[arg(short, default_value_t = 1)]
    pub(crate) k: u32,
    /// How many trials run at a time [default: one for each processor]
    #[arg(long, short, value_name = "N")]
    pub(crate) jobs: Option<usize>,
    /// The folder for the results. If it has some, they are taken up [default: a new one among Provost's state]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Have a fleet's workers carry the trials
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// NAME, PROVIDER:NAME or script:FILE [default: each task's own, or from the key in the environment]
    #[arg(long, help_heading = "Trials")]
    model: Option<String>,
    /// The address of the model's server
    #[arg(long, help_heading = "Trials")]
    url: Option<String>,
    /// The API that the server speaks
    #[arg(long, value_parser = ["chat", "messages", "responses"], help_heading = "Trials")]
    api: Option<String>,
    /// The variable that holds the key
    #[arg(long, value_name = "NAME", help_heading = "Trials")]
    key_env: Option<String>,
    /// Have another agent do the work
    #[arg(long, value_parser = ["claude", "codex", "opencode", "mini"], help_heading = "Trials")]
    agent: Option<String>,
    /// The most to spend on all trials together, in dollars [default: the suite's]
    #[arg(long, value_name = "N", help_heading = "Budget")]
    usd: Option<f64>,
    /// The most tokens
    #[arg(long, value_name = "N", help_heading = "Budget")]
    tokens: Option<u64>,
    /// The most calls to the model
    #[arg(long, value_name = "N", help_heading = "Budget")]
    model_calls: Option<u64>,
}

impl TrialFlags {
    pub(crate) fn flags(&self) -> Flags {
        let [model, url, api, key_env, agent] =
            [&self.model, &self.url, &self.api, &self.key_env, &self.agent].map(Clone::clone);
        Flags {
            model,
            url,
            api,
            key_env,
            agent,
            queue: self.queue.clone(),
            usd: self.usd,
            tokens: self.tokens,
            model_calls: self.model_calls,
            ..Flags::default()
        }
    }
}

#[derive(Args)]
pub(crate) struct Eval {
    #[command(flatten)]
    pub(crate) trials: TrialFlags,
    /// Settings to lay over every task. With several, each is compared with the first
    #[arg(long = "config", value_name = "FILE")]
    pub(crate) configs: Vec<PathBuf>,
    /// Also run without each part of the scaffolding in turn
    #[arg(long)]
    pub(crate) ablate: bool,
    /// Only this task; may be repeated
    #[arg(long = "task", value_name = "NAME")]
    pub(crate) tasks: Vec<String>,
    /// Run no model: see that each task's solution passes, and that doing nothing fails
    #[arg(long, conflicts_with_all = ["ablate", "predictions"])]
    pub(crate) check: bool,
    /// Run nothing: make the suite from a file of SWE-bench instances
    #[arg(long, value_name = "FILE", requires = "repos", conflicts_with_all = ["check", "ablate", "configs"], help_heading = "SWE-bench")]
    pub(crate) import: Option<PathBuf>,
    /// The folder that has a clone of each instance's repository
    #[arg(long, value_name = "DIR", requires = "import", help_heading = "SWE-bench")]
    pub(crate) repos: Option<PathBuf>,
    /// The registry that has the images which instances name without a host
    #[arg(long, value_name = "HOST", requires = "import", help_heading = "SWE-bench")]
    pub(crate) registry: Option<String>,
    /// Write each task's first patch there, as a prediction
    #[arg(long, value_name = "FILE", help_heading = "SWE-bench")]
    pub(crate) predictions: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Tune {
    #[command(flatten)]
    pub(crate) trials: TrialFlags,
    /// Settings to start from
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Settings with the model that proposes changes [default: the worker's]
    #[arg(long, value_name = "FILE")]
    pub(crate) proposer: Option<PathBuf>,
    /// How many changes to try
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub(crate) rounds: u32,
    /// Run nothing: make the version that was kept before the best one the best again
    #[arg(long, requires = "out")]
    pub(crate) restore: bool,
}

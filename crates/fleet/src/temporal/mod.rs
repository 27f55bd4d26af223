//! The client of Temporal, which queues runs, notices a worker's loss and holds a run's place while it waits.

pub(crate) mod workflow;

use std::{sync::Mutex, time::Duration};

use provost::Host;
use provost_core::Problem;
use provost_journal::Summons;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, TlsOptions, WorkflowStartOptions,
    errors::{ClientConnectError, WorkflowStartError},
    tonic::{Code, IntoRequest, Status},
};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use workflow::{RunInput, RunWorkflow};

use crate::{
    config::{Config, address, bad},
    outage::{Trouble, lock},
    runtime::wait,
    tls,
};

const EXAMPLE: &str = "https://HOST:7233/NAMESPACE";
/// For one request, with the client's own retries.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Temporal {
    options: ConnectionOptions,
    namespace: String,
    /// Once made, it connects again by itself.
    client: Mutex<Option<Client>>,
}

impl Temporal {
    /// Sends nothing.
    pub(crate) fn new(url: &str, config: &Config, host: &Host) -> Result<Self, Problem> {
        let mut url = address("temporal", url, &["https", "http"], EXAMPLE)?;
        let namespace =
            Some(url.path().trim_matches('/')).filter(|name| !name.is_empty()).unwrap_or("default").into();
        url.set_path("");
        let key = host.var("TEMPORAL_API_KEY");
        if key.is_some() && url.scheme() == "http" && !provost_http::is_local(&url) {
            return Err(bad(
                "temporal",
                "has no TLS, so TEMPORAL_API_KEY would be sent in the clear",
                EXAMPLE,
            ));
        }
        let authorities = config.ca_file.as_deref().map(tls::read).transpose()?;
        let tls = (url.scheme() == "https")
            .then(|| TlsOptions::builder().maybe_server_root_ca_cert(authorities).build());
        let options = ConnectionOptions::new(url)
            .identity(format!("provost {}@{}", std::process::id(), provost_journal::host_name()))
            .maybe_tls_options(tls)
            .maybe_api_key(key)
            .connect_timeout(ANSWER_TIMEOUT)
            .dns_load_balancing(None)
            .build();
        Ok(Self { options, namespace, client: Mutex::default() })
    }

    pub(crate) fn client(&self) -> Result<Client, Trouble> {
        let mut known = lock(&self.client);
        if let Some(client) = &*known {
            return Ok(client.clone());
        }
        let (options, namespace) = (self.options.clone(), self.namespace.clone());
        let client = within_time(async move {
            let connection = Connection::connect(options).await.map_err(|error| {
                match (provost_http::root_cause(&error), error) {
                    (why, _) if why.contains("certificate") => Trouble::Refused(why),
                    // The first call of a connection is where a wrong key shows.
                    (_, ClientConnectError::SystemInfoCallError(status)) => trouble(status),
                    (why, _) => Trouble::Passing(why),
                }
            })?;
            Client::new(connection, ClientOptions::new(namespace).build())
                .map_err(|error| Trouble::Refused(error.to_string()))
        })?;
        Ok(known.insert(client).clone())
    }

    pub(crate) fn probe(&self) -> Result<(), Trouble> {
        let mut service = self.client()?.connection().workflow_service();
        let request = DescribeNamespaceRequest { namespace: self.namespace.clone(), ..Default::default() };
        within_time(async move {
            service.describe_namespace(request.into_request()).await.map(drop).map_err(trouble)
        })
    }

    /// Starts the run's workflow, or has the one that is open look at the journal again. A repeat does no harm.
    pub(crate) fn wake(&self, summons: &Summons) -> Result<(), Trouble> {
        let (client, run) = (self.client()?, &summons.run);
        let order = RunInput { run: run.to_string(), lease_ms: summons.lease_period.as_millis() as u64 };
        let options = WorkflowStartOptions::new(summons.queue.clone(), format!("provost-{run}")).build();
        within_time(async move {
            match client
                .signal_with_start_workflow(RunWorkflow::run, order, RunWorkflow::wake, (), options)
                .await
            {
                Ok(_) => Ok(()),
                Err(WorkflowStartError::Rpc(status)) => Err(trouble(status)),
                Err(other) => Err(Trouble::Refused(other.to_string())),
            }
        })
    }
}

fn within_time<T: Send + 'static>(
    request: impl Future<Output = Result<T, Trouble>> + Send + 'static,
) -> Result<T, Trouble> {
    let answer = wait(async { tokio::time::timeout(ANSWER_TIMEOUT, request).await });
    answer.unwrap_or_else(|_| Err(Trouble::Passing("it does not answer".into())))
}

fn trouble(status: Status) -> Trouble {
    let why = status.message().into();
    match status.code() {
        Code::NotFound | Code::InvalidArgument | Code::PermissionDenied | Code::Unauthenticated => {
            Trouble::Refused(why)
        }
        _ => Trouble::Passing(why),
    }
}

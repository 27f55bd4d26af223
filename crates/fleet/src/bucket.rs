//! Large artifacts, snapshots and repositories, in a bucket that speaks S3.

use std::{path::Path, sync::Arc, time::Duration};

use futures::StreamExt;
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig,
    aws::AmazonS3Builder,
    buffered::BufWriter,
    client::{HttpClient, HttpConnector, HttpError},
    path::Path as Key,
};
use provost::Host;
use provost_core::{ErrorCode, Problem};
use provost_journal::{Error, Objects};
use tokio::io::AsyncWriteExt;

use crate::{
    config::{Config, address, bad},
    outage::{Outages, Service, Trouble},
    runtime::{causes, wait},
    tls,
};

const EXAMPLE: &str = "s3://BUCKET/PREFIX";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ROLE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an answer may stall. A large object may take any time.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// The variables that each source of credentials needs, in the order in which the library tries them.
const SOURCES: [&[&str]; 4] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
const FURTHER_VARIABLES: [&str; 3] = ["AWS_SESSION_TOKEN", "AWS_ROLE_SESSION_NAME", "AWS_ENDPOINT_URL_STS"];

pub(crate) struct Bucket {
    store: Arc<dyn ObjectStore>,
    prefix: String,
    outages: Arc<Outages>,
}

/// The client that `object_store` would build has no provider of cryptography here, and reads the environment.
#[derive(Debug)]
struct Client(reqwest::Client);

impl HttpConnector for Client {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// A local file's failure is not the store's.
type Transfer<T> = object_store::Result<std::io::Result<T>>;

impl Bucket {
    /// Sends nothing to the store.
    pub(crate) fn open(config: &Config, host: &Host, outages: Arc<Outages>) -> Result<Self, Problem> {
        let url = address("objects", &config.objects, &["s3"], EXAMPLE)?;
        let endpoint = config.objects_endpoint.as_ref();
        let endpoint = endpoint
            .map(|text| address("objects_endpoint", text, &["https", "http"], "https://HOST:PORT"))
            .transpose()?;
        let is_plain = endpoint.as_ref().is_some_and(|url| url.scheme() == "http");
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client(
                config.ca_file.as_deref(),
                is_plain && host.var("AWS_ROLE_ARN").is_none(),
            )?)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build();
        let unusable = |why: String| bad("objects", &format!("cannot be used: {why}"), EXAMPLE);
        let mut builder = with_credentials(host, endpoint.is_none())?
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_region(
                host.var("AWS_REGION").or(host.var("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into()),
            )
            .with_http_connector(Client(client.map_err(|error| unusable(error.to_string()))?))
            .with_allow_http(is_plain)
            .with_disable_bulk_delete(true)
            // The waiting is done here, where it can be shown.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
        }

        let store = Arc::new(builder.build().map_err(|error| unusable(error.to_string()))?);
        // A machine without a role is a mistake in the settings, and would otherwise be waited on as an outage.
        if SOURCES.iter().copied().flatten().all(|name| host.var(name).is_none()) {
            let role = Arc::clone(store.credentials());
            let asked = wait(async move { tokio::time::timeout(ROLE_TIMEOUT, role.get_credential()).await });
            if !matches!(asked, Ok(Ok(_))) {
                return Err(no_credential(
                    "AWS_ACCESS_KEY_ID is not set, and this machine gives no role".into(),
                ));
            }
        }
        Ok(Self { store, prefix: url.path().into(), outages })
    }

    fn attempt<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        name: &str,
        request: impl Fn(Arc<dyn ObjectStore>, Key) -> F,
    ) -> Result<T, Trouble> {
        wait(request(Arc::clone(&self.store), Key::from(format!("{}/{name}", self.prefix)))).map_err(trouble)
    }

    /// Every request here is harmless to repeat, since a name has only one content.
    fn ask<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        name: &str,
        request: impl Fn(Arc<dyn ObjectStore>, Key) -> F,
    ) -> Result<T, Error> {
        self.outages.outlast(Service::Objects, || self.attempt(name, &request))
    }

    /// One try at a write, which shows the address, the bucket and the credentials to be right, and at a look for what
    /// is absent, which S3 refuses without the right to list.
    pub(crate) fn probe(&self) -> Result<(), Trouble> {
        self.attempt("probe", |store, key| async move {
            store.put(&key, PutPayload::from("provost")).await?;
            found(store.head(&Key::from(format!("{key}-absent"))).await).map(drop)
        })
    }

    pub(crate) fn upload(&self, name: &str, file: &Path) -> Result<(), Error> {
        let sent = self.ask(name, |store, key| upload(store, key, file.to_owned()))?;
        sent.map_err(Error::file(file))
    }

    pub(crate) fn download(&self, name: &str, file: &Path) -> Result<bool, Error> {
        let got = self.ask(name, |store, key| {
            let file = file.to_owned();
            async move { found(download(store, key, file).await) }
        })?;
        Ok(got.transpose().map_err(Error::file(file))?.is_some())
    }
}

impl Objects for Bucket {
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        self.ask(name, |store, key| async move {
            found(async { Ok(store.get(&key).await?.bytes().await?.into()) }.await)
        })
    }

    fn has(&self, name: &str) -> Result<bool, Error> {
        self.ask(name, |store, key| async move { Ok(found(store.head(&key).await)?.is_some()) })
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let payload = PutPayload::from(bytes.to_vec());
        self.ask(name, |store, key| {
            let payload = payload.clone();
            async move { store.put(&key, payload).await.map(drop) }
        })
    }

    fn delete(&self, name: &str) -> Result<(), Error> {
        self.ask(name, |store, key| async move { found(store.delete(&key).await).map(drop) })
    }

    fn list(&self, folder: &str) -> Result<Vec<(String, u64)>, Error> {
        let listed =
            self.ask(folder, |store, key| async move { store.list_with_delimiter(Some(&key)).await })?;
        Ok(listed
            .objects
            .iter()
            .filter_map(|object| Some((object.location.filename()?.into(), object.size)))
            .collect())
    }
}

/// Hands the library the variables of each source in its chain: static keys, a web identity, a container's agent, and
/// last the machine's own role. That role is Amazon's, so another store gets it only from a service that is named.
fn with_credentials(host: &Host, is_amazon: bool) -> Result<AmazonS3Builder, Problem> {
    let mut builder = AmazonS3Builder::new();
    for name in SOURCES.iter().copied().flatten().chain(&FURTHER_VARIABLES) {
        if let Some(value) = host.var(name) {
            builder = builder
                .with_config(name.to_lowercase().parse().expect("the library reads this variable"), value);
        }
    }
    let is_set = |name: &&str| host.var(name).is_some();
    let missing = match SOURCES.iter().find(|source| source.iter().any(is_set)) {
        Some(source) => source.iter().find(|name| !is_set(name)).copied(),
        None => {
            let service = host.var("AWS_EC2_METADATA_SERVICE_ENDPOINT");
            let is_off =
                host.var("AWS_EC2_METADATA_DISABLED").is_some_and(|said| said.eq_ignore_ascii_case("true"));
            if let Some(url) = &service {
                builder = builder.with_metadata_endpoint(url.trim_end_matches('/'));
            }
            (is_off || !(is_amazon || service.is_some())).then_some("AWS_ACCESS_KEY_ID")
        }
    };
    missing.map_or(Ok(builder), |name| Err(no_credential(format!("{name} is not set"))))
}

fn no_credential(message: String) -> Problem {
    let hint = "the fleet's object store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a role";
    Problem::new(ErrorCode::NoCredential, message, hint)
}

/// In parts, if it is large.
async fn upload(store: Arc<dyn ObjectStore>, key: Key, file: std::path::PathBuf) -> Transfer<()> {
    let mut writer = BufWriter::new(store, key);
    let sent = async {
        tokio::io::copy(&mut tokio::fs::File::open(file).await?, &mut writer).await?;
        writer.shutdown().await
    };
    match sent.await.map_err(std::io::Error::downcast::<object_store::Error>) {
        Ok(()) => Ok(Ok(())),
        Err(Ok(stores)) => Err(stores),
        Err(Err(files)) => Ok(Err(files)),
    }
}

async fn download(store: Arc<dyn ObjectStore>, key: Key, file: std::path::PathBuf) -> Transfer<()> {
    let (mut pieces, mut file) =
        match (store.get(&key).await?.into_stream(), tokio::fs::File::create(file).await) {
            (pieces, Ok(file)) => (pieces, file),
            (_, Err(error)) => return Ok(Err(error)),
        };
    while let Some(piece) = pieces.next().await {
        if let Err(error) = file.write_all(&piece?).await {
            return Ok(Err(error));
        }
    }
    Ok(file.flush().await)
}

fn found<T>(answer: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match answer {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        answer => answer.map(Some),
    }
}

fn trouble(error: object_store::Error) -> Trouble {
    let said = provost_http::root_cause(&error);
    // The library's error for a status is private, so its words are all there is to go by. S3 can give one of the
    // named errors with the status 200, when it completes an upload, or 400.
    let is_busy = ["5", "408", "429"].iter().any(|start| said.contains(&format!("status code: {start}")))
        || ["InternalError", "SlowDown", "RequestTimeout"]
            .iter()
            .any(|code| said.contains(&format!("<Code>{code}<")));
    let why = format!("{said:.300}");
    let broke = causes(&error).any(|cause| cause.is::<HttpError>()) && !why.contains("certificate");
    if is_busy || broke { Trouble::Passing(why) } else { Trouble::Refused(why) }
}

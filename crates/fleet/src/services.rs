//! One process's clients of the fleet's three services.

use std::{path::Path, sync::Arc};

use provost::{Host, fleet::Fleet};
use provost_core::{ErrorCode, Problem};
use provost_journal::{Database, Error, Objects, Stores, Summons};

use crate::{
    bucket::Bucket,
    config::Config,
    outage::{Outages, Service, Trouble, Waiting},
    postgres::{Pool, Session},
    temporal::Temporal,
};

pub struct Services {
    pool: Arc<Pool>,
    bucket: Arc<Bucket>,
    pub(crate) temporal: Option<Temporal>,
    pub(crate) outages: Arc<Outages>,
}

impl Services {
    /// `file` is a `fleet.toml`. Only the database is reached now, so that a run can be read while the others are down.
    pub fn connect(file: &Path, host: &Host, waiting: Waiting) -> Result<Arc<Self>, Problem> {
        let config = Config::read(file)?;
        let outages = Arc::new(Outages::new(waiting, config.patience()));
        let bucket = Arc::new(Bucket::open(&config, host, Arc::clone(&outages))?);
        let temporal = config.temporal.as_ref().map(|url| Temporal::new(url, &config, host)).transpose()?;
        let pool = Pool::open(&config, host, Arc::clone(&outages))?;
        Ok(Arc::new(Self { pool, bucket, temporal, outages }))
    }

    pub(crate) fn temporal(&self) -> Result<&Temporal, Problem> {
        let hint = "add temporal = \"https://HOST:7233/NAMESPACE\" to it";
        self.temporal.as_ref().ok_or_else(|| {
            Problem::new(ErrorCode::NoFleet, "fleet.toml names no Temporal, so there are no queues", hint)
        })
    }

    /// One try, except at the database, which is waited for as ever.
    pub(crate) fn probe(&self, service: Service) -> Result<(), Trouble> {
        match service {
            Service::Database => self
                .session()
                .query("SELECT 1", Vec::new())
                .map(drop)
                .map_err(|error| Trouble::Refused(error.to_string())),
            Service::Objects => self.bucket.probe(),
            Service::Temporal => self.temporal.as_ref().map_or(Ok(()), Temporal::probe),
        }
    }
}

impl Stores for Services {
    fn session(&self) -> Box<dyn Database> {
        Box::new(Session::new(&self.pool))
    }

    fn objects(&self) -> Arc<dyn Objects> {
        self.bucket.clone()
    }

    fn upload(&self, name: &str, file: &Path) -> Result<(), Error> {
        self.bucket.upload(name, file)
    }

    fn download(&self, name: &str, file: &Path) -> Result<bool, Error> {
        self.bucket.download(name, file)
    }

    fn outage(&self) -> Option<String> {
        self.outages
            .standing(Service::Objects)
            .down
            .map(|(_, why)| format!("{}: {why}", Service::Objects.name()))
    }
}

impl Fleet for Services {
    fn expect_queues(&self) -> Result<(), Problem> {
        self.temporal().map(drop)
    }

    fn deliver(&self, summons: &Summons) -> Result<(), Problem> {
        Ok(self.temporal()?.wake(summons).map_err(|trouble| trouble.of(Service::Temporal))?)
    }

    fn check(&self) -> Vec<(&'static str, Result<(), Problem>)> {
        let named = Service::ALL
            .into_iter()
            .filter(|service| *service != Service::Temporal || self.temporal.is_some());
        named
            .map(|service| (service.key(), self.probe(service).map_err(|trouble| trouble.of(service).into())))
            .collect()
    }
}

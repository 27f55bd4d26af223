//! One connection to PostgreSQL, on which several statements travel together.

use std::{collections::HashMap, io, time::Duration};

use provost_journal::{Row, Value};
use tokio::{task::AbortHandle, time::timeout};
use tokio_postgres::{
    Client, Statement,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{outage::Trouble, runtime::causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than `lock_timeout`, so that a server which is only busy says so itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
/// A frozen process must not keep its locks, and an intent must be on disk when its commit returns. Older
/// servers lack `transaction_timeout`, which is why the names are looked up.
const SETTINGS: &str = "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('idle_in_transaction_session_timeout', '10s'), ('transaction_timeout', '60s'), ('lock_timeout', '30s'),
        ('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'on')
    ) AS ours (name, wanted) USING (name) WHERE name != 'synchronous_commit' OR setting = 'off'";

pub(super) enum ConnectionCommand {
    /// Any number of statements, with no parameters and no rows.
    Script(String),
    Statement(String, Vec<Value>),
}

pub(super) struct Connection {
    client: Client,
    socket: AbortHandle,
    prepared: HashMap<String, Statement>,
    /// With `commits`, it names a transaction, so that the fate of one whose reply was lost can be asked.
    pub(super) id: i64,
    pub(super) commits: i64,
}

type Parameter = Box<dyn ToSql + Send + Sync>;

impl Connection {
    pub(super) async fn open(
        address: tokio_postgres::Config,
        tls: MakeRustlsConnect,
    ) -> Result<Self, Trouble> {
        let open = async {
            let (client, socket) = address.connect(tls).await?;
            let (socket, id) =
                (tokio::spawn(socket).abort_handle(), i64::from_le_bytes(provost_journal::random()));
            let connection = Self { client, socket, prepared: HashMap::new(), id, commits: 0 };
            connection.client.batch_execute(SETTINGS).await.map(|()| connection)
        };
        timeout(CONNECT_TIMEOUT, open).await.map_err(|_| silence())?.map_err(trouble)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(super) async fn exchange(&mut self, batch: Vec<ConnectionCommand>) -> Result<Vec<Row>, Trouble> {
        timeout(ANSWER_TIMEOUT, self.send(batch)).await.map_err(|_| silence())?
    }

    async fn send(&mut self, batch: Vec<ConnectionCommand>) -> Result<Vec<Row>, Trouble> {
        // All is made ready before anything is sent. A statement that failed on this side would not stop the
        // commit that follows it.
        let mut ready = Vec::new();
        for request in batch {
            ready.push(match request {
                ConnectionCommand::Script(script) => Err(script),
                ConnectionCommand::Statement(sql, values) => {
                    let statement = self.prepare(sql).await?;
                    Ok((parameters(&statement, values)?, statement))
                }
            });
        }
        let client = &self.client;
        // Each sends its request when it is first polled, which is in order.
        let answers = futures::future::join_all(ready.iter().map(|request| async move {
            match request {
                Err(script) => client.batch_execute(script).await.map(|()| Vec::new()),
                Ok((parameters, statement)) => {
                    let parameters: Vec<_> =
                        parameters.iter().map(|it| &**it as &(dyn ToSql + Sync)).collect();
                    client.query(statement, &parameters).await
                }
            }
        }));
        let mut answers = answers.await.into_iter().collect::<Result<Vec<_>, _>>().map_err(trouble)?;
        answers.pop().unwrap_or_default().iter().map(row).collect::<Result<_, _>>().map_err(trouble)
    }

    async fn prepare(&mut self, sql: String) -> Result<Statement, Trouble> {
        if let Some(statement) = self.prepared.get(&sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&sql.replace('?', "$")).await.map_err(trouble)?;
        self.prepared.insert(sql, statement.clone());
        Ok(statement)
    }
}

impl Drop for Connection {
    /// The client alone would wait for the answers that a silent server owes it.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

fn parameters(statement: &Statement, values: Vec<Value>) -> Result<Vec<Parameter>, Trouble> {
    let misfit = || Trouble::Refused("a statement was given values that do not fit it".into());
    let parameter = |(kind, value): (&Type, Value)| -> Result<Parameter, Trouble> {
        Ok(match (kind, value) {
            (&Type::INT8, Value::Integer(number)) => Box::new(number),
            (&Type::INT8, Value::Null) => Box::new(None::<i64>),
            // Text in PostgreSQL cannot hold a zero byte, and a run's title can.
            (&Type::TEXT, Value::Text(text)) => Box::new(text.replace('\0', "\u{fffd}")),
            (&Type::TEXT, Value::Null) => Box::new(None::<String>),
            (&Type::BYTEA, Value::Bytes(bytes)) => Box::new(bytes),
            (&Type::BYTEA, Value::Null) => Box::new(None::<Vec<u8>>),
            _ => return Err(misfit()),
        })
    };
    if statement.params().len() != values.len() {
        return Err(misfit());
    }
    statement.params().iter().zip(values).map(parameter).collect()
}

fn row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let value = |(place, column): (usize, &tokio_postgres::Column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(place)?.map(Value::Integer),
            Type::INT4 => row.try_get::<_, Option<i32>>(place)?.map(|number| Value::Integer(number.into())),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(place)?.map(Value::Bytes),
            Type::VOID => None,
            _ => row.try_get::<_, Option<String>>(place)?.map(Value::Text),
        };
        Ok(value.unwrap_or(Value::Null))
    };
    row.columns().iter().enumerate().map(value).collect()
}

fn silence() -> Trouble {
    Trouble::Passing("it does not answer".into())
}

fn trouble(error: tokio_postgres::Error) -> Trouble {
    /// How the codes begin for a lost connection, a deadlock, a shutdown, a server that is full or is not the
    /// primary, and the time-outs.
    const PASSING: [&str; 8] = ["08", "40", "57", "53300", "25006", "25P03", "25P04", "55P03"];
    let (is_passing, why) = match error.as_db_error() {
        Some(said) => {
            (PASSING.iter().any(|start| said.code().code().starts_with(start)), said.message().into())
        }
        None => {
            // A certificate that is refused comes as invalid data.
            let broke = causes(&error).find_map(|cause| cause.downcast_ref::<io::Error>());
            let is_passing =
                error.is_closed() || broke.is_some_and(|broke| broke.kind() != io::ErrorKind::InvalidData);
            (is_passing, provost_http::root_cause(&error))
        }
    };
    if is_passing { Trouble::Passing(why) } else { Trouble::Refused(why) }
}

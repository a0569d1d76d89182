//! A connection on which nothing waits for ever.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use postgres::Client;

/// A limit that the role or the URL's `options` set is kept.
const SERVERS_LIMITS: &str = "SELECT set_config(name, wanted, false)
    FROM (VALUES ('lock_timeout', '30s'), ('statement_timeout', '60s')) limits (name, wanted)
    WHERE current_setting(name) = '0'";

/// For a server that is too stuck to keep its own limits.
const PATIENCE: Duration = Duration::from_secs(75);

/// It has no client once the server has failed to answer.
pub struct Connection(Option<Client>);

impl Connection {
    pub fn new(client: Client) -> Result<Self> {
        let mut connection = Self(Some(client));
        connection.ask(|client| Ok(client.batch_execute(SERVERS_LIMITS)?))?;
        Ok(connection)
    }

    pub fn ask<T: Send + 'static>(
        &mut self,
        request: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut client = self.0.take().context("the connection is lost")?;
        let (answer, client) = within(PATIENCE, move || (request(&mut client), client))?;
        self.0 = Some(client);
        answer
    }
}

/// The library's calls cannot be interrupted, so one that takes too long is left behind on its thread.
pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
    receiver
        .recv_timeout(patience)
        .map_err(|_| anyhow!("the server does not answer"))
}

//! Stands between the client and the library, which lacks the batches that version 2025-03-26 of the protocol requires.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::ClientJsonRpcMessage;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::text::escape_controls;

const POLL_EVERY: Duration = Duration::from_millis(10);

/// The requests that have no answer yet.
#[derive(Default)]
pub struct Wire(Mutex<Vec<Exchange>>);

/// A batch, or one call of a tool.
struct Exchange {
    is_batch: bool,
    awaited: Vec<Value>,
    answers: Vec<Value>,
}

impl Wire {
    /// Ends when the client has closed its side and all its calls have been answered.
    pub async fn read_requests(&self, mut server: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let (messages, is_batch) = match serde_json::from_slice(&line) {
                Ok(Value::Array(batch)) if !batch.is_empty() => (batch, true),
                Ok(message) => (vec![message], false),
                Err(_) => {
                    server.write_all(&[&line[..], b"\n"].concat()).await?;
                    continue;
                }
            };
            self.expect(&messages, is_batch);
            for message in messages {
                if message["method"] == "notifications/cancelled" {
                    print(self.settle(&message["params"]["requestId"], None))?;
                }
                server.write_all(format!("{message}\n").as_bytes()).await?;
            }
        }
        while !self.exchanges().is_empty() {
            tokio::time::sleep(POLL_EVERY).await;
        }
        server.shutdown().await
    }

    pub async fn write_answers(&self, server: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut lines = BufReader::new(server).lines();
        while let Some(line) = lines.next_line().await? {
            let message: Value = serde_json::from_str(&line)?;
            print(match message.get("id").cloned() {
                Some(id) => self.settle(&id, Some(message)),
                None => Some(message),
            })?;
        }
        Ok(())
    }

    fn exchanges(&self) -> MutexGuard<'_, Vec<Exchange>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn expect(&self, messages: &[Value], is_batch: bool) {
        let is_awaited = |message: &&Value| {
            (is_batch || message["method"] == "tools/call")
                && matches!(
                    ClientJsonRpcMessage::deserialize(*message),
                    Ok(ClientJsonRpcMessage::Request(_))
                )
        };
        let awaited: Vec<Value> = messages
            .iter()
            .filter(is_awaited)
            .map(|request| request["id"].clone())
            .collect();
        if !awaited.is_empty() {
            self.exchanges().push(Exchange {
                is_batch,
                awaited,
                answers: Vec::new(),
            });
        }
    }

    /// Takes a request's answer, or none if it was cancelled, and gives what can now go to the client.
    fn settle(&self, id: &Value, answer: Option<Value>) -> Option<Value> {
        let mut exchanges = self.exchanges();
        let Some(at) = exchanges
            .iter()
            .position(|exchange| exchange.awaited.contains(id))
        else {
            return answer;
        };
        exchanges[at].awaited.retain(|awaited| awaited != id);
        exchanges[at].answers.extend(answer);
        if !exchanges[at].awaited.is_empty() {
            return None;
        }
        let Exchange {
            is_batch,
            mut answers,
            ..
        } = exchanges.remove(at);
        if is_batch && !answers.is_empty() {
            Some(answers.into())
        } else {
            answers.pop()
        }
    }
}

fn print(message: Option<Value>) -> io::Result<()> {
    message.map_or(Ok(()), |message| {
        io::Write::write_all(
            &mut io::stdout(),
            (escape_controls(message.to_string()) + "\n").as_bytes(),
        )
    })
}

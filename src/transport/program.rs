//! Helper programs: drivers that answer one JSON line with another, and commands that print a token.

use std::io::Cursor;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::Limits;
use super::child::{Child, Line, read_line};
use crate::util::{credential_variables, secrets};
use crate::wire::json;

/// A driver's answer that a step could not be taken. It can take further ones.
#[derive(Debug)]
pub struct Declined {
    step: String,
    pub why: String,
}

impl std::fmt::Display for Declined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the driver failed at step `{}`: {}", self.step, self.why)
    }
}

pub struct Driver {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    limits: Limits,
    /// After one bad answer the lines may be out of step, so nothing more is believed.
    failure: Option<String>,
    /// A call can be dropped at any point, by the deadline or Ctrl-C. These let it be finished.
    unsent: Cursor<Vec<u8>>,
    unanswered: Option<String>,
}

impl Driver {
    pub fn start(command: &str, limits: Limits) -> Result<Self> {
        let (child, pipes) = Child::spawn(command, &[])?;
        Ok(Self {
            child,
            stdin: pipes.stdin,
            stdout: BufReader::new(pipes.stdout),
            limits,
            failure: None,
            unsent: Cursor::default(),
            unanswered: None,
        })
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Sends a request whose `op` names the step. Every answer must repeat that `op`.
    pub async fn call<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        let request = serde_json::to_value(request)?;
        let mut line = serde_json::to_vec(&request)?;
        line.push(b'\n');
        self.unsent = Cursor::new(line);
        self.unanswered = request["op"].as_str().map(Into::into);
        self.finish().await
    }

    /// The `op` of a call that was dropped before its answer.
    pub fn unanswered(&self) -> Option<&str> {
        self.unanswered.as_deref()
    }

    /// Waits for the answer to the last call.
    pub async fn finish<T: DeserializeOwned>(&mut self) -> Result<T> {
        if let Some(failure) = &self.failure {
            bail!("{failure}");
        }
        let step = self.unanswered.clone().unwrap_or_default();
        let patience = self.limits.stretched_for(self.unsent.get_ref().len(), 0).startup_timeout;
        let outcome = timeout(patience, self.exchange(&step)).await.unwrap_or_else(|_| {
            Err(anyhow!(
                "no answer within {patience:?} (twice --timeout; is the output flushed?){}",
                self.child.output_tail()
            ))
        });
        self.unanswered = None;
        let failure = |why: &dyn std::fmt::Display| format!("the driver failed at step `{step}`: {why:#}");
        let answer = outcome.map_err(|error| anyhow!(self.failure.insert(failure(&error)).clone()))?;
        if let Some(error) = answer.get("error") {
            bail!(Declined { step, why: error.to_string() });
        }
        let hint = if step == "hello" {
            " (a driver for `host` and one for `run` have different protocols)"
        } else {
            ""
        };
        T::deserialize(&answer).map_err(|error| anyhow!(self.failure.insert(failure(&error) + hint).clone()))
    }

    async fn exchange(&mut self, step: &str) -> Result<Value> {
        // A write fails only if the driver has ended, and the read below then says how.
        let _ = self.stdin.write_all_buf(&mut self.unsent).await;
        loop {
            let line = match read_line(&mut self.stdout, self.limits.max_message).await {
                Line::Complete(line) if line.trim_ascii().is_empty() => continue,
                Line::Complete(line) => line,
                Line::TooLong => bail!(self.limits.too_large()),
                Line::End => bail!(self.child.describe_exit().await),
            };
            let answer = json::parse(&line, self.limits.max_message, &mut Vec::new()).ok();
            return answer.filter(|answer| answer["op"] == step).with_context(|| {
                // Junk at these steps may hold credentials that are not yet known as such.
                let shown = match step {
                    "create-user" => format!("{} bytes", line.len()),
                    _ => secrets::quote(&String::from_utf8_lossy(&line).trim(), 200),
                };
                format!("expected one line of JSON with \"op\":\"{step}\", got: {shown}")
            });
        }
    }
}

/// The first line that a command prints, which must then end well.
pub async fn token_from(command: &str, limits: Limits) -> Result<String> {
    let withheld = credential_variables::withheld_from_token_command(command);
    let (child, pipes) =
        Child::spawn_with(command, |shell| withheld.iter().for_each(|name| _ = shell.env_remove(name)))?;
    let line = timeout(limits.startup_timeout, read_line(&mut BufReader::new(pipes.stdout), 64 * 1024)).await;
    let token = match line {
        Ok(Line::Complete(line)) => String::from_utf8_lossy(&line).trim().to_owned(),
        _ => String::new(),
    };
    secrets::register(&token);
    let ended_well = child.exit_within(limits.timeout / 2).await.is_some_and(|status| status.success());
    ensure!(
        ended_well && !token.is_empty(),
        "the token command gave no token: {}",
        child.describe_exit().await
    );
    Ok(token)
}

//! Runs a command in a task, through ECS Exec and AWS's Session Manager plugin.
//!
//! A session is a terminal: it has one output, adds lines of its own and gives no exit code. So
//! without a terminal of the user's, the command runs under `sh` between two marks, and the second
//! mark carries the code.

use std::process::Stdio;

use radii_platform::{DriverError, ExecRequest, outside_program};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use super::job::Job;
use super::{Outcome, tasks};
use crate::api::service::ECS;
use crate::directions::Watch;

const PLUGIN: &str = "session-manager-plugin";
/// The plugin reads the session from here, which keeps its token out of the list of processes.
const SESSION_VARIABLE: &str = "AWS_SSM_START_SESSION_RESPONSE";

fn quoted(words: &[&str]) -> String {
    let each: Vec<_> =
        words.iter().map(|word| format!("'{}'", word.replace('\'', r#"'"'"'"#))).collect();
    each.join(" ")
}

pub async fn run(job: &Job<'_>, request: ExecRequest) -> Outcome<i32> {
    let ExecRequest { container, replica, command, terminal, mut stdin, mut stdout, .. } = request;
    let watch: Watch = job.instance.readiness()?;
    let mut running = tasks::list(job, &watch, &["RUNNING"]).await?;
    running.retain(tasks::Task::is_running);
    let task = (0..).zip(&running).find(|(index, _)| *index == replica.unwrap_or(0));
    let named = watch.containers.iter().find(|it| it.model == container);
    let Some(((_, task), named)) = task.zip(named) else {
        return Err(DriverError::new("no such task is running").hint("see `radii app status`"));
    };

    let mark = format!("radii-{:x}", getrandom::u64().unwrap_or_default());
    let script = format!(r#"echo {mark}; "$@"; echo "{mark} $?""#);
    let wrapper = if terminal.is_some() { &[][..] } else { &["sh", "-c", &script, "sh"][..] };
    let words: Vec<_> = wrapper.iter().copied().chain(command.iter().map(String::as_str)).collect();
    let input = json!({
        "cluster": watch.cluster, "task": task.task_arn, "container": named.native,
        "interactive": true, "command": quoted(&words),
    });
    let reply = job.aws.call(ECS, "ExecuteCommand", &input).await?;

    let runtime = task.container(&named.native).map_or("", |it| &it.runtime_id);
    let target = json!({ "Target": format!("ecs:{}_{}_{runtime}", watch.cluster, task.id()) });
    let mut plugin = outside_program(PLUGIN);
    plugin.args([SESSION_VARIABLE, &job.aws.region, "StartSession", "", &target.to_string(), ""]);
    plugin.env(SESSION_VARIABLE, reply["session"].to_string()).kill_on_drop(true);
    if terminal.is_none() {
        plugin.stdin(Stdio::piped()).stdout(Stdio::piped());
    }
    let mut child = plugin.spawn().map_err(|error| {
        DriverError::new(format!("`{PLUGIN}` cannot be run: {error}"))
            .hint("install AWS's Session Manager plugin, 1.2.497 or later")
    })?;
    let broken = |error: std::io::Error| DriverError::new(format!("the session broke: {error}"));
    let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
        return Ok(child.wait().await.map_err(broken)?.code().unwrap_or(1));
    };
    let feed = async {
        // The plugin ends the session when its input closes, so the end is sent as a terminal's.
        let _ = tokio::io::copy(&mut stdin, &mut input).await;
        let _ = input.write_all(b"\x04\x04").await;
        std::future::pending().await
    };
    tokio::select! {
        code = between_marks(output, &mark, &mut stdout) => code.map_err(broken)?.map_err(|said| {
            DriverError::new(format!("the session ended before the command did: {said}"))
                .hint("without a terminal, the image needs `sh`")
        }),
        never = feed => never,
    }
}

/// Passes on what lies between the marks. Gives the exit code, or else what came before them.
async fn between_marks(
    from: impl AsyncRead + Unpin,
    mark: &str,
    to: &mut (impl AsyncWrite + Unpin),
) -> std::io::Result<Result<i32, String>> {
    let (mut from, mut line, mut before) = (BufReader::new(from), Vec::new(), Some(Vec::new()));
    while from.read_until(b'\n', &mut line).await? > 0 {
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        let at = line.windows(mark.len()).position(|part| part == mark.as_bytes());
        match (&mut before, at) {
            (Some(_), Some(_)) => before = None,
            (Some(before), None) => before.extend(&line),
            (None, _) => {
                to.write_all(&line[..at.unwrap_or(line.len())]).await?;
                to.flush().await?;
                if let Some(at) = at {
                    let code = String::from_utf8_lossy(&line[at + mark.len()..]).trim().parse();
                    return Ok(code.map_err(|_| "it gave no exit code".to_owned()));
                }
            }
        }
        line.clear();
    }
    Ok(Err(String::from_utf8_lossy(&before.unwrap_or_default()).trim().replace('\n', " ")))
}

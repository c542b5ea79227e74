//! Runs the tool in a module's working folder, and serves it its state meanwhile.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use radii_platform::{DriverError, Instance, Outputs, Progress, outside_program};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::backend::{Backend, Request};
use crate::report;

/// The output that holds the state.
pub const STATE: &str = "state";

/// The shell's own values of these would change what a run means, or give secrets away.
const UNINHERITED: [&str; 6] =
    ["TF_CLI_ARGS", "TF_DATA_DIR", "TF_ENCRYPTION", "TF_HTTP_", "TF_LOG", "TF_WORKSPACE"];

pub struct Tool<'a> {
    pub program: &'static str,
    pub folder: PathBuf,
    /// Later ones win, and an empty one is removed.
    pub variables: Vec<(String, String)>,
    pub instance: &'a Instance,
    pub outputs: Outputs,
    /// `None` in a rehearsal, which writes nothing.
    pub progress: Option<&'a dyn Progress>,
    /// Every run gets it as its input, so one that outlives Radii still holds the folder.
    pub lock: File,
    pub backend: Backend,
}

pub fn fault(error: std::io::Error) -> DriverError {
    DriverError::new(format!("cannot run the module: {error}"))
}

/// Waits until no other run uses the folder.
pub async fn lock(folder: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(folder)?;
    let file =
        File::options().create(true).append(true).read(true).open(folder.with_extension("lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return std::fs::create_dir_all(folder).map(|()| file),
            Err(std::fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

impl Tool<'_> {
    pub async fn keep(&self) -> Result<(), DriverError> {
        match self.progress {
            Some(progress) => progress.keep(self.instance, &self.outputs).await,
            None => Ok(()),
        }
    }

    /// For a command that changes nothing. Returns what it printed.
    pub async fn ask(&mut self, arguments: &[&str]) -> Result<String, DriverError> {
        let mut command = self.command(arguments).map_err(fault)?;
        let mut finished = std::pin::pin!(command.kill_on_drop(true).output());
        loop {
            tokio::select! {
                output = &mut finished => {
                    let output = output.map_err(fault)?;
                    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
                    let failure = || report::failure(&printed, &String::from_utf8_lossy(&output.stderr));
                    return if output.status.success() { Ok(printed) } else { Err(failure()) };
                }
                Some(request) = self.backend.requests.recv() => self.serve(request).await,
            }
        }
    }

    /// `apply` or `destroy`. It prints to a nameless file and not to a pipe, so that it lives to
    /// finish its calls and save its state if Radii is killed.
    pub async fn change(&mut self, verb: &str, progress: &dyn Progress) -> Result<(), DriverError> {
        let log = tempfile::NamedTempFile::new_in(&self.folder).map_err(fault)?;
        let (mut reader, log) = (log.reopen().map_err(fault)?, log.into_file());
        let mut command = self.command(&[verb, "-auto-approve", "-json"]).map_err(fault)?;
        // Terraform prints the whole state when it cannot save it, which must not reach the disk.
        let stdout = if self.program == "tofu" {
            log.try_clone().map_err(fault)?.into()
        } else {
            Stdio::piped()
        };
        command.stdout(stdout).stderr(log);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(fault)?;
        let piped = child.stdout.take().map(|mut pipe| {
            tokio::spawn(async move {
                let mut text = String::new();
                pipe.read_to_string(&mut text).await.map(|_| text)
            })
        });
        let (mut is_stopping, mut ticks) =
            (false, tokio::time::interval(Duration::from_millis(500)));
        let status = loop {
            tokio::select! {
                status = child.wait() => break status.map_err(fault)?,
                Some(request) = self.backend.requests.recv() => self.serve(request).await,
                () = progress.stopping(), if !is_stopping => {
                    is_stopping = true;
                    progress.status("waiting for the module to stop");
                    interrupt(&mut child);
                }
                _ = ticks.tick(), if !is_stopping => report::status(&rest(&mut reader)).iter().for_each(|it| progress.status(it)),
            }
        };
        if status.success() {
            return Ok(());
        }
        reader.rewind().map_err(fault)?;
        let mut printed = rest(&mut reader);
        if let Some(piped) = piped {
            printed.extend(piped.await.into_iter().flatten());
        }
        Err(report::failure(&printed, &format!("`{} {verb}` ended with {status}", self.program)))
    }

    async fn serve(&mut self, request: Request) {
        match request {
            Request::Read(answer) => {
                drop(
                    answer.send(
                        self.outputs.get(STATE).and_then(|it| it.as_str()).map(str::to_owned),
                    ),
                );
            }
            Request::Write(state, answer) => {
                self.outputs.insert(STATE.to_owned(), state.into());
                let _ = answer.send(self.keep().await.is_ok());
            }
        }
    }

    fn command(&self, arguments: &[&str]) -> std::io::Result<Command> {
        let mut command = outside_program(self.program);
        command
            .args(arguments)
            .arg("-no-color")
            .current_dir(&self.folder)
            .stdin(self.lock.try_clone()?);
        for (name, _) in std::env::vars_os() {
            if UNINHERITED.iter().any(|it| name.to_string_lossy().starts_with(it)) {
                command.env_remove(name);
            }
        }
        for (name, value) in &self.variables {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        command.env("TF_HTTP_ADDRESS", &self.backend.address).envs([
            ("TF_HTTP_RETRY_MAX", "0"),
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("CHECKPOINT_DISABLE", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        Ok(command)
    }
}

fn rest(file: &mut File) -> String {
    let mut bytes = Vec::new();
    let _ = file.read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(unix)]
fn interrupt(child: &mut tokio::process::Child) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process(pid, Signal::INT);
    }
}

/// The console has sent it Ctrl-C too, if that is why the command stops.
#[cfg(not(unix))]
fn interrupt(_: &mut tokio::process::Child) {}

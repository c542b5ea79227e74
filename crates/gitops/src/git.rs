//! The clone of a source, through the `git` program, so that the user's keys and helpers apply.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use radii_engine::Failure;
use radii_engine::upkeep::Checkout;
use radii_platform::outside_program;
use radii_template::Diagnostic;
use tokio::process::Command;

use crate::Source;

const LIMIT: Duration = Duration::from_secs(300);

/// Used only under the source's claim.
pub(crate) struct Repository<'a> {
    source: &'a Source,
    /// Beside the checkout, so that no file of the repository can read it.
    git_folder: PathBuf,
    /// The same for every commit: paths are part of what is deployed, so a new one would redeploy.
    pub checkout: Checkout,
}

pub(crate) fn folder(home: &Path, store: &str, name: &str) -> PathBuf {
    home.join("gitops").join(store).join(name)
}

/// Fails unless the branch can be seen.
pub(crate) async fn probe(source: &Source) -> Result<(), Failure> {
    let mut command = git(source);
    // Of no repository, so that the current folder's settings do not apply.
    command.env("GIT_DIR", "/dev/null").args(["ls-remote", "--", "origin", reference(source)]);
    if run(source, &mut command).await?.is_empty() {
        let message =
            format!("{} has no branch or tag `{}`", source.shown_url(), reference(source));
        return Err(Failure::new("git", message, "push it first, or name another with `--branch`"));
    }
    Ok(())
}

impl<'a> Repository<'a> {
    pub async fn open(source: &'a Source, folder: &Path) -> Result<Self, Failure> {
        let repository =
            Self { source, git_folder: folder.join("git"), checkout: Checkout::under(folder) };
        std::fs::create_dir_all(repository.checkout.root())
            .map_err(|error| disk_fault(folder, &error))?;
        // Left by a pass that was killed.
        for lock in ["index", "shallow", "HEAD", "config", "refs/applied"] {
            let _ = std::fs::remove_file(repository.git_folder.join(format!("{lock}.lock")));
        }
        repository.run(&["init", "--quiet", "--template="]).await?;
        Ok(repository)
    }

    /// The branch's newest commit.
    pub async fn fetch(&self) -> Result<String, Failure> {
        self.download(reference(self.source)).await?;
        self.run(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"]).await
    }

    /// Has an earlier commit at hand, and keeps it from being collected.
    pub async fn retain(&self, commit: &str) -> Result<(), Failure> {
        if self.run(&["cat-file", "-e", commit]).await.is_err() {
            self.download(commit).await?;
        }
        self.run(&["update-ref", "refs/applied", commit]).await.map(drop)
    }

    pub async fn subject(&self, commit: &str) -> Result<String, Failure> {
        let subject =
            self.run(&["log", "-1", "--no-show-signature", "--format=%s", commit]).await?;
        Ok(subject.chars().take(200).collect())
    }

    /// Returns a warning for each thing that it leaves out.
    pub async fn check_out(&self, commit: &str) -> Result<Vec<Diagnostic>, Failure> {
        self.run(&[
            "checkout",
            "--quiet",
            "--force",
            "--detach",
            "--no-recurse-submodules",
            commit,
            "--",
        ])
        .await?;
        let mut remarks = Vec::new();
        for (mode, path) in self.special_files().await? {
            let full = self.checkout.root().join(&path);
            let what = match mode {
                Special::Submodule => "a submodule",
                // Builds and Terraform read the files too, so a link that leads out must not exist.
                Special::Link if !full.exists() || self.checkout.locate(&path).is_none() => {
                    std::fs::remove_file(&full).map_err(|error| disk_fault(&full, &error))?;
                    "a link to something outside the repository"
                }
                Special::Link => continue,
            };
            remarks.push(Diagnostic::warning(
                "gitops",
                format!("`{}` is left out: it is {what}", path.display()),
            ));
        }
        Ok(remarks)
    }

    async fn special_files(&self) -> Result<Vec<(Special, PathBuf)>, Failure> {
        let listing = run(self.source, &mut self.command(&["ls-files", "--stage", "-z"])).await?;
        let special = listing.split(|byte| *byte == 0).filter_map(|line| {
            let mode = match line.get(..6)? {
                b"120000" => Special::Link,
                b"160000" => Special::Submodule,
                _ => return None,
            };
            Some((mode, path_of(line.splitn(2, |byte| *byte == b'\t').nth(1)?)))
        });
        Ok(special.collect())
    }

    async fn download(&self, name: &str) -> Result<(), Failure> {
        let fetch = [
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            "origin",
            name,
        ];
        self.run(&fetch).await.map(drop)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = git(self.source);
        command.env("GIT_DIR", &self.git_folder).env("GIT_WORK_TREE", self.checkout.root());
        command.current_dir(self.checkout.root()).args(arguments);
        command
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, Failure> {
        let said = run(self.source, &mut self.command(arguments)).await?;
        Ok(String::from_utf8_lossy(&said).trim().to_owned())
    }
}

enum Special {
    Link,
    Submodule,
}

fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

fn reference(source: &Source) -> &str {
    source.branch.as_deref().unwrap_or("HEAD")
}

/// Gives git the login from its environment, so that it is in no command line and no file.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$RADII_GIT_USER" "$RADII_GIT_PASSWORD"; }; f"#;

fn git(source: &Source) -> Command {
    let mut command = outside_program("git");
    let mut settings = vec![
        ("remote.origin.url".to_owned(), source.shown_url()),
        ("core.hooksPath".to_owned(), "/dev/null".to_owned()),
        ("core.autocrlf".to_owned(), "false".to_owned()),
        ("gc.autoDetach".to_owned(), "false".to_owned()),
        ("maintenance.autoDetach".to_owned(), "false".to_owned()),
    ];
    match url::Url::parse(&source.url).ok().filter(|_| source.url != source.shown_url()) {
        Some(url) if url.scheme().starts_with("http") => {
            let decoded =
                |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            command.env("RADII_GIT_USER", decoded(url.username()));
            command.env("RADII_GIT_PASSWORD", decoded(url.password().unwrap_or_default()));
            // For this host alone. The empty one drops the user's helpers, which would store it.
            let key = format!("credential.{}.helper", url.origin().ascii_serialization());
            settings.extend([(key.clone(), String::new()), (key, HELPER.to_owned())]);
        }
        _ => {}
    }
    let taken: usize =
        std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
    for (index, (key, value)) in settings.iter().enumerate() {
        let index = taken.saturating_add(index);
        command
            .env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    command.env("GIT_CONFIG_COUNT", taken.saturating_add(settings.len()).to_string());
    command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
    // These are set inside a hook, where they point at the user's own repository.
    for name in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

async fn run(source: &Source, command: &mut Command) -> Result<Vec<u8>, Failure> {
    let unreadable = |cause: &str| {
        let hint = "check the address and the branch, and that `git clone` works for it without asking anything";
        Failure::new("git", format!("cannot read {}: {cause}", source.shown_url()), hint)
    };
    let output = tokio::time::timeout(LIMIT, command.output()).await;
    let output =
        output.map_err(|_| unreadable("it did not answer in 5 minutes"))?.map_err(|error| {
            Failure::new("git", format!("cannot run `git`: {error}"), "install git 2.31 or later")
        })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let first = said.lines().find(|it| !it.starts_with("warning:")).unwrap_or("git failed");
    Err(unreadable(first.trim_start_matches("fatal: ")))
}

fn disk_fault(path: &Path, error: &std::io::Error) -> Failure {
    let hint = "check that RADII_HOME is writable and its disk has room";
    Failure::new("git", format!("cannot use {}: {error}", path.display()), hint)
}

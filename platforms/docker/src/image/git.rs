//! Sources in git, through the `git` program, so that the user's keys and helpers apply.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use radii_platform::{DriverError, outside_program};
use tempfile::TempDir;

use super::source::Fault;

const LOOKUP_LIMIT: Duration = Duration::from_secs(30);

/// The commit that a branch or tag names now. A commit's own id needs no network.
pub(super) async fn resolve(url: &str, reference: Option<&str>) -> Result<String, Fault> {
    let name = reference.unwrap_or("HEAD");
    let is_hex = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex && name.len() >= 40 {
        return Ok(name.to_lowercase());
    }
    // In git's own order, with the commit of an annotated tag before the tag itself.
    let tag = format!("refs/tags/{name}");
    let names = [
        format!("{name}^{{}}"),
        name.to_owned(),
        format!("{tag}^{{}}"),
        tag,
        format!("refs/heads/{name}"),
    ];
    let mut arguments = vec!["ls-remote", "--", "origin"];
    arguments.extend(names.iter().map(String::as_str));
    let outside = scratch().map_err(Fault::Unreachable)?;
    let listing = tokio::time::timeout(LOOKUP_LIMIT, git(url, outside.path(), &arguments)).await;
    let listing = listing.unwrap_or_else(|_| Err(unreadable("it did not answer in time")));
    let listing = listing.map_err(Fault::Unreachable)?;
    let listed = || listing.lines().filter_map(|line| line.split_once('\t'));
    match names.iter().find_map(|name| listed().find(|(_, known)| known == name)) {
        Some((commit, _)) => Ok(commit.to_owned()),
        None if is_hex => Ok(name.to_lowercase()),
        None => Err(Fault::Invalid(
            DriverError::new(format!("the repository has no branch or tag `{name}`"))
                .hint("correct `?ref=` in `build.source`"),
        )),
    }
}

/// The commit's files, submodules included, without git's own.
pub(super) async fn check_out(url: &str, commit: &str) -> Result<TempDir, DriverError> {
    let checkout = scratch()?;
    let run = async |arguments: &[&str]| git(url, checkout.path(), arguments).await;
    run(&["init", "--quiet"]).await?;
    // Not every server hands out one commit, and none does by a shortened id.
    if run(&["fetch", "--quiet", "--depth=1", "origin", commit]).await.is_err() {
        run(&["fetch", "--quiet", "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*"])
            .await?;
    }
    run(&["-c", "core.autocrlf=false", "checkout", "--quiet", commit, "--"]).await?;
    if checkout.path().join(".gitmodules").exists() {
        run(&["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
    }
    std::fs::remove_dir_all(checkout.path().join(".git"))
        .map_err(|it| unreadable(&it.to_string()))?;
    Ok(checkout)
}

fn scratch() -> Result<TempDir, DriverError> {
    TempDir::with_prefix("radii-git-").map_err(|error| unreadable(&error.to_string()))
}

/// The URL may hold a password, so it goes by the environment and into no file.
async fn git(url: &str, folder: &Path, arguments: &[&str]) -> Result<String, DriverError> {
    let taken = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
    let index: u32 = taken.unwrap_or(0);
    let output = outside_program("git")
        .args(arguments)
        .current_dir(folder)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_CONFIG_COUNT", index.saturating_add(1).to_string())
        .env(format!("GIT_CONFIG_KEY_{index}"), "remote.origin.url")
        .env(format!("GIT_CONFIG_VALUE_{index}"), url)
        // Set inside a hook, where they would point at the user's own repository.
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .map_err(|error| {
            DriverError::new(format!("cannot run `git`: {error}")).hint("install git 2.31 or later")
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(unreadable(said.lines().next().unwrap_or("git failed")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn unreadable(cause: &str) -> DriverError {
    DriverError::new(format!("cannot read its git repository: {cause}"))
        .hint("check `build.source`, and that `git clone` works for it without asking anything")
}

//! `state`: backups, moves between stores, and a change of key.

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use radii_engine::Failure;
use radii_model::Scope;
use radii_store::{Backup, Shelf, Store};
use serde_json::json;

use super::Outcome;
use crate::context::{Context, runtime, variable};
use crate::input::read_text;
use crate::output::{self, Format};
use crate::{exit, platforms};

const LARGEST_BACKUP: u64 = 2 << 30;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum State {
    /// Write everything to one file, encrypted under the state's key
    Export {
        /// `-` is standard output
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// Make this workspace's store the one in a backup
    Import {
        /// `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// The backup's key [default: RADII_BACKUP_KEY, or else this store's key]
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
        /// Forget everything that this store knows now
        #[arg(long)]
        replace: bool,
        /// Stop running commands from writing, instead of failing
        #[arg(long)]
        take_over: bool,
    },
    /// Encrypt everything anew, under another key
    RotateKey {
        /// The new key [default: RADII_NEW_STATE_KEY, or else a random one in the key file]
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
        /// Stop running commands from writing, instead of failing
        #[arg(long)]
        take_over: bool,
    },
}

impl State {
    pub fn run(self, context: &Context) -> Outcome {
        let format = context.globals.output;
        runtime()?.block_on(async {
            let store = context.open_store().await?;
            let result = match self {
                Self::Export { file } => export(&store, &file, format).await,
                Self::Import { file, key_file, replace, take_over } => {
                    let key = key(key_file, "RADII_BACKUP_KEY")?;
                    let backup = store.read_backup(&read_backup(&file)?, key.as_deref())?;
                    import(&store, &backup, replace, take_over, format).await
                }
                Self::RotateKey { key_file, take_over } => {
                    rotate(&store, key(key_file, "RADII_NEW_STATE_KEY")?, take_over, format).await
                }
            };
            store.close().await;
            result.map(|()| exit::DONE)
        })
    }
}

/// Never from the command line, which other users of the machine can see.
fn key(file: Option<PathBuf>, name: &str) -> Result<Option<String>, Failure> {
    file.map_or_else(|| Ok(variable(name)), |path| Ok(Some(read_text(&path)?)))
}

async fn export(store: &Store, file: &Path, format: Format) -> Result<(), Failure> {
    let is_piped = file == Path::new("-");
    if is_piped && std::io::stdout().is_terminal() {
        return Err(Failure::new("file", "a backup is not text", "name a file to write it to"));
    }
    let (bytes, entries) = store.export().await?;
    // A job that runs in the wrong place must not overwrite a good backup.
    if entries == 0 {
        let hint = "check RADII_HOME and the workspace";
        return Err(Failure::new("store", "this state is new, and has nothing to export", hint));
    }
    let write = || -> std::io::Result<()> {
        if is_piped {
            let mut stdout = std::io::stdout().lock();
            return stdout.write_all(&bytes).and_then(|()| stdout.flush());
        }
        // A pipe or a device cannot be replaced.
        if file.metadata().is_ok_and(|it| !it.is_file()) {
            return std::fs::write(file, &bytes);
        }
        let mut draft =
            tempfile::NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
        draft.write_all(&bytes)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(file).map(drop)?)
    };
    write().map_err(|error| {
        if is_piped {
            let message = format!("cannot write the backup to standard output: {error}");
            return Failure::new("file", message, "discard what arrived, and export again");
        }
        let message = format!("cannot write {}: {error}", file.display());
        Failure::new("file", message, "check that its folder is writable and has room")
    })?;
    let text =
        format!("Exported {entries} entries. The backup opens only with the state's present key.");
    match is_piped {
        true => output::note(text),
        false => output::show(
            format,
            &json!({ "file": file.to_string_lossy(), "entries": entries }),
            |_| output::say(text),
        ),
    }
    Ok(())
}

/// Reads no further than the start of a file that is something else.
fn read_backup(file: &Path) -> Result<Vec<u8>, Failure> {
    let read = || -> std::io::Result<Vec<u8>> {
        let mut input: Box<dyn Read> = match file == Path::new("-") {
            true if std::io::stdin().is_terminal() => {
                return Err(std::io::Error::other("nothing is piped in"));
            }
            true => Box::new(std::io::stdin()),
            false => Box::new(std::fs::File::open(file)?),
        };
        let mut bytes = Vec::new();
        input.by_ref().take(64).read_to_end(&mut bytes)?;
        if Backup::may_start_with(&bytes) {
            input.take(LARGEST_BACKUP).read_to_end(&mut bytes)?;
        }
        let fits = bytes.len() as u64 <= LARGEST_BACKUP;
        fits.then_some(bytes).ok_or_else(|| std::io::Error::other("it is larger than 2 GiB"))
    };
    read().map_err(|error| {
        let message = format!("cannot read {}: {error}", file.display());
        Failure::new("file", message, "name a file that `radii state export` wrote")
    })
}

async fn import(
    store: &Store,
    backup: &Backup,
    replace: bool,
    take_over: bool,
    format: Format,
) -> Result<(), Failure> {
    // Any command makes these in a new store.
    let environments =
        platforms::FIRST_ENVIRONMENTS.map(|(name, _)| Scope::of_environment("default", name));
    let is_seed = |scope: &str, shelf: &str, _: &str| match Scope::from_key(scope) {
        scope if scope == Scope::root() => shelf == Shelf::Notes.name(),
        scope => shelf == Shelf::Head.name() && environments.iter().any(|it| scope.contains(it)),
    };
    store
        .import(backup, |scope, shelf, name| replace || is_seed(scope, shelf, name), take_over)
        .await?;
    output::show(format, &json!({ "entries": backup.entries() }), |_| {
        output::say(format_args!(
            "Imported {} entries. This state now owns what the exported one made, so use only one of them.",
            backup.entries()
        ));
    });
    Ok(())
}

async fn rotate(
    store: &Store,
    key: Option<String>,
    take_over: bool,
    format: Format,
) -> Result<(), Failure> {
    let rotated = store.rotate_key(key.as_deref(), take_over).await?;
    let (new, old) = rotated
        .files
        .map(|(new, old)| (new.display().to_string(), old.display().to_string()))
        .unzip();
    let shown = json!({ "entries": rotated.entries, "keyFile": new, "oldKeyFile": old });
    output::show(format, &shown, |_| {
        output::say(format_args!("Encrypted {} entries anew.", rotated.entries));
        match new.zip(old) {
            Some((new, old)) => output::say(format_args!(
                "The new key is in {new}. Earlier backups need the old one, which is in {old}."
            )),
            None => output::say(
                "Set RADII_STATE_KEY to the new key, and restart any server. Earlier backups need the old key.",
            ),
        }
    });
    Ok(())
}

//! The drivers of one environment, with retries, and with secrets kept out of what they say.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use radii_model::Environment;
use radii_platform::{Driver, DriverError, Instance, NativeObject, Redactor};
use radii_template::{Diagnostic, Location, Value};

use super::fail_point;
use crate::plan::{Held, Ledger};
use crate::state::Record;
use crate::{Engine, Failure};

/// How many calls are under way at once.
pub(crate) const PARALLEL: usize = 16;
/// The longest that a read may take. A platform that hangs must not hang the command.
const READ_LIMIT: Duration = Duration::from_secs(120);

pub(crate) struct Drivers {
    by_api: HashMap<String, Arc<dyn Driver>>,
    platform: String,
    secrets: Redactor,
}

impl Drivers {
    /// `values` are whatever may hold secrets besides the objects. The connections of `beside`,
    /// which must be of the same environment, are used in place of new ones.
    pub async fn connect<'a>(
        engine: &'a Engine,
        environment: &Environment,
        objects: impl Iterator<Item = &'a NativeObject>,
        values: impl Iterator<Item = &'a Value>,
        beside: Option<&Self>,
    ) -> Result<Self, Failure> {
        let objects: Vec<_> = objects.collect();
        let parts = objects.iter().flat_map(|it| [&it.body, &it.settings, &it.readiness]);
        let logins = engine.machine.credentials.iter().flat_map(|it| it.fields.values());
        let mut drivers = Self {
            by_api: beside.map(|it| it.by_api.clone()).unwrap_or_default(),
            platform: environment.kind.clone(),
            secrets: parts.chain(values).chain(logins).flat_map(Value::secrets).collect(),
        };
        // Falling back on another login could reach another account.
        for (provider, name) in
            environment.providers.credentials.iter().filter(|_| !objects.is_empty())
        {
            if engine.machine.credential(provider, environment).is_none() {
                let message = format!(
                    "{} names the {provider} credential `{name}`, which is not stored",
                    environment.scope
                );
                let hint = format!(
                    "store it with `radii credential register {provider} KIND --name {name}`"
                );
                return Err(Failure::new("credential", message, hint));
            }
        }
        for api in objects.iter().map(|object| &object.api).collect::<BTreeSet<_>>() {
            if drivers.by_api.contains_key(api) {
                continue;
            }
            let (mut platforms, machine) = (engine.catalog.platforms.iter(), &engine.machine);
            let driver = if api == radii_terraform::API {
                let variables = platforms.flat_map(|it| it.tool_variables(environment, machine));
                Some(radii_terraform::driver(machine, variables.collect()))
            } else {
                platforms.find_map(|it| it.driver(api, environment, machine))
            };
            let Some(driver) = driver else {
                return Err(no_driver(api).into_failure(&drivers, "", None));
            };
            read(|| driver.connect())
                .await
                .map_err(|error| error.into_failure(&drivers, "", None))?;
            drivers.by_api.insert(api.clone(), driver);
        }
        Ok(drivers)
    }

    pub fn of(&self, object: &NativeObject) -> Result<&dyn Driver, DriverError> {
        self.by_api.get(&object.api).map(AsRef::as_ref).ok_or_else(|| no_driver(&object.api))
    }

    pub async fn read(&self, record: Record) -> Result<Held, Failure> {
        let live = async {
            read(|| async { self.of(&record.instance.object)?.read(&record.instance).await }).await
        }
        .await;
        let live = live.map_err(|error| self.failure(error, "cannot read", &record))?;
        Ok(Held::new(record, live))
    }

    pub async fn observe(&self, records: &[Record]) -> Result<Ledger, Failure> {
        let reads: Vec<_> = records.iter().map(|record| self.read(record.clone())).collect();
        let held: Vec<_> = stream::iter(reads).buffer_unordered(PARALLEL).try_collect().await?;
        let mut ledger = Ledger::default();
        held.into_iter().for_each(|held| ledger.set(held));
        Ok(ledger)
    }

    pub async fn find(
        &self,
        instance: &Instance,
    ) -> Result<Option<radii_platform::Live>, DriverError> {
        read(|| async { self.of(&instance.object)?.find(instance).await }).await
    }

    /// `doing` starts the message, as in "cannot create".
    pub fn failure(&self, error: DriverError, doing: &str, record: &Record) -> Failure {
        let name = record.declared.name();
        error.into_failure(
            self,
            &format!("`{name}`: {doing} the {}: ", record.key()),
            Some((name, &record.at)),
        )
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }
}

fn no_driver(api: &str) -> DriverError {
    DriverError::new(format!("this release has no driver for `{api}`"))
        .hint("use the release that made these objects")
}

pub(crate) trait IntoFailure {
    fn into_failure(
        self,
        drivers: &Drivers,
        prefix: &str,
        resource: Option<(&str, &Location)>,
    ) -> Failure;
}

impl IntoFailure for DriverError {
    fn into_failure(
        self,
        drivers: &Drivers,
        prefix: &str,
        resource: Option<(&str, &Location)>,
    ) -> Failure {
        let hint = self
            .hint
            .as_deref()
            .unwrap_or("remove the cause and run the same command again; it carries on from here");
        let mut diagnostic =
            Diagnostic::error("platform", format!("{prefix}{}", drivers.mask(&self.message)))
                .hint(drivers.mask(hint))
                .platform(&drivers.platform);
        let mut failure = Failure::default();
        if let Some((name, at)) = resource {
            diagnostic.resource = Some(name.to_owned());
            diagnostic.location = Some(at.clone()).filter(|at| !at.file.is_empty());
            if !self.logs.is_empty() {
                failure.logs.insert(
                    name.to_owned(),
                    self.logs.iter().map(|line| drivers.mask(line)).collect(),
                );
            }
        }
        failure.diagnostics.push(diagnostic);
        failure
    }
}

/// Makes a call, and makes it again for some twenty seconds while its error is transient.
pub(crate) async fn call<T, F: Future<Output = Result<T, DriverError>>>(
    attempt: impl Fn() -> F,
) -> Result<T, DriverError> {
    let mut pauses =
        [100, 400, 1000, 2000, 4000, 6000, 6000].map(Duration::from_millis).into_iter();
    loop {
        fail_point();
        let result = attempt().await;
        fail_point();
        match (result, pauses.next()) {
            (Err(error), Some(pause)) if error.transient => tokio::time::sleep(pause).await,
            (result, _) => return result,
        }
    }
}

async fn read<T, F: Future<Output = Result<T, DriverError>>>(
    attempt: impl Fn() -> F,
) -> Result<T, DriverError> {
    let silent =
        || DriverError::new(format!("the platform gave no answer in {} s", READ_LIMIT.as_secs()));
    tokio::time::timeout(READ_LIMIT, call(attempt)).await.unwrap_or_else(|_| Err(silent()))
}

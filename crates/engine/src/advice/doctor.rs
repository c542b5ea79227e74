//! Tries what a deploy to an environment will need, and changes nothing.

use std::time::Duration;

use futures::future::join_all;
use radii_model::{Environment, read_environment};
use radii_platform::Redactor;
use radii_platform::advice::{Finding, Status};
use radii_template::{Diagnostic, Value};
use serde::{Deserialize, Serialize};

use crate::state::Snapshot;
use crate::{Engine, Failure, Target};

/// A platform that hangs must not hang the command.
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub environment: String,
    pub platform: String,
    pub checks: Vec<Finding>,
}

impl Engine {
    pub async fn diagnose(&self, target: &Target) -> Result<Diagnosis, Failure> {
        let scope = self.find_environment(target).await?;
        let snapshot = Snapshot::load(&self.store, &Default::default()).await?;
        let gone = || Failure::new("not-found", format!("{scope} is gone"), "create it again");
        let head = snapshot.environments.get(&scope).ok_or_else(gone)?;
        let mut faults = Vec::new();
        let environment = read_environment(head, &snapshot.library, &mut faults);
        faults.extend(self.catalog.platform_of(&environment).err());

        let mut checks = vec![Finding::ok("state", "it opens, and the key fits")];
        checks.extend(faults.into_iter().filter(Diagnostic::is_error).map(|fault| {
            let fix = fault.hint.as_deref().unwrap_or("correct it with `radii env update`");
            Finding::new(Status::Failed, "environment", &fault.message, fix)
        }));
        checks.extend(self.missing_logins(&environment));
        // Without its own login, a platform would try another, which could be another account's.
        if checks.iter().all(|it| it.status == Status::Ok) {
            checks.extend(self.ask_platforms(&environment).await);
        }
        let logins = self.machine.credentials.iter().flat_map(|it| it.fields.values());
        let secrets: Redactor = logins.flat_map(Value::secrets).collect();
        checks.iter_mut().for_each(|it| it.message = secrets.mask(&it.message));
        let name = environment.id.name().to_owned();
        Ok(Diagnosis { environment: name, platform: environment.kind, checks })
    }

    fn missing_logins(&self, environment: &Environment) -> Vec<Finding> {
        let named = environment.providers.credentials.iter();
        named
            .filter(|(provider, _)| self.machine.credential(provider, environment).is_none())
            .map(|(provider, name)| {
                let message = format!("the {provider} credential `{name}` is not stored");
                let fix = format!("run `radii credential register {provider} KIND --name {name}`");
                Finding::new(Status::Failed, "credentials", message, &fix)
            })
            .collect()
    }

    async fn ask_platforms(&self, environment: &Environment) -> Vec<Finding> {
        let asked = self.catalog.platforms.iter().map(|platform| async {
            let findings = platform.diagnose(environment, &self.machine);
            tokio::time::timeout(LIMIT, findings).await.unwrap_or_else(|_| {
                let message = format!("it gave no answer in {} s", LIMIT.as_secs());
                let fix = "check the network, and any proxy or VPN";
                vec![Finding::new(Status::Failed, platform.kind(), message, fix)]
            })
        });
        join_all(asked).await.concat()
    }
}

//! `plan`, `deploy` and `drift`.

use std::collections::BTreeMap;

use radii_model::Scope;
use radii_template::Diagnostic;
use serde::{Deserialize, Serialize};

use super::survey::Intend;
use crate::desire::{Chance, Desired, Intent, Overlay, intent};
use crate::state::{Images, Snapshot};
use crate::{Control, Deployed, Deployment, Engine, Event, Failure, Outcome, Plan, Target};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeployOptions {
    /// Run the images that the same applications run in this environment, and build none.
    pub images_from: Option<String>,
    /// After a failure, go back to the last revision that succeeded.
    pub rollback_on_failure: bool,
}

impl Engine {
    /// Reads the platform, and changes nothing there or in the store.
    pub async fn plan(
        &self,
        deployment: &Deployment,
        target: &Target,
        options: &DeployOptions,
        control: &Control,
    ) -> Result<Plan, Failure> {
        let chance = Chance::new();
        let promoted = self.promoted(deployment, target, options, chance).await?;
        let intend = |snapshot: &_, primary: Option<&_>| {
            Ok(pinned(intent(deployment, target, snapshot, chance, primary), &promoted))
        };
        self.preview(&intend, chance, control).await
    }

    /// `touched` learns the applications that it set out to change, and whether each is new, also
    /// when it fails.
    pub async fn deploy(
        &self,
        deployment: &Deployment,
        target: &Target,
        options: &DeployOptions,
        control: &Control,
        touched: &mut BTreeMap<Scope, bool>,
    ) -> Result<Deployed, Failure> {
        let chance = Chance::new();
        let promoted = self.promoted(deployment, target, options, chance).await?;
        let intend = |snapshot: &_, primary: Option<&_>| {
            Ok(pinned(intent(deployment, target, snapshot, chance, primary), &promoted))
        };
        let mut failure = match self.converge(&intend, chance, control, touched).await {
            Err(failure)
                if options.rollback_on_failure
                    && !failure.has_code("interrupted")
                    && !failure.has_code("lease") =>
            {
                failure
            }
            result => return result,
        };
        for scope in touched.keys() {
            let revisions = self.revisions(scope).await?;
            // One is left unfinished by a fault that shows between two rounds.
            let has_failed = |it: Outcome| matches!(it, Outcome::Failed | Outcome::Unfinished);
            let Some((failed, earlier)) =
                revisions.split_last().filter(|(last, _)| has_failed(last.outcome))
            else {
                continue;
            };
            let Some(good) = earlier.iter().rfind(|it| it.outcome == Outcome::Succeeded) else {
                failure.state.push(format!("{scope} has no earlier revision to go back to"));
                continue;
            };
            let note = format!(
                "revision {} failed; going back to revision {}",
                failed.number, good.number
            );
            control.observer.event(Event::Diagnostic(Diagnostic::warning("rollback", note)));
            match self.rollback(scope, Some(good.number), false, control).await {
                Ok(back) => {
                    failure.state = vec![format!(
                        "{scope} was rolled back: revision {} is revision {} again",
                        back.revision, good.number
                    )]
                }
                Err(further) => failure.absorb(further),
            }
        }
        Err(failure)
    }

    /// How the platform differs from the stored definition.
    pub async fn drift(&self, scope: &Scope, control: &Control) -> Result<Plan, Failure> {
        let intend = |snapshot: &Snapshot, _: Option<&_>| {
            // What was built is what should run, whatever has happened to its source since.
            let stored = snapshot.stored(scope);
            let built = stored.summary.outputs.iter().filter_map(|(id, outputs)| {
                Some((
                    id.clone(),
                    outputs.get(radii_model::Output::ImageReference.key())?.as_str()?.to_owned(),
                ))
            });
            let pins = Images { built: built.collect(), ..stored.notes.pins.clone() };
            Ok(Intent::of(scope, Overlay { pins: Some(pins), ..Overlay::default() }, String::new()))
        };
        let plan = self.preview(&intend, Chance::new(), control).await?;
        Ok(Plan { diagnostics: Vec::new(), ..plan })
    }

    pub(crate) async fn preview(
        &self,
        intend: &Intend<'_>,
        chance: Chance,
        control: &Control,
    ) -> Result<Plan, Failure> {
        let (snapshot, intent) = self.settle(intend).await?;
        let desired = Desired::new(&self.catalog, &snapshot, &intent, chance);
        Failure::check(&desired.diagnostics)?;
        let plan = self
            .survey(&snapshot, &intent, &desired, control.adopt, control.delete_data)
            .await?
            .plan;
        Failure::check(&plan.diagnostics).map(|()| plan)
    }

    /// The images of each of the file's applications in the environment to promote from.
    async fn promoted(
        &self,
        deployment: &Deployment,
        target: &Target,
        options: &DeployOptions,
        chance: Chance,
    ) -> Result<BTreeMap<Scope, Images>, Failure> {
        let mut promoted = BTreeMap::new();
        let Some(from) = &options.images_from else { return Ok(promoted) };
        let source = self
            .find_environment(&Target { environment: Some(from.clone()), ..target.clone() })
            .await?;
        if !self.shows(&source) {
            return Err(crate::Role::Viewer.refusal("`--images-from`", &source));
        }
        let (_, intent) = self
            .settle(&|snapshot, primary| Ok(intent(deployment, target, snapshot, chance, primary)))
            .await?;
        for (scope, overlay) in &intent.scopes {
            let Some(source) = scope.application().map(|name| source.with_application(name)) else {
                continue;
            };
            let Some(revision) = self
                .revisions(&source)
                .await?
                .into_iter()
                .rfind(|it| it.outcome == Outcome::Succeeded)
            else {
                return Err(Failure::new(
                    "promotion",
                    format!("{source} has no revision that succeeded"),
                    "deploy it there first",
                ));
            };
            let built = overlay
                .declared
                .iter()
                .filter(|it| it.kind() == Some(radii_model::schema::Kind::Image));
            if let Some(missing) =
                built.into_iter().find(|image| !revision.images.built.contains_key(&image.id))
            {
                let message = format!(
                    "revision {} of {source} has no image `{}`",
                    revision.number,
                    missing.id.name()
                );
                return Err(missing
                    .blame(
                        Diagnostic::error("promotion", message)
                            .hint("deploy this file there first"),
                    )
                    .into());
            }
            promoted.insert(scope.clone(), revision.images);
        }
        Ok(promoted)
    }
}

fn pinned(mut intent: Intent, promoted: &BTreeMap<Scope, Images>) -> Intent {
    for (scope, overlay) in &mut intent.scopes {
        let Some(images) = promoted.get(scope) else { continue };
        let workloads = overlay
            .declared
            .iter()
            .filter(|it| it.kind() == Some(radii_model::schema::Kind::Workload));
        // One that reads its image from an image resource is pinned through that.
        let unpinned = workloads
            .filter(|it| !images.running.contains_key(&it.id) && it.body.references().is_empty());
        intent.diagnostics.extend(unpinned.map(|workload| {
            let message = format!(
                "no digest is on record for `{}` there, so it runs the image that the file names",
                workload.id.name()
            );
            workload.blame(
                Diagnostic::warning("promotion", message).hint("use an image from a registry"),
            )
        }));
        overlay.pins = Some(images.clone());
    }
    intent
}

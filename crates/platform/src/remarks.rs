//! The errors, warnings and notes of rendering, under the same codes on every platform.

use radii_model::{ResourceId, Workload};
use radii_template::{Diagnostic, Location};

use crate::{Context, Rendered};

/// For a platform's renderer. `of` is the resource that a remark is about, and `at` its place.
pub trait Remarks {
    fn context(&self) -> &Context<'_>;

    fn rendered(&mut self) -> &mut Rendered;

    fn report(&mut self, diagnostic: Diagnostic, of: &ResourceId, at: &Location) {
        self.rendered().diagnostics.push(diagnostic.at(at.clone()).resource(of.name()));
    }

    /// It cannot be done on this platform.
    fn refuse(&mut self, why: impl Into<String>, hint: &str, of: &ResourceId, at: &Location) {
        self.report(Diagnostic::error("unsupported", why).hint(hint), of, at);
    }

    /// It is done another way, and the application could notice.
    fn warn(&mut self, what: impl Into<String>, hint: &str, of: &ResourceId, at: &Location) {
        self.report(Diagnostic::warning("adapted", what).hint(hint), of, at);
    }

    /// It is done another way, and the application could not notice.
    fn note(&mut self, what: impl Into<String>, of: &ResourceId, at: &Location) {
        self.report(Diagnostic::note("adapted", what), of, at);
    }

    /// For a platform where one success passes a probe that kills, and only such a probe can have
    /// a grace period, if `has_grace`.
    fn warn_of_idle_probe_fields(&mut self, workload: &Workload, has_grace: bool) {
        const GRACE: &str = "terminationGracePeriodSeconds";
        for container in &workload.containers {
            let (ready, alive) = (container.readiness.as_ref(), container.liveness.as_ref());
            let idle = [
                (GRACE, ready.filter(|it| it.value.termination_grace.is_some())),
                (GRACE, alive.filter(|it| it.value.termination_grace.is_some() && !has_grace)),
                ("successThreshold", alive.filter(|it| it.value.success_threshold > 1)),
            ];
            for (field, probe) in idle {
                let Some(probe) = probe else { continue };
                let message = format!("`{field}` has no effect on this kind of probe");
                let warning = Diagnostic::warning("ignored", message).hint("remove it");
                self.report(warning, &workload.id, &probe.at);
            }
        }
    }

    /// `key` is the part of the environment's `compute` that is at fault.
    fn refuse_setting(&mut self, key: &str, why: &str, hint: &str) {
        let environment = self.context().environment;
        let (of, at) = (environment.id.clone(), environment.settings_origin.child(key).location());
        let message = format!("environment `{}` cannot be used: {why}", of.name());
        self.report(Diagnostic::error("setting", message).hint(hint), &of, &at);
    }
}

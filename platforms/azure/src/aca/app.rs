//! A workload as a container app, or as a job.

use std::cell::RefCell;
use std::sync::LazyLock;

use radii_model::{
    Access as Sharing, Application, Environment, Restart, Scope, Volume, VolumeSource, Workload,
};
use radii_platform::fields::Table;
use radii_platform::{ObjectKey, Patch, Remarks, merge, naming};
use radii_template::{Diagnostic, Origin, Value, value};

use super::ingress::Ingress;
use super::{container, environment, scale};
use crate::directions::strict_label;
use crate::kinds;
use crate::render::access::{Access, Pull};
use crate::render::secrets::{Secret, entry_text, is_empty};
use crate::render::storage::volume_name;
use crate::render::{self, Renderer, at, fix, list, patch, says};

static FIELDS: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("fields.txt")));

const NAME: &str = "name";
/// 4 CPU and 8 GiB.
const MOST_UNITS: u32 = 16;
/// Azure wants a limit for a run of a job, and the model has none.
const JOB_SECONDS: u32 = 24 * 60 * 60;

/// Punch-through may give the name, so that an app which exists can be taken over.
pub fn name(environment: &Environment, scope: &Scope, workload: &Workload) -> String {
    let patch = Patch::of(environment, workload, &|layer, _| Ok(layer)).value;
    let own = || strict_label(&naming::scoped(scope, &[workload.id.name()], 31));
    patch.get(NAME).and_then(Value::as_str).map_or_else(own, str::to_owned)
}

pub fn render(renderer: &mut Renderer<'_>, application: &Application, workload: &Workload) {
    let of = &workload.id;
    renderer.warn_of_idle_probe_fields(workload, true);
    let ingress = Ingress::of(application, workload);
    let may_end = workload.restart_policy() != Restart::Always;
    let is_job = workload.schedule.is_some() || (may_end && ingress.is_empty());
    if let Some(restart) = workload.restart.as_ref().filter(|_| may_end && !is_job) {
        let what = "it has ports, so it runs as an app and is restarted after any exit";
        renderer.warn(what, "remove its ports to make it a job", of, &restart.at);
    }

    let mut access = renderer.access(application, workload);
    let mut containers = |all: &[_], is_init| {
        list(all.iter().map(|it| container::render(renderer, workload, it, is_init, &mut access)))
    };
    let (main, init) =
        (containers(&workload.containers, false), containers(&workload.init_containers, true));
    renderer.check_shares(workload);
    let volumes =
        list(workload.volumes.iter().filter_map(|it| volume(renderer, workload, it, &mut access)));
    let registries = registries(&mut access);
    let secrets = access.secrets.iter().map(|(name, secret)| match secret {
        Secret::InVault(url) => {
            value!({ "name": name, "keyVaultUrl": url, "identity": &access.identity_id })
        }
        Secret::Inline(value) => value!({ "name": name, "value": value }),
    });
    let mut properties = value!({
        "environmentId": environment::id(renderer),
        "workloadProfileName": environment::profile(renderer),
        "configuration": { "secrets": list(secrets), "registries": registries },
        "template": { "containers": main, "initContainers": init, "volumes": volumes },
    });
    let own =
        if is_job { job(renderer, workload, &ingress) } else { app(renderer, workload, &ingress) };
    merge(&mut properties, &own);

    let mut identity = access.identities.clone();
    if says(&identity, "type", "SystemAssigned, UserAssigned") {
        // This API spells it without the space.
        merge(&mut identity, &value!({ "type": "SystemAssigned,UserAssigned" }));
    }
    let name = name(renderer.context.environment, renderer.scope, workload);
    let key = ObjectKey::new(if is_job { kinds::JOB } else { kinds::APP }, &name);
    let fields = value!({ "location": environment::location(renderer), "identity": identity, "properties": properties });
    let mut object = renderer.tracked(key, of, fields);
    let mut patch = punch_through(renderer, workload, is_job);
    if patch::take(&mut patch, NAME)
        .is_some_and(|it| it.as_str() != Some(&strict_label(&naming::label(&name, 32))))
    {
        let hint = "use up to 32 lower-case letters, digits and single hyphens, a letter first";
        renderer.refuse("its `name` in punch-through cannot be an app's", hint, of, &workload.at);
    }
    patch::apply(&mut object.body, &patch);

    let units: u64 =
        workload.all_containers().map(|it| u64::from(container::units(workload, it))).sum();
    if units > MOST_UNITS.into() && at(&patch, "workloadProfileName").is_none() {
        let hint = "ask for less, or name a dedicated `workloadProfileName` in `aca` punch-through";
        renderer.refuse(
            "its containers need more than 4 CPU or 8 GiB together",
            hint,
            of,
            &workload.at,
        );
    }
    if at(&object.body, "tags").is_some_and(Value::has_secret) {
        renderer.refuse(
            "a tag holds a secret",
            "tags are shown to anyone: use a plain value",
            of,
            &workload.at,
        );
    }
    render::runs(&mut object, workload, &access);
    object.lifecycle.runs_once = is_job && workload.schedule.is_none();
    object.after.push(environment::key(renderer));
    if workload.dapr.is_some() {
        object.after.extend(super::dapr::keys(renderer, application));
    }
    // Azure starts a new revision before it stops the old one, so a single writer gets a new app.
    let is_single_writer = workload.has_single_writer_volume() && workload.schedule.is_none();
    fix(&mut object, &[if is_single_writer { "*" } else { "properties.environmentId" }]);
    object.public =
        at(&object.body, "properties.configuration.ingress.external") == Some(&true.into());
    renderer.add(object);
}

fn app(renderer: &mut Renderer<'_>, workload: &Workload, ingress: &Ingress<'_>) -> Value {
    let dapr = workload.dapr.as_ref().map(|written| {
        let dapr = &written.value;
        if dapr.config.is_some() {
            let what = "Dapr's `config` has no effect: Container Apps takes no Configuration resource";
            renderer.warn(what, "set `configuration.dapr` in `aca` punch-through", &workload.id, &written.at);
        }
        let protocol = dapr.protocol.as_ref().map(|it| it.to_lowercase());
        value!({ "enabled": true, "appId": &dapr.app_id, "appPort": dapr.app_port, "appProtocol": protocol })
    });
    value!({
        "configuration": { "activeRevisionsMode": "Single", "ingress": ingress.render(renderer, workload), "dapr": dapr },
        "template": { "scale": scale::render(renderer, workload, ingress) },
    })
}

fn job(renderer: &mut Renderer<'_>, workload: &Workload, ingress: &Ingress<'_>) -> Value {
    let (of, count) = (&workload.id, workload.replica_count());
    let is_service =
        !ingress.is_empty() || workload.dapr.is_some() || workload.autoscaling.is_some();
    if is_service || workload.scale_to_zero.is_some() || count == 0 {
        let why = "a job has at least one replica, and no port, Dapr sidecar or scaling";
        renderer.refuse(why, "remove those, or run it as a service", of, &workload.at);
    }
    let mut trigger = value!({ "parallelism": count, "replicaCompletionCount": count });
    if let Some(written) = &workload.schedule {
        let is_utc =
            |zone: &String| ["UTC", "Etc/UTC"].iter().any(|it| it.eq_ignore_ascii_case(zone));
        if !written.value.time_zone.as_ref().is_none_or(is_utc) {
            let hint = "remove `timeZone`, and write the times in UTC";
            renderer.refuse("Container Apps runs schedules in UTC only", hint, of, &written.at);
        }
        merge(&mut trigger, &value!({ "cronExpression": &written.value.cron }));
    }
    let (kind, field) = match workload.schedule {
        Some(_) => ("Schedule", "scheduleTriggerConfig"),
        None => ("Manual", "manualTriggerConfig"),
    };
    let retries = if workload.restart_policy() == Restart::Never { 0 } else { 3 };
    value!({ "configuration": { "triggerType": kind, field: trigger, "replicaTimeout": JOB_SECONDS, "replicaRetryLimit": retries } })
}

fn registries(access: &mut Access) -> Value {
    const PASSWORD: &str = "registry-password";
    list(access.registry.as_ref().map(|(server, pull)| match pull {
        Pull::ByIdentity => value!({ "server": server, "identity": &access.identity_id }),
        Pull::Login { username, password } => {
            access.secrets.insert(PASSWORD.to_owned(), Secret::Inline(password.clone()));
            value!({ "server": server, "username": username, "passwordSecretRef": PASSWORD })
        }
    }))
}

fn volume(
    renderer: &mut Renderer<'_>,
    workload: &Workload,
    volume: &Volume,
    access: &mut Access,
) -> Option<Value> {
    let (of, name) = (&workload.id, volume_name(&volume.name));
    Some(match &volume.source {
        VolumeSource::Scratch { .. } => value!({ "name": name, "storageType": "EmptyDir" }),
        VolumeSource::Persistent { volume: target, access: sharing } => {
            let share = renderer.share(&target.scope, &target.id);
            let mode = if *sharing == Sharing::ReadOnlyMany { "ReadOnly" } else { "ReadWrite" };
            // Azure lets only the key of a mount change, so the rest is in its name.
            let parts = [of.name(), &volume.name, &share.key.name, mode];
            let mount = strict_label(&renderer.name(&parts, 31));
            let files = value!({ "accountName": share.account, "accountKey": share.account_key, "shareName": share.name, "accessMode": mode });
            let mut object = environment::child(
                renderer,
                kinds::MOUNT,
                &mount,
                of,
                value!({ "properties": { "azureFile": files } }),
            );
            object.after.push(share.key.clone());
            access.after.extend([renderer.add(object), share.key]);
            value!({ "name": name, "storageType": "AzureFile", "storageName": mount })
        }
        VolumeSource::Secret { store, entries } => {
            let mut files = Vec::new();
            for (key, entry) in entries {
                let Some(text) = entry_text(entry).filter(|it| !is_empty(it)) else {
                    let why = format!(
                        "`{key}` is empty or not text, and Container Apps cannot mount that"
                    );
                    renderer.refuse(
                        why,
                        "give it text, such as base64 that the container decodes",
                        of,
                        &volume.at,
                    );
                    continue;
                };
                let secret = renderer.secret(
                    Some((store, key)),
                    [&volume.name, key],
                    &text,
                    true,
                    access,
                    &volume.at,
                );
                files.push(value!({ "secretRef": secret, "path": key }));
            }
            // With no list, Azure would mount all of the app's secrets.
            let kind = if files.is_empty() { "EmptyDir" } else { "Secret" };
            value!({ "name": name, "storageType": kind, "secrets": list(files) })
        }
        VolumeSource::ExistingSecret { .. } | VolumeSource::KeyVault { .. } => return None,
    })
}

fn punch_through(renderer: &mut Renderer<'_>, workload: &Workload, is_job: bool) -> Value {
    let mut types = ["ContainerAppProperties", "JobProperties"];
    types.rotate_left(usize::from(is_job));
    let found = RefCell::new(Vec::new());
    let normalise = |layer: Value, origin: &Origin| {
        let mut layer = patch::flatten(layer);
        let [own, other] = types.map(|it| patch::unknown(&FIELDS, it, &[NAME], &layer));
        for unknown in own {
            // An environment's defaults serve apps and jobs alike.
            if other.iter().any(|it| it.path == unknown.path) {
                found.borrow_mut().push(unknown.warning("Azure", origin));
                continue;
            }
            let kind = if is_job { "a job" } else { "an app" };
            let message = format!("`{}` does not apply to {kind}", unknown.path.join("."));
            found.borrow_mut().push(Diagnostic::note("ignored", message).at(origin.location()));
            merge(&mut layer, &radii_platform::body::nested(&unknown.path, Value::Null));
        }
        Ok(layer)
    };
    let Patch { value, diagnostics, .. } =
        Patch::of(renderer.context.environment, workload, &normalise);
    let found = found.take().into_iter().map(|it| it.resource(workload.id.name()));
    renderer.rendered.diagnostics.extend(diagnostics.into_iter().chain(found));
    value
}

//! A workload as container groups, one for each replica.
//!
//! Any write to a group restarts it, and many fields cannot change. So every change makes a new
//! group beside the old one, which goes once names and gateways point at its successor.

use std::ops::RangeInclusive;

use radii_model::{Access as Sharing, Application, Restart, VolumeSource, Workload};
use radii_platform::{ObjectKey, Remarks, Replacement, naming};
use radii_template::{Object, Value, value};

use super::container::{self, Size};
use super::network::{self, Subnet};
use super::ngroups;
use super::options::Options;
use crate::directions::{SUFFIX_LENGTH, container_name, strict_label};
use crate::kinds;
use crate::render::access::{Access, Pull};
use crate::render::patch;
use crate::render::secrets::Secret;
use crate::render::storage::volume_name;
use crate::render::{self, Renderer, at, fix, list, side_by_side};

const MOST_PORTS: usize = 5;
/// A region's default quota.
const MOST_REPLICAS: u32 = 100;
const RESERVED_PORTS: [RangeInclusive<u16>; 10] = [
    22..=22,
    1025..=1027,
    3389..=3399,
    9999..=9999,
    19000..=19000,
    19080..=19080,
    19100..=19100,
    19390..=19390,
    20000..=30000,
    49152..=65534,
];

/// Where a gateway finds a workload.
#[derive(Default)]
pub struct Backend {
    /// The objects whose `ip` leads to it.
    pub holders: Vec<ObjectKey>,
    pub after: Vec<ObjectKey>,
    /// If so it listens on each `port`, and else on each `containerPort`.
    pub maps_ports: bool,
}

pub fn workload(
    renderer: &mut Renderer<'_>,
    application: &Application,
    workload: &Workload,
) -> Backend {
    let mut options = Options::of(renderer.context.environment, workload);
    renderer.rendered.diagnostics.append(&mut options.patch.diagnostics);
    let mut access = renderer.access(application, workload);
    renderer.warn_of_idle_probe_fields(workload, false);
    let sizes = container::sizes(renderer, workload);
    let mut fields = value!({
        "identity": access.identities.clone(),
        "tags": renderer.tags(&workload.id),
        "properties": properties(renderer, workload, &options, &sizes, &mut access),
    });
    patch::apply(&mut fields, &options.patch.value);
    check(renderer, application, workload, &options, &fields, Size::sum(&sizes));
    if options.is_in_network() {
        access.after.extend(Subnet::Containers.object(renderer));
        access.after.push(network::link_key(renderer.scope));
    }
    let backend = match options.ngroups {
        true => ngroups::render(renderer, workload, fields, &access),
        false => groups(renderer, workload, &options, &fields, &access),
    };
    if !options.is_in_network() {
        return Backend::default();
    }
    network::records(renderer, workload, &backend.holders, &backend.after);
    backend
}

fn groups(
    renderer: &mut Renderer<'_>,
    workload: &Workload,
    options: &Options,
    fields: &Value,
    access: &Access,
) -> Backend {
    let name = strict_label(&renderer.name(&[workload.id.name()], 56 - SUFFIX_LENGTH));
    let mut keys = Vec::new();
    for replica in 0..workload.replica_count().min(MOST_REPLICAS) {
        let given = options.name.as_ref().and_then(Value::as_str);
        let key =
            ObjectKey::new(kinds::GROUP, given.map_or(format!("{name}-{replica}"), str::to_owned));
        let mut group = renderer.tracked(key, &workload.id, fields.clone());
        render::runs(&mut group, workload, access);
        group.runs.iter_mut().for_each(|runs| runs.replica = Some(replica));
        match given {
            Some(_) => fix(&mut group, &["*"]),
            None => side_by_side(&mut group),
        }
        // A job must not overlap with its predecessor, and a public name has one holder.
        if workload.has_single_writer_volume()
            || workload.restart_policy() != Restart::Always
            || options.is_public()
        {
            group.lifecycle.replacement = Replacement::StopFirst;
        }
        group.lifecycle.runs_once = workload.runs_once();
        group.public = options.is_public();
        keys.push(renderer.add(group));
    }
    Backend { holders: keys.clone(), after: keys, maps_ports: false }
}

fn properties(
    renderer: &mut Renderer<'_>,
    workload: &Workload,
    options: &Options,
    sizes: &[Size],
    access: &mut Access,
) -> Value {
    // A profile has no references to Key Vault. A group's are in the schema but in no guide.
    let from_vault = !options.ngroups && renderer.settings.flag("keyVault") == Some(true);
    let sized = workload.containers.iter().zip(sizes.iter().copied().map(Some));
    let all = sized.chain(workload.init_containers.iter().map(|it| (it, None)));
    let mut containers: Vec<_> = all
        .map(|(it, size)| container::render(renderer, workload, it, size, from_vault, access))
        .collect();
    let init_containers = containers.split_off(workload.containers.len());

    let identity = access.identity_id.clone();
    let references = access.secrets.iter().filter_map(|(name, secret)| match secret {
        Secret::InVault(url) => {
            Some(value!({ "name": name, "identity": &identity, "secretReferenceUri": url }))
        }
        Secret::Inline(_) => None,
    });
    let references = list(references);
    let registry = access.registry.as_ref().map(|(server, pull)| match pull {
        Pull::ByIdentity => value!({ "server": server, "identity": &identity }),
        Pull::Login { username, password } => {
            value!({ "server": server, "username": username, "password": password })
        }
    });
    let ports = list(container::ports(&workload.containers).into_iter().map(container::port));
    let subnet = Subnet::Containers.id(renderer).filter(|_| options.is_in_network());
    let has_resolver = subnet.is_some() && options.has_search_domain();
    value!({
        "osType": "Linux",
        "sku": "Standard",
        "restartPolicy": match workload.restart_policy() {
            Restart::Always => "Always",
            Restart::OnFailure => "OnFailure",
            Restart::Never => "Never",
        },
        "containers": containers,
        "initContainers": list(init_containers),
        "volumes": volumes(renderer, workload, access),
        "secretReferences": references,
        "imageRegistryCredentials": list(registry),
        "ipAddress": (!ports.is_null()).then(|| value!({ "type": "Private", "ports": ports })),
        "subnetIds": list(subnet.map(|id| value!({ "id": id }))),
        "dnsConfig": has_resolver.then(|| network::resolver(renderer)),
    })
}

fn volumes(renderer: &mut Renderer<'_>, workload: &Workload, access: &mut Access) -> Value {
    renderer.check_shares(workload);
    let volumes = workload.volumes.iter().filter_map(|volume| {
        let (field, source) = match &volume.source {
            VolumeSource::Scratch { .. } => ("emptyDir", value!({})),
            VolumeSource::Persistent { volume, access: sharing } => {
                let share = renderer.share(&volume.scope, &volume.id);
                access.after.push(share.key);
                let files = value!({
                    "shareName": share.name,
                    "storageAccountName": share.account,
                    "storageAccountKey": share.account_key,
                    "readOnly": *sharing == Sharing::ReadOnlyMany,
                });
                ("azureFile", files)
            }
            VolumeSource::Secret { entries, .. } => {
                let files = entries
                    .iter()
                    .filter_map(|(name, it)| Some((name.clone(), it.base64()?.into_secret())));
                ("secret", files.collect::<Object>().into())
            }
            VolumeSource::ExistingSecret { .. } | VolumeSource::KeyVault { .. } => return None,
        };
        Some(value!({ "name": volume_name(&volume.name), field: source }))
    });
    list(volumes)
}

/// What Azure would refuse only minutes into a deploy, or not at all.
fn check(
    renderer: &mut Renderer<'_>,
    application: &Application,
    workload: &Workload,
    options: &Options,
    fields: &Value,
    size: Size,
) {
    let (of, patched) = (&workload.id, options.patch.origin.location());
    let sent = ["containers", "initContainers"].map(|key| at(fields, &format!("properties.{key}")));
    let sent = || sent.iter().flatten().filter_map(|it| it.as_array()).flatten();
    for container in workload.all_containers() {
        let name = Value::from(container_name(&container.name));
        let has_command = sent()
            .any(|it| it.get("name") == Some(&name) && at(it, "properties.command").is_some());
        if let Some(args) =
            container.args.as_ref().filter(|it| !it.value.is_empty() && !has_command)
        {
            let why = "Container Instances cannot pass `args` to an image's own entry point";
            renderer.refuse(why, "add that entry point as `command`", of, &args.at);
        }
        for port in container
            .ports
            .iter()
            .filter(|it| RESERVED_PORTS.iter().any(|range| range.contains(&it.container_port)))
        {
            let why = format!("Container Instances reserves port {}", port.container_port);
            renderer.refuse(why, "listen on another, such as 8080", of, &port.at);
        }
    }

    let listed = container::ports(&workload.containers);
    let (ports, shares_a_number) =
        (listed.len(), listed.windows(2).any(|pair| pair[0].0 == pair[1].0));
    let is_government =
        renderer.settings.text("cloud").is_some_and(|it| it.eq_ignore_ascii_case("government"));
    let is_routed = || {
        application.gateways.iter().flat_map(|it| &it.routes).any(|it| it.target.workload == *of)
    };
    let most = match (options.is_spot(), options.is_confidential()) {
        (true, _) => Size { cpu: 400, memory: 160 },
        (_, true) => Size { cpu: 3100, memory: 1800 },
        _ => Size { cpu: 3100, memory: 2400 },
    };
    let too_large = format!("it needs {size}, and such a group has at most {most}");
    let is_plain = workload.all_containers().count() == 1 && workload.volumes.is_empty();
    let is_label =
        |it: &Value| it.as_str().is_some_and(|it| naming::label(it, 63) == it.to_lowercase());
    let rules = [
        (
            options
                .name
                .as_ref()
                .is_some_and(|it| !is_label(it) || options.ngroups || workload.replica_count() > 1),
            &patched,
            "`name` is for a single group, and takes up to 63 letters, digits and hyphens",
            "correct or remove it",
        ),
        (
            ports > MOST_PORTS,
            &workload.at,
            "a container group has at most 5 ports",
            "split the container",
        ),
        (
            shares_a_number,
            &workload.at,
            "a container group cannot use one port for TCP and UDP",
            "give each its own",
        ),
        (
            is_government && options.is_in_network(),
            &workload.at,
            "in Azure Government a group in a network can have no managed identity",
            "use Container Apps",
        ),
        (
            size.cpu > most.cpu || size.memory > most.memory,
            &workload.at,
            &*too_large,
            "ask for less",
        ),
        (
            workload.containers.len() > 60 || workload.volumes.len() > 20,
            &workload.at,
            "a group has at most 60 containers and 20 volumes",
            "split the container",
        ),
        (
            workload.replica_count() > MOST_REPLICAS && !options.ngroups,
            &workload.at,
            "Radii makes at most 100 single groups of one container",
            "set `nGroups: true` in its `aci` punch-through",
        ),
        (
            options.is_spot() && ports > 0,
            &patched,
            "a Spot group can have no address, and so no port",
            "use Spot for workers only",
        ),
        (
            options.is_spot() && options.is_confidential(),
            &patched,
            "a Spot group cannot be Confidential",
            "choose one of them",
        ),
        (
            !options.is_in_network() && (!workload.calls.is_empty() || is_routed()),
            &patched,
            "a Spot or public group is outside the network, away from its peers and gateways",
            "remove that setting, or its connections and routes",
        ),
        (
            options.is_windows() && (options.is_confidential() || !is_plain),
            &patched,
            "a Windows group has one container and no volume, and cannot be Confidential",
            "use Linux",
        ),
        (
            at(fields, "tags").is_some_and(Value::has_secret),
            &patched,
            "a tag holds a secret",
            "tags are shown to anyone: use a plain value",
        ),
    ];
    for (_, at, why, hint) in rules.into_iter().filter(|rule| rule.0) {
        renderer.refuse(why, hint, of, at);
    }
    if options.is_confidential()
        && at(fields, "properties.confidentialComputeProperties.ccePolicy").is_none()
    {
        let what = "a Confidential group without a `ccePolicy` enforces nothing";
        renderer.warn(what, "make one with `az confcom acipolicygen`", of, &patched);
    }
    if options.asked_for_ngroups && !options.ngroups {
        let what = "it runs as single groups: nGroups suit no job, single-writer volume, Spot or public group";
        renderer.note(what, of, &workload.at);
    }
}

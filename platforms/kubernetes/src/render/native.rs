//! Kubernetes resources that are written in Bicep, through `extension kubernetes`.

use radii_model::{NativeResource, Output};
use radii_platform::{NativeObject, ObjectKey, Remarks, Runs};
use radii_template::{Object, Source, Value, value};

use super::merge::{self, at, entry};
use super::{Renderer, head, namespace_key, service};
use crate::directions::{Directions, LIVE, written};

/// The built-in kinds that no namespace holds. For a custom kind, the driver asks the cluster.
const CLUSTER_KINDS: [&str; 15] = [
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "GatewayClass",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];

impl Renderer<'_> {
    pub(super) fn native(&mut self, native: &NativeResource) {
        if native.extension != crate::KIND {
            return;
        }
        let (id, place) = (&native.id, native.origin.location());
        for key in ["kubeConfig", "context"] {
            let given = native.extension_config.get(key).map(Value::exposed);
            if given.is_some_and(|it| it.is_known() && !it.is_null() && it.as_str() != Some("")) {
                let message = format!("`{key}` would send this to another cluster");
                let hint = "leave it empty, and deploy to an environment on that cluster";
                self.refuse(message, hint, id, &place);
            }
        }
        if at(&native.body, &["metadata", "name"]).is_none_or(Value::is_null) {
            return self.refuse("it has no `metadata.name`", "give it one", id, &place);
        }

        let namespace = self.native_namespace(native);
        let mut body = head(&type_name(native));
        if native.existing {
            *entry(&mut body, &["metadata", "name"]) =
                at(&native.body, &["metadata", "name"]).cloned().unwrap_or_default();
        } else {
            radii_platform::merge(&mut body, &native.body);
            merge::over(entry(&mut body, &["metadata", "labels"]), &self.owner_labels(id));
        }
        *entry(&mut body, &["metadata", "namespace"]) = namespace.clone();

        let mut object = NativeObject::new(crate::KIND, self.native_key(native), id, body);
        object.settings = written(&Directions { native: true, ..Directions::default() });
        object.lifecycle.borrowed = native.existing;
        if !native.existing {
            describe(&mut object, kind(native));
            object.after.extend(self.foundations(native, namespace.as_str()));
            object.preferably_after = self.natives_named_in(&object.body);
            object.preferably_after.retain(|key| *key != object.key);
        }
        self.rendered.outputs.push((id.clone(), Output::Live, live(&object, kind(native))));
        self.add(object, &place);
    }

    /// The native Secrets, ConfigMaps and the like whose names a pod spells out.
    pub(super) fn natives_named_in(&self, body: &Value) -> Vec<ObjectKey> {
        let needed = ["Secret", "ConfigMap", "PersistentVolumeClaim", "ServiceAccount"];
        let natives = self.application.natives.iter().filter(|it| needed.contains(&kind(it)));
        let spec = body.get("spec").unwrap_or(&Value::Null);
        let named = natives.filter(|it| name(it).is_some_and(|name| mentions(spec, name)));
        named.map(|native| self.native_key(native)).collect()
    }

    fn native_key(&self, native: &NativeResource) -> ObjectKey {
        let own = name(native).unwrap_or(native.id.name());
        let full = match self.native_namespace(native) {
            Value::Null => own.to_owned(),
            namespace => format!("{}/{own}", namespace.as_str().unwrap_or("?")),
        };
        let name = if native.existing { self.borrowed_name(&full, &native.id) } else { full };
        ObjectKey::new(type_name(native), name)
    }

    fn native_namespace(&self, native: &NativeResource) -> Value {
        if CLUSTER_KINDS.contains(&kind(native)) {
            return Value::Null;
        }
        let written = at(&native.body, &["metadata", "namespace"]);
        let mut given = written.into_iter().chain(native.extension_config.get("namespace"));
        let named = given.find(|it| !it.is_null() && it.as_str() != Some(""));
        named.cloned().unwrap_or_else(|| Value::from(&self.namespace))
    }

    /// The namespace and the definition of its kind, where we make them.
    fn foundations(&self, native: &NativeResource, namespace: Option<&str>) -> Vec<ObjectKey> {
        let ours = namespace.filter(|name| {
            *name == self.namespace
                || (self.settings.names_namespace && *name == self.settings.namespace)
        });
        let group = native.type_name.split('/').next().map(Value::from);
        let declared = self.application.natives.iter().filter(|other| match kind(other) {
            "Namespace" => namespace.is_some() && name(other) == namespace,
            "CustomResourceDefinition" => at(&other.body, &["spec", "group"]) == group.as_ref(),
            _ => false,
        });
        let declared = declared.map(|other| self.native_key(other));
        ours.map(namespace_key).into_iter().chain(declared).collect()
    }
}

pub(super) fn kind(native: &NativeResource) -> &str {
    native.type_name.rsplit('/').next().unwrap_or_default()
}

pub(super) fn name(native: &NativeResource) -> Option<&str> {
    at(&native.body, &["metadata", "name"])?.as_str()
}

/// The names of a pod's containers, the main ones first.
pub(super) fn containers(pod: &Value) -> Vec<String> {
    let lists = ["containers", "initContainers"].into_iter();
    let all = lists.filter_map(|key| at(pod, &[key])?.as_array()).flatten();
    all.filter_map(|container| container.get("name")?.as_str().map(str::to_owned)).collect()
}

pub(super) fn mark_data_secret(secret: &mut Value) {
    let Value::Object(fields) = secret else { return };
    for (_, data) in fields.iter_mut().filter(|(key, _)| *key == "data" || *key == "stringData") {
        *data = std::mem::take(data).into_secret();
    }
}

/// The rules of change for a Secret or ConfigMap that the user wrote.
pub(super) fn protect_data(object: &mut NativeObject) {
    let paths: &[&str] = match at(&object.body, &["immutable"]) {
        Some(Value::Bool(true)) => &["type", "immutable", "data", "stringData", "binaryData"],
        _ => &["type", "immutable"],
    };
    object.lifecycle.immutable.extend(paths.iter().map(|path| (*path).to_owned()));
}

fn type_name(native: &NativeResource) -> String {
    format!("{}@{}", native.type_name, native.api_version)
}

fn describe(object: &mut NativeObject, kind: &str) {
    let fixed: &[&str] = match kind {
        "Job" | "Pod" => &["*"],
        "Deployment" | "DaemonSet" | "ReplicaSet" => &["spec.selector"],
        "StatefulSet" => &[
            "spec.selector",
            "spec.serviceName",
            "spec.volumeClaimTemplates",
            "spec.podManagementPolicy",
        ],
        "Service" => &["spec.clusterIP"],
        "PersistentVolumeClaim" => &["spec.accessModes", "spec.storageClassName"],
        "RoleBinding" | "ClusterRoleBinding" => &["roleRef"],
        _ => &[],
    };
    let paths = ["metadata.name", "metadata.namespace"].iter().chain(fixed);
    object.lifecycle.immutable = paths.map(|path| (*path).to_owned()).collect();
    object.lifecycle.holds_data =
        matches!(kind, "PersistentVolumeClaim" | "PersistentVolume" | "CustomResourceDefinition");
    object.lifecycle.write_only = vec!["status".to_owned()];
    if kind == "Secret" {
        mark_data_secret(&mut object.body);
    }
    if matches!(kind, "Secret" | "ConfigMap") {
        protect_data(object);
    }

    let pod: &[&str] = match kind {
        "Pod" => &["spec"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => &super::patch::POD,
        _ => &[],
    };
    let pod = at(&object.body, pod).filter(|_| !pod.is_empty());
    object.runs = pod.map(|pod| Runs { containers: containers(pod), replica: None });
    object.lifecycle.runs_once = kind == "Job";
    object.public = match kind {
        "Service" => object.body.get("spec").is_some_and(service::is_public),
        _ => matches!(kind, "Ingress" | "Gateway" | "HTTPRoute" | "GRPCRoute" | "TLSRoute"),
    };
}

/// The object as the cluster returns it. A part that may hold a secret is secret as a whole.
fn live(object: &NativeObject, kind: &str) -> Value {
    if kind != "Secret" && !object.body.has_secret() {
        return object.key.output(LIVE);
    }
    let part = |key: &str| Value::reference(Source::Object(object.key.to_string()), [LIVE, key]);
    let mut parts = Object::new();
    for (key, sent) in object.body.as_object().into_iter().flatten().filter(|it| !it.1.is_null()) {
        let read = match key.as_str() {
            "stringData" => sent.clone(),
            _ if sent.has_secret() => part(key).into_secret(),
            _ => part(key),
        };
        parts.insert(key.clone(), read);
    }
    let mut parts = Value::Object(parts);
    if kind == "Secret" {
        merge::over(
            &mut parts,
            &value!({ "type": part("type"), "data": part("data").into_secret() }),
        );
    }
    parts
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        other => other.as_str() == Some(name),
    }
}

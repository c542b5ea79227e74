//! Turns workloads into processes and ports.

use radii_model::{Application, Container, Output, Port, Protocol, Scope, Workload};
use radii_platform::{Context, Endpoint, NativeObject, ObjectKey, Rendered, Runs, naming};
use radii_template::{Diagnostic, Object, Value, value};

use crate::options::Options;
use crate::{KIND, LOOPBACK, PORT_TYPE};

const NAME_LIMIT: usize = 63;

pub(crate) fn application(context: &Context<'_>, application: &Application) -> Rendered {
    let mut rendered = Rendered::default();
    if cfg!(not(unix)) {
        let error = Diagnostic::error("no-processes", "processes run on Linux and macOS only");
        rendered.diagnostics.push(error.hint("use WSL, or deploy to Docker with `-e local`"));
    }
    for image in &application.images {
        let name = naming::label(image.id.name(), NAME_LIMIT);
        let reference = format!("localhost/{name}:not-built");
        rendered.outputs.push((image.id.clone(), Output::ImageReference, reference.into()));
    }
    for workload in &application.workloads {
        ports(&application.scope, workload, &mut rendered);
        let process = process(context, application, workload, &mut rendered.diagnostics);
        rendered.objects.extend(process);
    }
    rendered
}

pub(crate) fn port_key(scope: &Scope, workload: &Workload, port: &Port) -> ObjectKey {
    let parts = [workload.id.name(), &port.container_port.to_string(), port.protocol.name()];
    ObjectKey::new(PORT_TYPE, naming::scoped(scope, &parts, NAME_LIMIT))
}

fn process_key(scope: &Scope, name: &str) -> ObjectKey {
    ObjectKey::new("process/Process", naming::scoped(scope, &[name], NAME_LIMIT))
}

fn ports(scope: &Scope, workload: &Workload, rendered: &mut Rendered) {
    let first = rendered.objects.len();
    for port in workload.containers.iter().flat_map(|container| &container.ports) {
        let key = port_key(scope, workload, port);
        if rendered.objects[first..].iter().any(|object| object.key == key) {
            continue;
        }
        let origin = format!("{}://{LOOPBACK}:", port.url_scheme());
        let url = Value::concat([origin.into(), key.output("port")]);
        rendered.endpoints.push(Endpoint { resource: workload.id.clone(), url });
        let body = value!({ "protocol": port.protocol.name() });
        rendered.objects.push(NativeObject::new(KIND, key, &workload.id, body));
    }
}

fn process(
    context: &Context<'_>,
    application: &Application,
    workload: &Workload,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<NativeObject> {
    let scope = &application.scope;
    let container = workload.containers.first()?;
    let options = Options::of(context.environment, workload, diagnostics)?;
    diagnostics.extend(unknown_probe_port(container).map(|it| it.resource(workload.id.name())));

    let written = container.env.iter();
    let mut env: Object =
        written.filter_map(|it| Some((it.name.clone(), it.setting.value()?.clone()))).collect();
    env.extend(options.env);
    env.retain(|_, value| !value.is_null());
    let mut ports = Object::new();
    for (index, port) in container.ports.iter().enumerate() {
        let number = port_key(scope, workload, port).output("port");
        for name in (index == 0).then(|| "PORT".to_owned()).into_iter().chain([variable(port)]) {
            if env.insert(name.clone(), Value::concat([number.clone()])).is_some() {
                let message = format!("`{name}` is set to a free port instead of its own value");
                let note = Diagnostic::note("port-variable", message).at(port.at.clone());
                diagnostics.push(note.resource(workload.id.name()));
            }
        }
        if port.protocol == Protocol::Tcp {
            ports.insert(port.container_port.to_string(), number);
        }
    }

    let body = value!({
        "command": options.command,
        "folder": workload.folder.display().to_string(),
        "workingDir": options.working_dir.unwrap_or(".".into()),
        "env": env,
        "passEnv": options.pass_env.unwrap_or(value!([])),
        "watch": options.watch.unwrap_or(value!([])),
        "tcpPorts": ports,
    });
    let key = process_key(scope, workload.id.name());
    let mut object = NativeObject::new(KIND, key, &workload.id, body);
    object.readiness = radii_probe::readiness(container, workload.restart_policy());
    object.lifecycle.immutable = vec!["*".to_owned()];
    object.lifecycle.runs_once = workload.runs_once();
    object.runs = Some(Runs { containers: vec![container.name.clone()], replica: Some(0) });
    object.preferably_after =
        workload.calls.iter().map(|peer| process_key(&peer.scope, peer.id.name())).collect();
    Some(object)
}

fn variable(port: &Port) -> String {
    let name = port.name.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    format!("PORT_{name}")
}

/// The process learns only of declared ports, so a probe of another could never reach it.
fn unknown_probe_port(container: &Container) -> Option<Diagnostic> {
    let declared = |number: &u16| {
        let mut ports = container.ports.iter();
        ports.any(|port| port.container_port == *number && port.protocol == Protocol::Tcp)
    };
    let port = radii_probe::dialled_ports(container).into_iter().find(|port| !declared(port))?;
    let message = format!("the readiness probe calls port {port}, which the process is not given");
    let error = Diagnostic::error("probe-port", message).hint("add it to the container's `ports`");
    Some(error.at(container.readiness.as_ref()?.at.clone()))
}

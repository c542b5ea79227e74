//! The dashboard, in Chromium. What the browser does and must see is in `browse.py`.

use std::path::PathBuf;
use std::process::Command;

use radii_testkit::{http, skip};
use serde_json::{Value, json};

use crate::conformance::targets::process::Process;
use crate::conformance::{Background, Deployment, Site};
use crate::server::Served;
use crate::support::Radii;

const MARKUP: &str = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>";

/// What `testbed/components/browser.sh` installs.
struct Chromium {
    python: PathBuf,
    program: PathBuf,
    preload: PathBuf,
}

impl Chromium {
    fn find() -> Option<Self> {
        let python = radii_testkit::testbed_path("pkg/playwright/bin/python");
        let program = PathBuf::from("/usr/bin/chromium-headless-shell");
        let preload = radii_testkit::testbed_path("pkg/steady_network.so");
        if !python.exists() || !program.exists() || !preload.exists() {
            return skip("there is no browser: run `testbed/testbed up browser`");
        }
        Some(Self { python, program, preload })
    }

    fn browse(&self, site: &Site, mut given: Value) {
        (given["chromium"], given["markup"]) = (json!(self.program), MARKUP.into());
        given["preload"] = json!(self.preload);
        let script = site.write("browse.py", include_str!("browse.py"));
        site.succeed(
            site.command(self.python.to_str().unwrap()).arg(script).arg(given.to_string()),
        );
    }
}

struct Dashboard {
    process: Background,
    origin: String,
    token: String,
}

impl Dashboard {
    fn start(site: &Site) -> Self {
        Self::spawn(site, site.radii(&["dashboard"]))
    }

    fn spawn(site: &Site, mut command: Command) -> Self {
        let mut process = Background::start(site, command.args(["--port", "0"]));
        let url = process.url("dashboard");
        let (origin, token) = url.split_once("/dashboard/#token=").unwrap();
        Self { process, origin: origin.to_owned(), token: token.to_owned() }
    }

    fn send(&self, token: &str, method: &str, path: &str, body: &str) -> http::Response {
        let bearer = format!("Bearer {token}");
        let headers = [("Content-Type", "application/json"), ("Authorization", &bearer)];
        let headers = &headers[..if token.is_empty() { 1 } else { 2 }];
        http::request(method, &format!("{}{path}", self.origin), headers, body).unwrap()
    }
}

fn shop(site: &Site) -> Deployment<'_> {
    let resources = include_str!("shop.bicep");
    site.inline(resources).with("markup", MARKUP)
}

#[test]
fn a_person_finds_the_graph_logs_progress_and_diffs_and_markup_stays_text() {
    let Some(chromium) = Chromium::find() else { return };
    let site = Site::new(Box::new(Process));
    let shop = shop(&site);
    shop.deploy();
    let schema = json!({ "type": "object", "properties": { "size": { "type": "string", "description": MARKUP } } });
    let widgets =
        json!({ "description": MARKUP, "apiVersions": { "2025-01-01": { "schema": schema } } });
    let manifest = json!({ "namespace": "Acme.Parts", "types": { "widgets": widgets } });
    site.write("types.yaml", &manifest.to_string());
    site.succeed(&mut site.radii(&["resource-type", "create", "-f", "types.yaml"]));

    // The second deploy stays unfinished until the browser has seen it, and makes this file.
    let gate = site.folder().join("gate");
    let second = shop.with("message", MARKUP).with("readyPath", format!("/file{}", gate.display()));
    let second = second.command("deploy");
    let words = [second.get_program()].into_iter().chain(second.get_args());
    let deploy: Vec<_> = words.map(|it| it.to_str().unwrap()).collect();

    let mut dashboard = Dashboard::start(&site);
    chromium.browse(
        &site,
        json!({
            "tour": "whole", "origin": dashboard.origin, "token": dashboard.token,
            "environment": site.environment, "web": shop.url("web"), "deploy": deploy, "gate": gate,
        }),
    );
    dashboard.process.press_ctrl_c();
}

#[test]
fn it_is_closed_without_its_token_only_reads_and_refuses_a_bad_graph() {
    let site = Site::new(Box::new(Process));
    let (dashboard, other) = (Dashboard::start(&site), Dashboard::start(&site));
    let (token, chain) = (&dashboard.token, r#"{"nodes":2,"edges":[[0,1]]}"#);
    for (method, path, body) in
        [("GET", "/api/v1/groups", ""), ("POST", "/dashboard/layout", chain)]
    {
        assert_eq!(dashboard.send("", method, path, "").status, 401, "{path}");
        assert_eq!(dashboard.send(&other.token, method, path, "").status, 401, "{path}");
        assert_eq!(dashboard.send(token, method, path, body).status, 200, "{path}");
    }
    let host =
        "/planes/radius/local/resourceGroups/default/providers/Radius.Core/environments/host";
    let refused =
        dashboard.send(token, "DELETE", &format!("{host}?api-version=2025-08-01-preview"), "");
    assert!((400..500).contains(&refused.status), "{}", refused.body);
    site.succeed(&mut site.radii(&["env", "show", "host"]));

    let layout = |body: &str| dashboard.send(token, "POST", "/dashboard/layout", body);
    for fine in [r#"{"nodes":0,"edges":[]}"#, r#"{"nodes":3,"edges":[[0,1],[1,0],[1,1],[0,1]]}"#] {
        assert_eq!(layout(fine).status, 200, "{fine}");
    }
    // Few enough boxes and lines, but the lines are long.
    let long = (1..300).flat_map(|to| [(to - 1, to), (0, to)]);
    for (body, status, says) in [
        ("{".to_owned(), 400, "JSON"),
        (r#"{"nodes":1,"edges":[[0,7]]}"#.to_owned(), 422, "cannot draw"),
        (r#"{"nodes":301,"edges":[]}"#.to_owned(), 422, "room for 300"),
        (json!({ "nodes": 300, "edges": Vec::from_iter(long) }).to_string(), 422, "cannot draw"),
        (" ".repeat(32 * 1024 + 1), 413, "room for 300"),
    ] {
        let reply = layout(&body);
        assert!(
            reply.status == status && reply.body.contains(says),
            "{} {}",
            reply.status,
            reply.body
        );
    }

    let port = dashboard.origin.rsplit(':').next().unwrap();
    let taken = site.radii(&["dashboard", "--port", port]).output().unwrap();
    assert_eq!(taken.status.code(), Some(1));
    assert!(site.printed(&taken).contains(&format!("cannot listen on port {port}")));
}

#[test]
fn a_viewer_sees_the_same_on_a_server_and_through_a_server_workspace() {
    let Some(chromium) = Chromium::find() else { return };
    let site = Site::new(Box::new(Process));
    let shop = shop(&site);
    shop.deploy();
    let grant = format!("viewer:default/{}", site.environment);
    let token =
        site.succeed(&mut site.radii(&["access", "token", "create", "ann", "--grant", &grant]));
    let token = token.trim();
    let server = Served::spawn(site.radii(&["serve", "--allow", "process"]));
    let tour = |origin: &str, token: &str| {
        let (environment, web) = (&site.environment, shop.url("web"));
        let given = json!({ "tour": "viewer", "origin": origin, "token": token, "environment": environment, "web": web });
        chromium.browse(&site, given);
    };
    tour(&server.url, token);

    // A home of its own, so that nothing can come from the store directly.
    let member = Radii::new();
    let radii = |words: &[&str]| {
        let mut command = member.command(words);
        command.env("RADII_TOKEN", token);
        command
    };
    site.succeed(&mut radii(&["workspace", "create", "server", "team", "--url", &server.url]));
    let dashboard = Dashboard::spawn(&site, radii(&["dashboard", "-w", "team"]));
    assert_eq!(dashboard.send(token, "GET", "/api/v1/groups", "").status, 401);
    tour(&dashboard.origin, &dashboard.token);
}

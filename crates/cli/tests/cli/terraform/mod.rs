//! Terraform recipes, run by real OpenTofu on modules of ours.

mod failures;
mod rounds;
mod sources;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use radii_testkit::{skip, testbed_path};
use serde_json::{Value, json};

use crate::conformance::targets::process::Process;
use crate::conformance::{Site, assert_says};
use crate::sample::resource;

const EXTENDERS: &str = "Applications.Core/extenders";

/// The testbed's OpenTofu, and its mirror of providers.
pub struct Tofu(PathBuf);

impl Tofu {
    pub fn find() -> Option<Self> {
        let found = Self(testbed_path(""));
        if found.configuration().exists() {
            Some(found)
        } else {
            skip("OpenTofu is missing: run `testbed/testbed up tofu`")
        }
    }

    fn configuration(&self) -> PathBuf {
        self.0.join("state/tofu/tofurc")
    }

    fn folder(&self) -> PathBuf {
        self.0.join("pkg/tofu/bin")
    }

    pub fn give<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let path = format!("{}:{}", self.folder().display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("TF_CLI_CONFIG_FILE", self.configuration())
    }
}

/// Serves a folder's files for as long as the tests run, and gives its URL. `answer` comes first:
/// from a request's head it may give a status line and headers.
pub fn serve(folder: PathBuf, answer: impl Fn(&str) -> Option<String> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines.take_while(|it| !it.is_empty()).collect::<Vec<_>>().join("\n");
            let path = head.split([' ', '?']).nth(1).unwrap_or_default().trim_start_matches('/');
            let (status, body) = match (answer(&head), std::fs::read(folder.join(path))) {
                (Some(status), _) => (status, Vec::new()),
                (None, Ok(body)) => ("200 OK".to_owned(), body),
                (None, Err(_)) => ("404 Not Found".to_owned(), Vec::new()),
            };
            let _ = write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(if head.starts_with("HEAD") { &[] } else { &body });
        }
    });
    url
}

pub fn zip(folder: &Path, archive: &Path) {
    let names = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name());
    let mut python = Command::new("python3");
    python.args(["-m", "zipfile", "-c"]).arg(archive).args(names).current_dir(folder);
    assert!(python.status().unwrap().success());
}

/// The application `shop`, with an extender `own` whose recipe is the folder `module`.
struct Shop {
    site: Site,
    tofu: Tofu,
}

impl Shop {
    fn new(module: &str, outputs: &str) -> Option<Self> {
        let shop = Self { tofu: Tofu::find()?, site: Site::new(Box::new(Process)) };
        shop.module(module);
        shop.app("", outputs);
        let register = format!(
            "recipe register default --resource-type {EXTENDERS} --template-kind terraform --template-path ./module"
        );
        shop.exits(0, &register);
        Some(shop)
    }

    /// `HERE` is the site's folder.
    fn module(&self, text: &str) {
        self.site
            .write("module/main.tf", &text.replace("HERE", self.site.folder().to_str().unwrap()));
    }

    fn app(&self, parameters: &str, outputs: &str) {
        let recipe = format!("recipe: {{ name: 'default', parameters: {{ {parameters} }} }}");
        let own = resource(EXTENDERS, "own", &recipe);
        self.site.write("app.bicep", &format!("extension radius\nparam environment string\nparam application string\n{own}\n{outputs}\n"));
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.site.radii(&words.split(' ').collect::<Vec<_>>());
        self.tofu.give(command.args(["-e", &self.site.environment, "-a", "shop"]));
        command
    }

    #[track_caller]
    fn exits(&self, code: i32, words: &str) -> String {
        self.site.exits(code, &mut self.command(words))
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.site.succeed(self.command(words).args(["-o", "json"]))).unwrap()
    }

    fn read(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(self.site.folder().join(file)).ok()
    }
}

#[test]
fn a_module_is_planned_applied_changed_rolled_back_and_destroyed_with_its_secret_hidden() {
    let module = r#"
        variable "context" { type = any }
        variable "file" { type = string }
        resource "random_password" "key" {
          length  = 24
          special = false
        }
        resource "local_sensitive_file" "note" {
          filename = "HERE/${context_name}${var.file}"
          content  = random_password.key.result
        }
        output "result" {
          sensitive = true
          value = {
            values  = { file = basename(local_sensitive_file.note.filename), url = "db://${random_password.key.result}@host" }
            secrets = { key = random_password.key.result }
          }
        }"#;
    let module = module.replace("context_name", "var.context.resource.name");
    let outputs =
        "output file string = own.properties.file\noutput key string = own.listSecrets().key";
    let Some(shop) = Shop::new(&module, outputs) else { return };
    shop.app(r"file: '-\${a}%{b}'", outputs);
    let first = "own-${a}%{b}";

    let planned = &shop.json("plan app.bicep")["changes"][0];
    assert_eq!(
        (&planned["type"], &planned["resource"]),
        (&json!("terraform/Module"), &json!("own"))
    );
    assert_says(
        &planned["reasons"].to_string(),
        &["create random_password.key", "create local_sensitive_file.note"],
    );
    assert_eq!(
        shop.json("deploy app.bicep")["outputs"],
        json!({ "file": first, "key": "(secret)" })
    );
    let password = shop.read(first).unwrap();
    assert_eq!(shop.json("plan app.bicep")["changes"], json!([]));

    shop.app("file: '-second'", outputs);
    assert_eq!(shop.json("deploy app.bicep")["outputs"]["file"], "own-second");
    assert_eq!((shop.read(first), shop.read("own-second")), (None, Some(password.clone())));

    shop.exits(0, "app rollback --yes");
    assert_eq!((shop.read(first), shop.read("own-second")), (Some(password.clone()), None));
    std::fs::remove_file(shop.site.folder().join(first)).unwrap();
    assert_says(&shop.exits(3, "app drift --exit-code"), &["create local_sensitive_file.note"]);
    shop.exits(0, "app graph -o json");
    assert_says(&shop.exits(0, "resource show own -o json"), &[r#""url": "(secret)""#]);
    let quoted =
        "\noutput \"wrong\" { value = tonumber(nonsensitive(random_password.key.result)) }";
    shop.module(&(module + quoted));
    assert_says(&shop.exits(1, "plan app.bicep"), &["cannot convert \"(secret)\""]);
    std::fs::remove_dir_all(shop.site.folder().join("module")).unwrap();
    shop.site.assert_never_shown(&password);
    assert_says(&shop.exits(0, "app delete --yes"), &["1 object"]);
}

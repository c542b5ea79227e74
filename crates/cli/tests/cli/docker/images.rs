//! Images built on the engine.

use std::os::unix::fs::PermissionsExt;

use radii_testkit::image;

use super::{Bench, SERVING, workload};
use crate::conformance::{Deployment, assert_says};
use crate::sample::long_resource;

/// Needs BuildKit. `/built` differs whenever its `RUN` was really run.
pub(super) const DOCKERFILE: &str = "ARG BASE
FROM ${BASE}
ARG OWNER
ARG TEXT=none
ENV OWNER=${OWNER} TEXT=${TEXT}
COPY --chmod=0640 . /source
RUN --mount=type=tmpfs,target=/cache cat /proc/sys/kernel/random/uuid >/built
";

impl Bench {
    /// `web` runs the image `built`. The parameter `text` is a build argument.
    pub(super) fn building(&self, build: &str, properties: &str, others: &str) -> Deployment<'_> {
        let args = "args: { BASE: image, OWNER: environment, TEXT: text }";
        let properties = format!("build: {{\n{build}\n{args}\n}}\n{properties}");
        let serving = SERVING.replace("image: image", "image: built.properties.imageReference");
        let file = [
            "param text string = 'first'\n",
            &long_resource("Radius.Compute/containerImages", "built", &properties),
            &workload("web", &serving, ""),
            "output reference string = built.properties.imageReference\n",
            others,
        ];
        self.site.inline(&file.concat())
    }

    /// The names on the engine that hold this text.
    pub(super) fn images(&self, part: &str) -> Vec<String> {
        let all = self.engine.run(&["image", "ls", "--format", "{{.Repository}}:{{.Tag}}"]);
        all.lines().filter(|name| name.contains(part)).map(str::to_owned).collect()
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.site.command("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-C", "repository"]);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        self.site.succeed(git.args(arguments)).trim().to_owned()
    }
}

#[test]
fn a_folder_is_built_again_only_when_what_it_sends_changes() {
    let Some(bench) = Bench::new() else { return };
    let site = &bench.site;
    site.write("web/docker/Buildfile", DOCKERFILE);
    site.write("web/.dockerignore", "\u{feff}# Not these\r\n**/*.log\r\n!kept.log\r\ndocker\r\n");
    for name in ["page", "kept.log", "deep/ignored.log"] {
        site.write(&format!("web/{name}"), "one");
    }
    let shop = bench.building("source: './web'\ndockerfile: 'docker/Buildfile'", "tag: 'v1'", "");
    let reference = shop.deploy()["outputs"]["reference"].as_str().unwrap().to_owned();
    shop.assert_serves("web", "/env/TEXT", "first");
    shop.assert_serves("web", "/file/source/kept.log", "one");
    shop.call("web", "GET", "/file/source/deep/ignored.log", "").unwrap_err();
    let tagged = format!("{}:v1", reference.split_once(':').unwrap().0);
    assert_eq!(bench.inspect(&tagged)["Id"], bench.inspect(&reference)["Id"]);

    site.write("web/page", "one");
    site.write("web/deep/ignored.log", "two");
    let before = site.objects();
    assert_eq!(shop.planned(), [""; 0]);
    let output = shop.plain_command("deploy").output().unwrap();
    assert!(!site.printed(&output).contains("building"));
    assert_eq!(site.objects(), before);

    site.write("web/page", "two");
    assert_eq!(shop.planned(), ["built", "web"]);
    shop.deploy();
    shop.assert_serves("web", "/file/source/page", "two");
    assert_ne!(bench.inspect(&tagged)["Id"], bench.inspect(&reference)["Id"]);

    site.write("web/docker/Buildfile", &format!("{DOCKERFILE}RUN expr 6 \\* 111; exit 4\n"));
    assert_says(&shop.fail(), &["`built`", "the build failed", "666", "docker/Buildfile"]);
    shop.assert_serves("web", "/file/source/page", "two");

    assert_ne!(bench.images(&site.environment), [""; 0]);
    shop.delete();
    assert_eq!(bench.images(&site.environment), [""; 0]);
}

#[test]
fn a_git_source_is_built_at_its_branch_tag_or_commit() {
    let Some(bench) = Bench::new() else { return };
    let site = &bench.site;
    site.write("repository/web/Dockerfile", DOCKERFILE);
    bench.git(&["init", "--quiet", "--initial-branch=main"]);
    let commit = |text: &str| {
        site.write("repository/web/page", text);
        bench.git(&["add", "."]);
        bench.git(&["commit", "--quiet", "--message", text]);
        bench.git(&["rev-parse", "HEAD"])
    };
    let at = |rest: &str| {
        let source = format!("source: 'git::file://{}/repository{rest}'", site.folder().display());
        bench.building(&source, "", "")
    };
    let first = commit("one");
    bench.git(&["tag", "--annotate", "--message", "One", "v1"]);
    site.write("repository/web/page", "not committed");

    let shop = at("//web?ref=main");
    shop.deploy();
    shop.assert_serves("web", "/file/source/page", "one");
    let built = shop.page("web", "/file/built").unwrap();
    assert_eq!(shop.planned(), [""; 0]);

    commit("two");
    shop.deploy();
    shop.assert_serves("web", "/file/source/page", "two");

    for name in ["v1", &first] {
        at(&format!("//web?ref={name}")).deploy();
        shop.assert_serves("web", "/file/built", &built);
    }
    assert_says(&at("//web?ref=nowhere").fail(), &["no branch or tag `nowhere`"]);
    assert_says(&at("//absent").fail(), &["the repository has no `absent`"]);
}

#[test]
fn git_gets_the_users_variables_and_none_of_radiis() {
    let Some(bench) = Bench::new() else { return };
    let site = &bench.site;
    let script = "#!/bin/sh\necho \"saw [$USERS_OWN] and [$RADII_BACKUP_KEY]\" >&2\nexit 1\n";
    let git = site.write("git", script);
    std::fs::set_permissions(git, std::fs::Permissions::from_mode(0o755)).unwrap();
    let shop = bench.building("source: 'git::file:///repository'", "", "");
    let mut deploy = shop.plain_command("deploy");
    deploy.env("PATH", site.folder()).envs([("USERS_OWN", "this"), ("RADII_BACKUP_KEY", "that")]);
    assert_says(&site.printed(&deploy.output().unwrap()), &["saw [this] and []"]);
}

#[test]
fn a_build_is_for_the_platform_that_it_names() {
    let Some(bench) = Bench::new() else { return };
    let site = &bench.site;
    site.write(
        "web/Dockerfile",
        &format!("FROM scratch\nENV OWNER={}\nCOPY . /\n", site.environment),
    );
    let build = "build: { source: './web', platforms: ['linux/s390x'] }";
    let file = long_resource("Radius.Compute/containerImages", "built", build)
        + "output reference string = built.properties.imageReference";
    let deployed = site.inline(&file).deploy();
    let built = bench.inspect(deployed["outputs"]["reference"].as_str().unwrap());
    assert_eq!(built["Architecture"], "s390x");
}

#[test]
fn a_missing_folder_or_dockerfile_is_named() {
    let Some(bench) = Bench::new() else { return };
    let shop = bench.building("source: './web'", "", "");
    assert_says(&shop.fail(), &["web is not a folder", "build.source"]);
    bench.site.write("web/Containerfile", &format!("FROM {}\n", image("app")));
    assert_says(&shop.fail(), &["Dockerfile", "build.dockerfile"]);
    shop.delete();
    bench.site.assert_empty();
}

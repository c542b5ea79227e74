//! The conformance suite: what every platform promises, written once against the binary.
//!
//! `cases` know no platform. A [`Target`] tells them how to make an environment on one, and how to
//! look at it without Radii. See `docs/testing.md`.

mod background;
mod cases;
mod deployment;
mod site;
mod target;

use std::io::Write;

pub use background::{Background, url_in};
pub use deployment::{Deployment, Unsupported};
pub use site::Site;
pub use target::{Call, Evidence, Object, Target};

/// A module with one test for each case. `$target` gives `None` to skip them.
macro_rules! suite {
    ($platform:ident: $target:expr) => {
        suite!($platform: $target; [
            create_and_delete,
            reach_a_peer,
            older_types,
            secret_as_a_variable,
            secret_as_a_file,
            route,
            older_gateway,
            sidecar_and_init_container,
            job,
            built_image,
            datastore,
            two_applications,
            unchanged_redeploy,
            update_one_value,
            update_drops_no_request,
            scale,
            single_writer_volume,
            drift,
            prune,
            failing_image,
            failing_probe,
            failing_update,
            failed_first_deploy_deletes_completely,
            delete_after_removal_by_hand,
            foreign_object,
            two_deploys_at_once,
            kill_and_rerun,
            fail_points
        ]);
    };
    ($platform:ident: $target:expr; [$($case:ident),*]) => {
        mod $platform {
            use super::*;
            $(#[test]
            fn $case() {
                if let Some(target) = $target {
                    run(Box::new(target), stringify!($case), cases::$case);
                }
            })*
        }
    };
}

pub mod targets {
    pub mod azure;
    pub mod cloudrun;
    pub mod docker;
    pub mod ecs;
    pub mod kubernetes;
    pub mod lambda;
    pub mod process;
}

suite!(aca: targets::azure::Azure::unreliable("aca"));
suite!(aci: targets::azure::Azure::unreliable("aci"));
suite!(cloudrun: targets::cloudrun::unreliable());
suite!(docker: targets::docker::Docker::find());
suite!(ecs: targets::ecs::Ecs::unreliable());
suite!(kubernetes: targets::kubernetes::Kubernetes::find());
suite!(lambda: targets::lambda::unreliable());
suite!(process: Some(targets::process::Process));

fn run(target: Box<dyn Target>, name: &str, case: fn(&Site) -> Result<(), Unsupported>) {
    let site = Site::new(target);
    let expected = site.target.unsupported().contains(&name);
    let outcome = match (case(&site), site.target.evidence()) {
        (Err(Unsupported(why)), _) => {
            assert!(expected, "`check` refuses a case that this target should run: {why}");
            format!("unsupported ({why})")
        }
        (Ok(()), _) if expected => panic!("the target lists this case as unsupported, but it ran"),
        (Ok(()), Evidence::Ran) => "ran".to_owned(),
        (Ok(()), Evidence::RequestsChecked) => "requests checked".to_owned(),
    };
    assert_eq!(site.target.broken_rules(), [""; 0]);
    // Written to the handle, because the test runner hides `eprintln!` of a passing test.
    let line = format!("CONFORMANCE {} {name}: {outcome}\n", site.target.kind());
    let _ = std::io::stderr().write_all(line.as_bytes());
}

#[track_caller]
pub fn assert_says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "`{part}` is not in:\n{printed}");
    }
}

/// By the lines of a deploy's progress, all of `first` was ready before `second` was started.
#[track_caller]
pub fn assert_waited(printed: &str, first: &str, second: &str) {
    let lines: Vec<_> = printed.lines().collect();
    let says = |name: &str, word: &str| {
        let start = format!("{name}: {word} ");
        move |line: &&str| line.starts_with(&start)
    };
    let ready = lines.iter().rposition(says(first, "created"));
    // A workload's other objects may be made meanwhile. The one that runs is the last.
    let started = lines.iter().rposition(says(second, "creating"));
    let has_waited = ready.zip(started).is_some_and(|(ready, started)| ready < started);
    assert!(has_waited, "`{second}` did not wait for `{first}`:\n{printed}");
}

/// Whether, by the lines of a deploy's progress, anything of a resource was sent after it had failed.
#[track_caller]
pub fn was_put_back(printed: &str, name: &str) -> bool {
    let failure = printed.split_once(&format!("{name}: failed"));
    let (_, afterwards) = failure.unwrap_or_else(|| panic!("`{name}` did not fail:\n{printed}"));
    let is_sent = |word| afterwards.contains(&format!("{name}: {word} "));
    ["creating", "updating", "replacing"].iter().any(is_sent)
}

//! The commands that need no platform.

use crate::sample::container;
use crate::support::Radii;

#[test]
fn what_init_writes_passes_check_and_is_never_overwritten() {
    let radii = Radii::new();
    radii.succeed(&["init", "-a", "shop"]);
    assert_eq!(
        radii.json(&["check", "app.bicep", "--strict"])["diagnostics"],
        serde_json::json!([])
    );
    assert!(radii.succeed(&["render", "app.bicep"]).contains("shop-web"));

    radii.write("app.bicep", "// mine");
    assert_eq!(radii.json(&["init"])["kept"][0], "app.bicep");
    assert_eq!(std::fs::read_to_string(radii.folder().join("app.bicep")).unwrap(), "// mine");
    assert!(!radii.home().exists(), "offline commands make no state");
}

#[test]
fn output_for_programs_keeps_a_character_that_a_terminal_would_not_show() {
    let radii = Radii::new();
    radii.write_app(&[container("web", r", env: { KEYS: { value: 'a\u{7f}b' } }", "")]);
    for form in ["table", "json"] {
        assert!(radii.succeed(&["render", "app.bicep", "-o", form]).contains("KEYS=a\u{7f}b"));
    }
}

#[test]
fn a_file_that_is_not_there_is_named() {
    let errors = Radii::new().errors(&["deploy", "nowhere.bicep"]);
    assert_eq!(errors[0]["file"], "nowhere.bicep");
}

#[cfg(unix)]
#[test]
fn the_home_is_private_whichever_command_makes_it() {
    use std::os::unix::fs::PermissionsExt;
    for command in [&["env", "list"][..], &["workspace", "create", "work"]] {
        let radii = Radii::new();
        radii.succeed(command);
        assert_eq!(radii.home().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

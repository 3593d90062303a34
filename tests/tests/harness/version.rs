//! `scripts/check-version.sh`, which the release workflow calls with its tag.

use std::fs;
use std::path::Path;
use std::process::Command;

use valet_tests::{Output, repository, run};

fn check(root: &Path, tag: &str) -> Output {
    run(Command::new(repository().join("scripts/check-version.sh")).current_dir(root).arg(tag), "")
}

#[test]
fn the_repository_passes_with_its_own_version_only() {
    check(repository(), concat!("v", env!("CARGO_PKG_VERSION"))).success();
    assert!(check(repository(), "v0.0.0").failure().contains("the tag is v0.0.0"));
}

#[test]
fn each_version_that_differs_from_the_tag_is_named() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("charts/valet")).unwrap();
    for (crates, chart, app, fault) in [
        ("1.2.30", "1.2.3", "1.2.3", "Cargo.toml lacks the line: version = \"1.2.3\"\n"),
        ("1.2.3", "1.2.30", "1.2.3", "Chart.yaml lacks the line: version: 1.2.3\n"),
        ("1.2.3", "1.2.3", "1.2.30", "Chart.yaml lacks the line: appVersion: 1.2.3\n"),
    ] {
        let chart = format!("version: {chart}\nappVersion: {app}\n");
        fs::write(root.path().join("Cargo.toml"), format!("version = \"{crates}\"\n")).unwrap();
        fs::write(root.path().join("charts/valet/Chart.yaml"), chart).unwrap();
        let output = check(root.path(), "v1.2.3");
        assert!(output.code == 1 && output.stderr.ends_with(fault) && output.stderr.lines().count() == 1, "{output:?}");
    }
}

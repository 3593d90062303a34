//! `scripts/image.sh`. That containerd runs its images is for `make test-cluster` to show.

use std::process::Command;

use valet_tests::{Sandbox, repository, run};

#[test]
fn the_same_program_gives_the_same_image() {
    let sandbox = Sandbox::new();
    let program = sandbox.dir().join("true");
    let [first, second] = ["2001-01-01", "2002-02-02"].map(|date| {
        std::fs::copy("/bin/true", &program).unwrap();
        run(Command::new("touch").args(["-d", date]).arg(&program), "").success();
        let archive = sandbox.dir().join(date);
        let mut script = Command::new(repository().join("scripts/image.sh"));
        run(script.arg(&archive).arg("localhost/true:1").arg(&program), "").success();
        std::fs::read(archive).unwrap()
    });
    assert!(first == second, "the archives differ");
    assert!(String::from_utf8_lossy(&first).contains(r#""User":"65532:65532""#));
}

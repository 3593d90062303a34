//! `scripts/tools.sh` without conda, against a local stand-in for the makers' servers.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use valet_tests::{Output, repository, run};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

struct Mirror {
    dir: TempDir,
    url: String,
}

impl Mirror {
    fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let root = dir.path().to_owned();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let file = fs::read(root.join(&head[0].split(' ').nth(1).unwrap()[1..]));
                let status = if file.is_ok() { "200 OK" } else { "404 Not Found" };
                write!(stream, "HTTP/1.0 {status}\r\n\r\n").unwrap();
                stream.write_all(&file.unwrap_or_default()).unwrap();
            }
        });
        Self { dir, url }
    }

    /// Runs a script in a folder of the server.
    fn publish(&self, folder: &str, script: &str) {
        let folder = self.dir.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        run(Command::new("sh").args(["-ec", script]).current_dir(folder), "").success();
    }

    fn publish_kubectl(&self, version: &str) {
        let script =
            format!("printf '#!/bin/sh\\necho {version}' >kubectl; sha256sum kubectl | head -c 64 >kubectl.sha256");
        self.publish(&kubernetes(version), &script);
    }

    fn fetch(&self, k8s: &str, command: &str) -> Output {
        let mut script = Command::new(repository().join("scripts/tools.sh"));
        script.env("VALET_TOOLS_MIRROR", &self.url).env("VALET_TOOLS_DIR", self.dir.path().join("my tools"));
        run(script.env("K8S", k8s).arg(command), "")
    }

    fn fetch_and_run(&self, k8s: &str, command: &str) -> String {
        let bin = PathBuf::from(self.fetch(k8s, command).success().trim());
        run(&mut Command::new(bin.join(command)), "").success().trim().to_owned()
    }
}

fn kubernetes(version: &str) -> String {
    format!("dl.k8s.io/release/v{version}/bin/linux/{ARCH}")
}

#[test]
fn each_version_of_kubernetes_is_fetched_once_and_kept_apart() {
    let mirror = Mirror::start();
    for (k8s, version) in [("1.34", "1.34.3"), ("1.30", "1.30.3")] {
        mirror.publish_kubectl(version);
        assert_eq!(mirror.fetch_and_run(k8s, "kubectl"), version);
    }
    mirror.publish(".", "rm -r dl.k8s.io");
    assert_eq!(mirror.fetch_and_run("1.34", "kubectl"), "1.34.3");
}

#[test]
fn an_archive_is_checked_against_its_own_line_of_a_list() {
    let mirror = Mirror::start();
    let (folder, name) = ("github.com/etcd-io/etcd/releases/download/v3.4.16", format!("etcd-v3.4.16-linux-{ARCH}"));
    let script = format!(
        "mkdir {name}; printf '#!/bin/sh\\necho unpacked' >{name}/etcd; chmod +x {name}/etcd
         tar -czf {name}.tar.gz {name}; echo >other.zip; sha256sum other.zip >SHA256SUMS"
    );
    mirror.publish(folder, &script);
    assert!(mirror.fetch("1.34", "etcd").failure().contains("its makers publish none"));

    mirror.publish(folder, &format!("sha256sum {name}.tar.gz >>SHA256SUMS"));
    assert_eq!(mirror.fetch_and_run("1.34", "etcd"), "unpacked");
}

#[test]
fn a_file_with_the_wrong_checksum_is_refused_and_not_kept() {
    let mirror = Mirror::start();
    mirror.publish_kubectl("1.34.3");
    mirror.publish(&kubernetes("1.34.3"), "echo altered >>kubectl");
    assert!(mirror.fetch("1.34", "kubectl").failure().contains("kubectl has the checksum"));
    mirror.publish("my tools", r#"test -z "$(find . -name kubectl)""#);

    mirror.publish_kubectl("1.34.3");
    assert_eq!(mirror.fetch_and_run("1.34", "kubectl"), "1.34.3");
}

#[test]
fn what_cannot_be_fetched_is_named() {
    let mirror = Mirror::start();
    assert!(mirror.fetch("1.34", "helm").failure().contains(&format!("cannot download {}/get.helm.sh/", mirror.url)));
    assert!(mirror.fetch("1.29", "kubectl").failure().contains("K8S=1.29 is not pinned"));
    assert!(mirror.fetch("1.34", "kubctl").failure().contains("no tool is called kubctl"));
}

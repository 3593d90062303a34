//! Kubeconfigs that kubectl accepts, given to both programs.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use valet_tests::{Authority, Cluster, Output, binary, run, tool, valetctl};

use crate::empty_cluster;

/// The administrator's kubeconfig with other credentials.
pub fn with_user(cluster: &Cluster, name: &str, user: Value) -> PathBuf {
    let mut config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = user;
    cluster.sandbox().write(name, config.to_string())
}

/// What valetctl and then kubectl make of a `KUBECONFIG`. They trust `roots` as the system's authorities.
pub fn both(cluster: &Cluster, kubeconfig: impl AsRef<OsStr>, roots: &Path) -> [Output; 2] {
    let (mut ours, mut theirs) = (valetctl(), Command::new(tool("kubectl")));
    [ours.args(["group", "report", "nags"]), theirs.args(["get", "nags"])].map(|command| {
        command.env_clear().env("HOME", cluster.dir()).env("SSL_CERT_FILE", roots);
        run(command.env("KUBECONFIG", &kubeconfig), "")
    })
}

#[test]
fn a_missing_file_in_the_list_is_skipped_and_a_broken_one_is_not() {
    let cluster = empty_cluster();
    let (real, missing) = (cluster.kubeconfig().to_owned(), cluster.dir().join("missing"));
    let unset = cluster.sandbox().write("no-context", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\n");
    let broken = cluster.sandbox().write("broken", "{");
    for (list, works) in
        [([&missing, &real], true), ([&real, &missing], true), ([&unset, &real], true), ([&real, &broken], false)]
    {
        for output in both(&cluster, env::join_paths(list).unwrap(), Path::new("/dev/null")) {
            assert_eq!(output.code == 0, works, "{list:?}: {output:?}");
        }
    }
    let none = run(valetctl().env("KUBECONFIG", &missing).arg("drift"), "").failure();
    assert!(none.contains(&format!("cannot read the kubeconfig {}", missing.display())), "{none}");
}

#[test]
fn a_server_skips_a_missing_file_too() {
    let cluster = empty_cluster();
    let list = env::join_paths([cluster.dir().join("missing").as_path(), cluster.kubeconfig()]).unwrap();
    // A server connects before it listens, so the port that is taken ends it only if it has found its cluster.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut controller = Command::new(binary("valet-controller"));
    controller.env_clear().env("KUBECONFIG", list).arg(format!("--admin-listen={}", taken.local_addr().unwrap()));
    let error = run(&mut controller, "").failure();
    assert!(error.contains("cannot listen on"), "{error}");
}

#[test]
fn a_version_1_client_certificate_is_named_with_the_remedy() {
    let cluster = empty_cluster();
    let identity = Authority::generate().issue(&["someone"]);
    let mut der = CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap().to_vec();
    // rcgen writes only version 3, so the version field is set to 0, which means version 1.
    let version = der.windows(5).position(|bytes| bytes == [0xA0, 3, 2, 1, 2]).unwrap();
    der[version + 4] = 0;
    let pem = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    let user = json!({
        "client-certificate-data": BASE64_STANDARD.encode(pem),
        "client-key-data": BASE64_STANDARD.encode(identity.key),
    });
    let error = run(valetctl().arg("drift").arg("-c").arg(with_user(&cluster, "version-1", user)), "").failure();
    assert!(error.contains("is not X.509 version 3") && error.contains("extendedKeyUsage=clientAuth"), "{error}");
}

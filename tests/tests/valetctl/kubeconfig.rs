//! Kubeconfigs that kubectl accepts, given to both programs.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use valet_tests::{Authority, Cluster, Output, binary, run, tool, valetctl};

use crate::empty_cluster;

/// The administrator's kubeconfig with other credentials.
fn with_user(cluster: &Cluster, name: &str, user: Value) -> PathBuf {
    let mut config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = user;
    cluster.sandbox().write(name, config.to_string())
}

/// What valetctl and then kubectl make of a `KUBECONFIG`. They trust `roots` as the system's authorities.
fn both(cluster: &Cluster, kubeconfig: impl AsRef<OsStr>, roots: &Path) -> [Output; 2] {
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

/// Starts an OIDC issuer that gives `id_token` for the refresh token `good`, and returns its URL.
fn issuer(authority: &Authority, id_token: String) -> String {
    let identity = authority.issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "the workspace's only provider is ring, which rustls deprecates")]
    let config = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let discovery = json!({"token_endpoint": format!("{url}/token")});
    let tokens = json!({"access_token": "unused", "token_type": "Bearer", "id_token": id_token});
    let answer = move |socket: TcpStream| -> std::io::Result<()> {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
        let head: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut form = String::new();
        (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut form)?;
        let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
            Some("/.well-known/openid-configuration") => ("200 OK", discovery.to_string()),
            Some("/token") if form.split('&').any(|it| it == "refresh_token=good") => ("200 OK", tokens.to_string()),
            _ => ("400 Bad Request", json!({"error": "invalid_grant"}).to_string()),
        };
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
        stream.get_mut().flush()
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(answer(socket))));
    url
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let cluster = empty_cluster();
    let kubectl = |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>()).success();
    // A service account's token is a JWT that the API server accepts, so it stands in for the issuer's.
    kubectl("create serviceaccount oidc");
    kubectl("create clusterrolebinding oidc --clusterrole=cluster-admin --serviceaccount=default:oidc");
    let may_list = ["auth", "can-i", "list", "nodes", "--as=system:serviceaccount:default:oidc"];
    cluster.eventually("the binding counts", || cluster.kubectl(&may_list).code == 0);
    let authority = Authority::generate();
    let roots = cluster.sandbox().write("issuer.pem", authority.pem());
    let url = issuer(&authority, kubectl("create token oidc").trim().to_owned());
    let expired = format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let log_in = |refresh_token: &str, secret: Option<&str>| {
        let mut config =
            json!({"idp-issuer-url": url, "client-id": "cli", "id-token": expired, "refresh-token": refresh_token});
        if let Some(secret) = secret {
            config["client-secret"] = secret.into();
        }
        let user = json!({"auth-provider": {"name": "oidc", "config": config}});
        both(&cluster, with_user(&cluster, "oidc", user), &roots)
    };

    for secret in [Some("secret"), None] {
        for output in log_in("good", secret) {
            output.success();
        }
    }
    let [ours, theirs] = log_in("revoked", None).map(Output::failure);
    assert!(theirs.contains("invalid_grant"), "{theirs}");
    assert!(ours.contains("cannot refresh the OIDC token") && ours.contains("log in again"), "{ours}");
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

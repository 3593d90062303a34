//! The `oidc` auth provider, with an issuer that takes each refresh token once.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use valet_tests::{Authority, Cluster, Output, run, valetctl, with};

use crate::empty_cluster;
use crate::kubeconfig::{both, with_user};

/// Gives `id_token` for the refresh token `token-0`, with the next one, `token-1`; and so on.
struct Issuer {
    url: String,
    authority: Authority,
    id_token: String,
}

impl Issuer {
    fn start(cluster: &Cluster) -> Self {
        // A service account's token is a JWT that the API server accepts, so it stands in for the issuer's.
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "oidc", "namespace": "default"}});
        cluster.apply(account);
        cluster.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "oidc"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "oidc", "namespace": "default"}],
        }));
        let may_list = ["auth", "can-i", "list", "nodes", "--as=system:serviceaccount:default:oidc"];
        cluster.eventually("the binding counts", || cluster.kubectl(&may_list).code == 0);
        let (authority, id_token) = (Authority::generate(), cluster.token_of("default", "oidc"));
        Self { url: serve(&authority, id_token.clone()), authority, id_token }
    }

    /// A kubeconfig whose ID token has expired.
    fn log_in(&self, cluster: &Cluster, settings: Value) -> PathBuf {
        let config =
            json!({"idp-issuer-url": self.url, "client-id": "cli", "id-token": expired(), "refresh-token": "token-0"});
        with_user(cluster, "oidc", json!({"auth-provider": {"name": "oidc", "config": with(config, settings)}}))
    }

    fn roots(&self, cluster: &Cluster) -> PathBuf {
        cluster.sandbox().write("issuer.pem", self.authority.pem())
    }
}

fn expired() -> String {
    format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#))
}

/// Returns its URL.
fn serve(authority: &Authority, id_token: String) -> String {
    let identity = authority.issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "the workspace's only provider is ring, which rustls deprecates")]
    let config = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/realm", listener.local_addr().unwrap());
    let (discovery, mut spent) = (json!({"token_endpoint": format!("{url}/token")}), 0);
    let mut answer = move |socket: TcpStream| -> std::io::Result<()> {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
        let head: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut form = String::new();
        (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut form)?;
        let has = |field: &str| form.split('&').any(|given| given == field);
        let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
            Some("/realm/.well-known/openid-configuration") => ("200 OK", discovery.clone()),
            Some("/realm/token") if has("client_id=cli") && has(&format!("refresh_token=token-{spent}")) => {
                spent += 1;
                let next = format!("token-{spent}");
                (
                    "200 OK",
                    json!({"access_token": "unused", "token_type": "Bearer", "id_token": id_token, "refresh_token": next}),
                )
            }
            _ => ("400 Bad Request", json!({"error": "invalid_grant"})),
        };
        let body = body.to_string();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
        stream.get_mut().flush()
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(answer(socket))));
    url
}

fn report(kubeconfig: &Path, roots: &Path) -> Output {
    run(valetctl().args(["group", "report", "nags", "-c"]).arg(kubeconfig).env("SSL_CERT_FILE", roots), "")
}

#[test]
fn kubectl_works_after_valetctl_has_spent_the_refresh_token() {
    let cluster = empty_cluster();
    for settings in [json!({"client-secret": "secret"}), json!({}), json!({"id-token": ""})] {
        let issuer = Issuer::start(&cluster);
        for output in both(&cluster, issuer.log_in(&cluster, settings), &issuer.roots(&cluster)) {
            output.success();
        }
    }
}

#[test]
fn only_the_tokens_change_in_the_file_however_many_run_at_once() {
    let cluster = empty_cluster();
    let issuer = Issuer::start(&cluster);
    let authority = BASE64_STANDARD.encode(issuer.authority.pem());
    let (file, link) =
        (issuer.log_in(&cluster, json!({"idp-certificate-authority-data": authority})), cluster.dir().join("link"));
    let before = format!("# A comment.\n{}", fs::read_to_string(&file).unwrap());
    fs::write(&file, &before).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();

    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| report(&link, Path::new("/dev/null")).success()))));
    let expected = before.replace(&expired(), &issuer.id_token).replace("token-0", "token-1");
    assert!(fs::read_to_string(&file).unwrap() == expected, "the file has other changes");
    assert!(link.is_symlink() && fs::metadata(&file).unwrap().permissions().mode() & 0o777 == 0o600);
}

#[test]
fn a_refresh_that_fails_leaves_the_file_as_it_was() {
    let cluster = empty_cluster();
    let issuer = Issuer::start(&cluster);
    let file = issuer.log_in(&cluster, json!({"refresh-token": "revoked"}));
    let before = fs::read(&file).unwrap();
    let error = report(&file, &issuer.roots(&cluster)).failure();
    let parts = ["cannot refresh the OIDC token", "invalid_grant", "log in again"];
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    assert!(fs::read(&file).unwrap() == before, "the file has changed");
}

#[test]
fn no_token_is_spent_whose_successor_could_not_be_saved() {
    let cluster = empty_cluster();
    let issuer = Issuer::start(&cluster);
    let (file, roots) = (issuer.log_in(&cluster, json!({})), issuer.roots(&cluster));
    let mut piped = valetctl();
    piped.args(["group", "report", "nags", "-c", "/dev/stdin"]).env("SSL_CERT_FILE", &roots);
    let error = run(&mut piped, fs::read_to_string(&file).unwrap()).failure();
    assert!(error.contains("the next one cannot be saved in /dev/stdin"), "{error}");
    report(&file, &roots).success();
}

//! The command line.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clap::{ArgGroup, Args, Parser};
use jiff::{Span, SpanRelativeTo};
use valet_certs::{Resolver, Settings};
use valet_planner::catalog::RuleBudget;
use valet_runtime::Runtime;

/// Sends new pods to their nodes, and validates valet's own objects
#[derive(Debug, Parser)]
#[command(name = "valet-webhook", version)]
#[command(group(ArgGroup::new("source").required(true).args(["cert", "cert_secret"])))]
pub struct Flags {
    /// Where to serve /mutate, /validate and /healthz, in HTTPS
    #[arg(long, env = "VALET_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:9443")]
    pub(crate) listen: SocketAddr,

    /// How long to go on accepting connections after SIGTERM, while the Service stops sending them
    #[arg(long, env = "VALET_SHUTDOWN_DELAY", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    pub(crate) shutdown_delay: Duration,

    #[command(flatten)]
    pub(crate) budget: Budget,

    #[command(flatten)]
    pub(crate) common: valet_runtime::Flags,

    #[command(flatten)]
    pub(crate) tls: Tls,
}

#[derive(Debug, Args)]
pub(crate) struct Budget {
    /// Refuse a PodAssignmentRule that would give its namespace more rules than this
    #[arg(long, env = "VALET_MAX_RULES_PER_NAMESPACE", value_name = "COUNT")]
    #[arg(default_value_t = RuleBudget::DEFAULT.rules)]
    max_rules_per_namespace: usize,

    /// Refuse a PodAssignmentRule that would give its namespace's specs more bytes of JSON than this
    #[arg(long, env = "VALET_MAX_RULE_BYTES_PER_NAMESPACE", value_name = "BYTES")]
    #[arg(default_value_t = RuleBudget::DEFAULT.bytes)]
    max_rule_bytes_per_namespace: usize,
}

impl From<Budget> for RuleBudget {
    fn from(flags: Budget) -> Self {
        Self { rules: flags.max_rules_per_namespace, bytes: flags.max_rule_bytes_per_namespace }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Certificates")]
pub(crate) struct Tls {
    /// Serve this PEM certificate chain, and reload it when it changes
    #[arg(long, env = "VALET_CERT", value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,

    /// The PEM private key of --cert
    #[arg(long, env = "VALET_KEY", value_name = "FILE", conflicts_with = "cert_secret")]
    key: Option<PathBuf>,

    /// Issue and rotate certificates, and share them with other replicas in this Secret
    #[arg(long, env = "VALET_CERT_SECRET", value_name = "NAME", requires_all = ["cert_name", "webhook_config"])]
    cert_secret: Option<String>,

    /// A name by which the API server calls the webhook; repeat it, or separate names with commas
    #[arg(long, env = "VALET_CERT_NAME", value_name = "DNS_OR_IP", conflicts_with = "cert")]
    #[arg(num_args = 1.., value_delimiter = ',')]
    cert_name: Vec<String>,

    /// Keep caBundle right in the mutating and the validating configuration of this name
    #[arg(long, env = "VALET_WEBHOOK_CONFIG", value_name = "NAME", conflicts_with = "cert")]
    webhook_config: Option<String>,

    /// The life of an issued serving certificate, which is renewed half-way through
    #[arg(long, env = "VALET_CERT_LIFETIME", value_name = "DURATION", conflicts_with = "cert")]
    #[arg(default_value = "90d", value_parser = duration)]
    cert_lifetime: Duration,
}

impl Tls {
    pub(crate) async fn resolver(self, runtime: &Runtime) -> anyhow::Result<Arc<Resolver>> {
        match (self.cert.zip(self.key), self.cert_secret.zip(self.webhook_config)) {
            (Some((cert, key)), _) => {
                let files = format!("cannot serve --cert {} with --key {}", cert.display(), key.display());
                valet_certs::from_files(runtime, cert, key).await.context(files)
            }
            (None, Some((secret, webhook_config))) => {
                let settings = Settings { secret, webhook_config, names: self.cert_name, lifetime: self.cert_lifetime };
                valet_certs::self_issued(runtime, settings).context("cannot use --cert-name and --cert-lifetime")
            }
            (None, None) => bail!("pass either --cert and --key, or --cert-secret"),
        }
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parse = || text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into();
    parse().map_err(|_: jiff::Error| "expected a duration such as 30s, 1h30m or 90d")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Flags, clap::Error> {
        Flags::try_parse_from(["valet-webhook"].into_iter().chain(line.split_whitespace()))
    }

    #[test]
    fn exactly_one_whole_source_of_certificates_is_needed() {
        let (files, issued) = ("--cert a --key b", "--cert-secret s --cert-name a b,c --webhook-config w");
        assert!(parse(files).is_ok());
        assert_eq!(parse(issued).unwrap().tls.cert_name, ["a", "b", "c"]);
        let mixed = [format!("{files} {issued}"), format!("{files} --webhook-config w"), format!("{issued} --key b")];
        for line in mixed.iter().map(String::as_str).chain(["", "--cert a", "--key b", "--cert-secret s"]) {
            assert!(parse(line).is_err(), "{line}");
        }
    }

    #[test]
    fn durations_take_gos_units_and_days() {
        for (text, millis) in [("0s", 0), ("250ms", 250), ("1h30m", 5_400_000), ("2d", 172_800_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "5", "-5s", "1 month", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn every_flag_has_its_variable() {
        for flag in <Flags as clap::CommandFactory>::command().get_arguments() {
            let variable = format!("VALET_{}", flag.get_long().unwrap().to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env(), Some(variable.as_ref()));
        }
    }
}

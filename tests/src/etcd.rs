//! Reads and writes the API server's storage directly, which is many times faster, and keeps an object's UID.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Cluster, Endpoint};

/// Within etcd's limits for one transaction: 128 operations and 1.5 MiB.
const BATCH: usize = 64;

pub struct Etcd(Endpoint);

impl Etcd {
    pub fn of(cluster: &Cluster) -> anyhow::Result<Self> {
        let args = std::fs::read_to_string(format!("/proc/{}/cmdline", cluster.api_server().pid()))?;
        let url = args.split('\0').find_map(|arg| arg.strip_prefix("--etcd-servers="));
        Ok(Self(Endpoint::new(url.context("the API server names no etcd")?)))
    }

    /// Removes an object, and returns its stored form.
    pub fn take(&self, key: &str) -> anyhow::Result<Vec<u8>> {
        let answer = self.call("deleterange", json!({"key": encode_key(key), "prev_kv": true}).to_string())?;
        let value = answer["prev_kvs"][0]["value"].as_str().with_context(|| format!("etcd has no {key}"))?;
        Ok(BASE64_STANDARD.decode(value)?)
    }

    /// Stores `count` objects, given the key and the stored form of each.
    pub fn fill(&self, count: usize, object: impl Fn(usize) -> (String, Vec<u8>)) -> anyhow::Result<()> {
        let put = |(key, value): (String, Vec<u8>)| {
            format!(r#"{{"request_put":{{"key":"{}","value":"{}"}}}}"#, encode_key(&key), BASE64_STANDARD.encode(value))
        };
        (0..count).step_by(BATCH).try_for_each(|first| {
            let puts = Vec::from_iter((first..count.min(first + BATCH)).map(&object).map(put));
            self.call("txn", format!(r#"{{"success":[{}]}}"#, puts.join(","))).map(drop)
        })
    }

    pub fn forget_history(&self) -> anyhow::Result<()> {
        let put = || self.call("put", json!({"key": encode_key("bench")}).to_string());
        // A watch can still resume from one revision before the oldest that is kept.
        let latest = put().and_then(|_| put())?;
        self.call("compaction", json!({"revision": latest["header"]["revision"]}).to_string()).map(drop)
    }

    fn call(&self, method: &str, body: String) -> anyhow::Result<Value> {
        let reply = self.0.post(&format!("/v3/kv/{method}"), body)?;
        anyhow::ensure!(reply.code == 200, "etcd answered {}: {}", reply.code, reply.body);
        Ok(serde_json::from_str(&reply.body)?)
    }
}

fn encode_key(key: &str) -> String {
    BASE64_STANDARD.encode(format!("/registry/{key}"))
}

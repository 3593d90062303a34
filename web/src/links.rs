//! The address of everything that has a page.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use valet_planner::catalog::Source;
use valet_planner::cluster::Workload;

use crate::parts::Link;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

fn path(segments: &[&str]) -> String {
    segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect()
}

/// Parameters that are empty are left out.
pub fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    match Vec::from_iter(given.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED)))) {
        none if none.is_empty() => path.to_owned(),
        all => format!("{path}?{}", all.join("&")),
    }
}

pub fn group_path(name: &str) -> String {
    path(&["groups", name])
}

pub fn group(name: &str) -> Link {
    Link::new(group_path(name), name)
}

pub fn pool(group: &str, name: &str) -> Link {
    Link::new(with_query(&group_path(group), &[("pool", name)]), name)
}

/// With its group's name.
pub fn whole_pool(group: &str, name: &str) -> Link {
    pool(group, name).named(&format!("{group}/{name}"))
}

pub fn zone(name: &str) -> Link {
    Link::new(with_query("/nodes", &[("zone", name)]), name)
}

pub fn node(name: &str) -> Link {
    Link::new(path(&["nodes", name]), name)
}

pub fn policy(name: &str) -> Link {
    Link::new(path(&["policies", name]), &format!("pep/{name}"))
}

pub fn source(source: &Source) -> Link {
    let href = match source {
        Source::Group(name) => group_path(name),
        Source::Rule(id) => match id.namespace() {
            Some(namespace) => path(&["rules", "par", namespace, id.name()]),
            None => path(&["rules", "cpar", id.name()]),
        },
    };
    Link::new(href, &source.to_string())
}

pub fn namespace(name: &str) -> Link {
    Link::new(with_query("/workloads", &[("namespace", name)]), name)
}

pub fn pod(namespace: &str, name: &str) -> Link {
    Link::new(path(&["pods", namespace, name]), name)
}

/// A bare pod is its own workload.
pub fn workload(workload: &Workload) -> Link {
    let Workload { namespace, kind, name } = workload;
    match &**kind {
        "Pod" => pod(namespace, name).named(&workload.to_string()),
        // The API server puts no limit on the kind and the name in an owner reference.
        _ if kind.len() + name.len() > 320 => self::namespace(namespace).named(&workload.to_string()),
        _ => Link::new(path(&["workloads", namespace, kind, name]), &workload.to_string()),
    }
}

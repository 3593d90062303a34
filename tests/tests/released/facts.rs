//! Compares what is observed today with what the releases recorded.
//!
//! A file has a line for each subject, such as a flag: `subject => fact | fact`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use valet_tests::repository;

const AFTER_SUBJECT: &str = " => ";
const BETWEEN_FACTS: &str = " | ";

pub fn data_path(name: &str) -> PathBuf {
    repository().join("tests/tests/released/data").join(name)
}

pub fn is_recording() -> bool {
    std::env::var_os("VALET_RECORD").is_some_and(|value| !value.is_empty())
}

#[derive(Default)]
pub struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    pub fn add(&mut self, subject: impl ToString, fact: impl ToString) {
        self.0.entry(subject.to_string()).or_default().insert(fact.to_string());
    }

    /// Fails unless every fact in the file is among these. Recording comes after that check, so it can only add.
    #[track_caller]
    pub fn check(&self, file: &str) {
        let path = data_path(file);
        let released = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {file}: {error}"));
        let broken: Vec<_> = released.lines().filter_map(|line| self.broken(line)).collect();
        assert!(broken.is_empty(), "what data/{file} records as released has changed:\n{}", broken.join("\n"));
        if is_recording() {
            let lines = self.0.iter().map(|(subject, facts)| format!("{subject}{AFTER_SUBJECT}{}\n", joined(facts)));
            std::fs::write(path, lines.collect::<String>()).unwrap();
        } else {
            assert!(!released.is_empty(), "data/{file} is empty");
        }
    }

    fn broken(&self, line: &str) -> Option<String> {
        let (subject, released) = line.split_once(AFTER_SUBJECT).unwrap_or_else(|| panic!("cannot read {line:?}"));
        let Some(today) = self.0.get(subject) else { return Some(format!("{subject} is gone")) };
        let lost = joined(released.split(BETWEEN_FACTS).filter(|fact| !today.contains(*fact)));
        (!lost.is_empty()).then(|| format!("{subject} had `{lost}`, and now has `{}`", joined(today)))
    }
}

fn joined(facts: impl IntoIterator<Item = impl ToString>) -> String {
    facts.into_iter().map(|fact| fact.to_string()).collect::<Vec<_>>().join(BETWEEN_FACTS)
}

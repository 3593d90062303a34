//! The findings of a command: all are counted, and a bounded number for each file is kept.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::diagnostic::{Diagnostic, Severity};
use crate::{count, text::printable};

const MAX_PER_FILE: usize = 1000;

#[derive(Clone, Default)]
pub struct Findings {
    files: BTreeMap<String, FileFindings>,
    /// The hash of every finding, so that one which is found twice counts once even if it is not kept.
    seen: HashSet<u64>,
    hasher: RandomState,
}

#[derive(Clone, Default)]
struct FileFindings {
    /// Errors sort first, so that no warning takes an error's place.
    kept: BTreeSet<(Severity, Diagnostic)>,
    errors: usize,
    warnings: usize,
}

impl Findings {
    pub fn push(&mut self, finding: Diagnostic) {
        if !self.seen.insert(self.hasher.hash_one(&finding)) {
            return;
        }
        let file = self.files.entry(finding.file.clone()).or_default();
        *(if finding.is_error() { &mut file.errors } else { &mut file.warnings }) += 1;
        file.kept.insert((finding.severity, finding));
        if file.kept.len() > MAX_PER_FILE {
            file.kept.pop_last();
        }
    }

    pub fn errors(&self) -> usize {
        self.files.values().map(|file| file.errors).sum()
    }

    pub fn warnings(&self) -> usize {
        self.files.values().map(|file| file.warnings).sum()
    }

    /// The findings that were kept, by file and line.
    pub fn kept(&self) -> Vec<&Diagnostic> {
        let mut kept: Vec<_> = self.files.values().flat_map(|file| &file.kept).map(|(_, finding)| finding).collect();
        kept.sort();
        kept
    }

    /// A line for each file that has more findings than were kept.
    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|(name, file)| {
            let rest = file.errors + file.warnings - file.kept.len();
            (rest > 0).then(|| format!("{}: {} not shown", printable(name), count(rest, "more finding")))
        })
    }
}

impl Extend<Diagnostic> for Findings {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}

impl FromIterator<Diagnostic> for Findings {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(findings: I) -> Self {
        let mut all = Self::default();
        all.extend(findings);
        all
    }
}

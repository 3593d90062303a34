//! From `-f` arguments to bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::{DirEntry, WalkDir};

/// Of one file.
pub const MAX_BYTES: u64 = 32 << 20;

/// The ends of the names of the files to take from a folder.
type Endings = [&'static str; 3];
pub const MANIFESTS: Endings = [".yaml", ".yml", ".json"];
pub const TESTS: Endings = [".test.yaml", ".test.yml", ".test.json"];

pub struct InputFile {
    path: PathBuf,
    /// Whether the file was found in a folder, which may also hold YAML that is not a manifest.
    pub in_folder: bool,
}

impl InputFile {
    pub fn name(&self) -> String {
        if is_stdin(&self.path) { "<stdin>".into() } else { self.path.display().to_string() }
    }

    /// Equal for every path that leads to this file.
    pub fn canonical_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut fill = |from: &mut dyn Read| from.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        let read = if is_stdin(&self.path) {
            fill(&mut io::stdin())
        } else {
            File::open(&self.path).and_then(|mut file| fill(&mut file))
        };
        let size = read.with_context(|| format!("cannot read {}", self.name()))?;
        check_size(&self.name(), size).map(|()| bytes)
    }
}

pub fn check_size(name: &str, bytes: usize) -> Result<()> {
    ensure!(bytes as u64 <= MAX_BYTES, "{name} is larger than {} MiB; split it", MAX_BYTES >> 20);
    Ok(())
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The files named, and those with one of the endings in the folders named.
pub fn list(paths: &[PathBuf], endings @ [first, second, third]: Endings) -> Result<Vec<InputFile>> {
    let is_wanted = |path: &Path| {
        let name = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
        endings.iter().any(|ending| name.ends_with(ending.as_bytes()))
    };
    let is_irrelevant_link = |path: &Path| {
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        path.is_symlink() && (hidden || !is_wanted(path))
    };
    let mut files = Vec::new();
    for path in paths {
        if is_stdin(path) || !path.is_dir() {
            files.push(InputFile { path: path.clone(), in_folder: false });
            continue;
        }
        let before = files.len();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => {
                    files.push(InputFile { path: entry.into_path(), in_folder: true });
                }
                Ok(_) => {}
                // No manifest is missed by skipping a link to a parent folder, or a dangling link such as an editor's lock.
                Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(is_irrelevant_link) => {}
                Err(error) => return Err(anyhow!("cannot read {}: {error}", path.display())),
            }
        }
        ensure!(files.len() > before, "{} has no {first}, {second} or {third} file", path.display());
    }
    Ok(files)
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

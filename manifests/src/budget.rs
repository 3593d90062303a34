//! The memory that the content of one file may take.
//!
//! The limit on a file's size does not bound memory well enough: `{a: 1}` takes a hundred times its size once parsed.

use crate::diagnostic::TextError;

/// A key or a value with its line, apart from its text.
pub const NODE_BYTES: usize = 64;
/// A map with any key in it has room for eleven.
pub const MAP_BYTES: usize = 640;
/// What the commands keep for each Kubernetes object.
pub const OBJECT_BYTES: usize = 512;

const BASE_BYTES: usize = 32 << 20;
const BYTES_PER_BYTE: usize = 20;
const MAX_BYTES: usize = 512 << 20;

pub struct Budget {
    limit: usize,
    used: usize,
}

impl Budget {
    pub fn for_text(text: &str) -> Self {
        Self { limit: MAX_BYTES.min(BASE_BYTES + BYTES_PER_BYTE * text.len()), used: 0 }
    }

    pub fn charge(&mut self, bytes: usize, line: usize) -> Result<(), TextError> {
        self.used += bytes;
        if self.is_spent() {
            let limit = self.limit >> 20;
            let message = format!("the file's keys and values take more than {limit} MiB of memory; split it");
            return Err(TextError::new(line, message));
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.used > self.limit
    }
}

//! How a command that could run ends.

pub enum ExitStatus {
    Success,
    Findings,
}

impl ExitStatus {
    pub fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Success }
    }
}

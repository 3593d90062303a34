//! The page: in a real browser, and as viewers with few rights see it.

mod access;
mod browser;
mod figures;
mod findings;
mod forms;
mod site;
mod walks;

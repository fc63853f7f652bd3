//! Jobs.

pub mod nightly;

//! What a job that runs every night needs beside a source and a target: increments, checks and a speed limit.

mod checksums;
mod condition;
mod delivered;
mod gaps;
mod guard;
mod increment;
mod mark;
mod recent;
mod retries;
mod sifted;
mod source_name;
mod start;
mod throttle;
mod validation;
mod window;

pub use checksums::Checksums;
pub use guard::{Checks, deliver, require_rows};
pub use increment::{Increment, IncrementKind, Incremental};
pub use mark::last_value_of;
pub use retries::with_retries;
pub use source_name::{source_name, stored_for};
pub use throttle::throttle;
pub use validation::Validation;

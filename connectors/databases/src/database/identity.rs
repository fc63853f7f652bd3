//! Recognising one database behind several addresses.

/// What a server says about which database it holds.
pub struct Identity {
    /// Differs between unrelated databases. A standby, and a clone made from a backup, may share it with their source.
    pub origin: String,
    /// Tells apart the clones of one origin. A standby has none, since it cannot see which of them it follows.
    pub primary: Option<String>,
}

impl Identity {
    /// For a database whose origin alone tells it from every other.
    pub fn unique(origin: String) -> Self {
        Self { origin, primary: None }
    }

    /// Whether reading both could give the same rows twice.
    pub fn may_be_same_as(&self, other: &Self) -> bool {
        let are_clones = matches!((&self.primary, &other.primary), (Some(own), Some(other)) if own != other);
        self.origin == other.origin && !are_clones
    }
}

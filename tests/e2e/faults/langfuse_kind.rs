//! The kinds of Langfuse server that a deployment can have.

use af_standins::langfuse::{Data, Faults, Version};

use crate::world::*;

#[derive(Clone, Copy, Debug)]
pub enum LangfuseKind {
    V3,
    V4,
    /// The old routes answer 410.
    Cloud,
    /// It does only what the newest SDK says that servers do.
    Newest,
    /// It answers both APIs, and both have the day.
    Migrated,
    /// It answers both APIs, and only the old one has the day.
    Migrating,
}

impl LangfuseKind {
    pub const ALL: [Self; 6] = [
        Self::V3,
        Self::V4,
        Self::Cloud,
        Self::Newest,
        Self::Migrated,
        Self::Migrating,
    ];

    /// Makes a world whose Langfuse is of this kind, and holds `day`.
    pub fn start(self, day: Data) -> World {
        let version = match self {
            Self::V3 | Self::Migrated | Self::Migrating => Version::V3,
            Self::V4 | Self::Cloud | Self::Newest => Version::V4,
        };
        let world = World::new(version, day.clone());
        let langfuse = &world.langfuse;
        match self {
            Self::V3 | Self::V4 => {}
            Self::Cloud => langfuse.faults(|faults| faults.old_routes_status = Some(410)),
            Self::Newest => langfuse.faults(Faults::follow_newest_api),
            Self::Migrated => langfuse.migrate(day),
            Self::Migrating => langfuse.migrate(Data::default()),
        }
        world
    }
}

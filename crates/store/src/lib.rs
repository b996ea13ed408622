//! The disk cache: compiled kernels, each in one checksummed file named after its [`Key`].
//!
//! Knows bytes and keys, nothing of OpenCL. What a launch calls cannot fail: a damaged entry is a
//! miss, and an unusable folder yields one warning. `cache/README.md` states the format.

mod container;
mod entry;
mod folder;
mod key;
mod size;
mod store;
mod upkeep;

pub use container::Damage;
pub use entry::{Entry, Metadata};
pub use folder::{FolderError, make_private};
pub use key::{Key, Recipe};
pub use size::{BadSize, parse_size};
pub use store::Store;
pub use upkeep::{Listed, Removed};

/// Part of every key and every file. It changes only if older readers would misread a file.
pub const FORMAT_VERSION: u32 = 1;

//! A compiled kernel, and its sections in a file.

use serde::{Deserialize, Serialize};

use crate::Key;
use crate::container::{self, Damage, Sections, Tag};

const METADATA: Tag = *b"META";
const SOURCE: Tag = *b"SRC ";
const BINARY: Tag = *b"BIN ";

/// For people: nothing here decides whether an entry is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub kernel: String,
    /// Where the Python function stood when it was first compiled.
    pub file: String,
    pub line: u32,
    pub device: String,
    pub driver: String,
    pub driver_version: String,
    pub options: String,
    pub build_seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub metadata: Metadata,
    /// The OpenCL C.
    pub source: String,
    pub binary: Vec<u8>,
}

impl Entry {
    pub(crate) fn encode(&self, key: &Key) -> Vec<u8> {
        let metadata = serde_json::json!(self.metadata).to_string();
        let sections = [
            (METADATA, metadata.as_bytes()),
            (SOURCE, self.source.as_bytes()),
            (BINARY, &self.binary),
        ];
        container::encode(key, &sections)
    }

    pub(crate) fn decode(key: &Key, bytes: &[u8]) -> Result<Self, Damage> {
        let sections = Sections::decode(key, bytes)?;
        let metadata = serde_json::from_slice(sections.get(METADATA)?);
        let source = str::from_utf8(sections.get(SOURCE)?);
        let (Ok(metadata), Ok(source)) = (metadata, source) else { return Err(Damage::Malformed) };
        Ok(Self { metadata, source: source.to_owned(), binary: sections.get(BINARY)?.to_vec() })
    }
}

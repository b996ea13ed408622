//! The layout of every file in the cache: a header, tagged sections and a checksum.
//!
//! Readers skip tags that they do not know, so a section can be added without a new version.

use crate::{FORMAT_VERSION, Key};

pub(crate) type Tag = [u8; 4];

const MAGIC: &[u8; 8] = b"GRANUM\r\n";
const KEY: Tag = *b"KEY ";

/// Why a file cannot be loaded.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("belongs to another user, or others can write to it")]
    NotPrivate,
    #[error("does not start as an entry does")]
    NotAnEntry,
    #[error("is cut short or altered: its checksum does not match")]
    Checksum,
    /// Intact, and of use to another release that shares the folder.
    #[error("has format {0}, which this version of granum does not read")]
    OtherVersion(u32),
    #[error("was stored under another key")]
    WrongKey,
    #[error("has a missing or malformed section")]
    Malformed,
}

pub(crate) fn encode(key: &Key, sections: &[(Tag, &[u8])]) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    bytes.extend(FORMAT_VERSION.to_le_bytes());
    for (tag, content) in [(KEY, key.bytes())].iter().chain(sections) {
        bytes.extend(tag);
        bytes.extend((content.len() as u64).to_le_bytes());
        bytes.extend_from_slice(content);
    }
    let checksum = blake3::hash(&bytes);
    bytes.extend(checksum.as_bytes());
    bytes
}

/// The sections of a file that passed every check.
pub(crate) struct Sections<'a>(Vec<(Tag, &'a [u8])>);

impl<'a> Sections<'a> {
    pub(crate) fn decode(key: &Key, bytes: &'a [u8]) -> Result<Self, Damage> {
        if !bytes.starts_with(MAGIC) {
            return Err(Damage::NotAnEntry);
        }
        let (body, checksum) = bytes.split_last_chunk().ok_or(Damage::Checksum)?;
        if blake3::hash(body).as_bytes() != checksum {
            return Err(Damage::Checksum);
        }
        let mut rest = body.strip_prefix(MAGIC).ok_or(Damage::Malformed)?;
        let version = u32::from_le_bytes(take(&mut rest)?);
        if version != FORMAT_VERSION {
            return Err(Damage::OtherVersion(version));
        }
        let mut sections = Self(Vec::new());
        while !rest.is_empty() {
            let tag = take(&mut rest)?;
            let length = usize::try_from(u64::from_le_bytes(take(&mut rest)?)).ok();
            let content = length.and_then(|length| rest.split_off(..length));
            sections.0.push((tag, content.ok_or(Damage::Malformed)?));
        }
        if sections.get(KEY)? != key.bytes() {
            return Err(Damage::WrongKey);
        }
        Ok(sections)
    }

    pub(crate) fn get(&self, tag: Tag) -> Result<&'a [u8], Damage> {
        let section = self.0.iter().find(|(found, _)| *found == tag);
        section.map(|(_, content)| *content).ok_or(Damage::Malformed)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Damage> {
    let (head, rest) = bytes.split_first_chunk().ok_or(Damage::Malformed)?;
    *bytes = rest;
    Ok(*head)
}

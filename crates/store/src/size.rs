//! Sizes as people write them.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a size; write it like 500M or 2G")]
pub struct BadSize(String);

/// Reads `4096`, `500M`, `1.5 GiB` or `2gb`. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, BadSize> {
    // The parser wants a digit before the point.
    let padded = if text.trim().starts_with('.') { "0" } else { "" }.to_owned() + text.trim();
    let size = parse_size::Config::new().with_binary().parse_size(padded);
    match size {
        Err(parse_size::Error::PosOverflow) => Ok(u64::MAX),
        _ => size.map_err(|_| BadSize(text.to_owned())),
    }
}

//! Python source to IR.

mod resolver;

pub use resolver::*;

/// Translates one launch's workunits for the argument types that `resolver` describes.
pub fn translate(_request: &Request, _resolver: &mut dyn Resolver) -> Result<Translation, Refusal> {
    Err(Refusal::Argument("the front end is not written yet".to_owned()))
}

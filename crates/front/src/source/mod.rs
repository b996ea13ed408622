//! Reading Python text: parsing, and what can be told from it without translating.

pub mod annotation;
pub mod bindings;
pub mod offline;
pub mod syntax;

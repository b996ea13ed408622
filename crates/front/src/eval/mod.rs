//! The partial evaluator: what each of Python's expressions and statements does.

mod annotation;
pub mod arithmetic;
pub mod assign;
pub mod call;
pub mod expr;
pub mod functions;
pub mod half;
pub mod host;
pub mod inline;
pub mod names;
pub mod operators;
pub mod parameters;
pub mod stmt;
pub mod text;

pub mod unsupported;

//! granum's intermediate representation, at three levels: whole programs, kernels, and the [`low`]
//! IR that a schedule turns both into. The first two share their types; see [`Service`].
//!
//! A [`Kernel`] is the body of one iteration and the pattern that runs it. The front end has
//! inlined every call and split tuples, records and subviews into the numbers they consist of,
//! so they cost nothing later. What holds for every kernel (see [`validate`]):
//!
//! - An [`Expr`] is pure and total: it touches no memory and cannot fail. Equal expressions share
//!   one id. Operands have exactly the types their operator asks for; conversions are explicit.
//! - A [`Stmt`] does everything else, in order, and has a span.
//! - A local has one type, may be assigned many times, and is assigned on every path to a read.
//! - Control flow is structured. The only jump, [`StmtKind::Exit`], leaves an enclosing statement.

mod arena;
mod builtins;
mod constant;
mod diagnostic;
mod expr;
mod kernel;
mod launch;
pub mod low;
mod print;
mod program;
mod reducer;
mod source;
mod stack;
mod stmt;
mod types;
mod validate;

pub use arena::{Arena, Id};
pub use builtins::{BUILTINS, Builtin, BuiltinId, Cost, Derivative, Typing};
pub use constant::Const;
pub use diagnostic::{Diagnostic, Label, Severity};
pub use expr::{BinaryOp, Expr, ExprId, Exprs, TeamQuery, UnaryOp};
pub use kernel::*;
pub use launch::{ArrayLayout, Launch, Space, TeamShape};
pub use program::{Contents, Descriptor, Launching, Service};
pub use reducer::{Accumulator, Reducer, accumulator_locals};
pub use source::{Source, SourceId, Span};
pub use stack::on_large_stack;
pub use stmt::*;
pub use types::{MAX_RANK, Scalar};
pub use validate::{Invalid, exposed_locals, is_validating, validate, validate_block};

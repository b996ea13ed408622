//! The low IR: whole kernel functions, with every decision made.
//!
//! A [`crate::Kernel`] says what one iteration means. A [`Module`] says how a device runs all of
//! them. It has vector types and masks, addresses, work-item ids, local memory, barriers and
//! atomics, and no Python left. A schedule builds it, and `emit` spells it in OpenCL C.
//!
//! ```text
//! kernel   y[i] = x[i]
//! low      v: float64x4 = load_unaligned(convert<global *float64x4>(offset(x, i)))
//!          store_unaligned(convert<global *float64x4>(offset(y, i)), v)
//! ```
//!
//! What holds for every module (see [`validate`]):
//!
//! - Operands have exactly the types that their operation asks for. Nothing converts implicitly.
//! - A variable is declared before its uses, in a block that encloses them.
//! - Control flow is structured. A jump goes to the end of a statement that encloses it.

mod build;
mod expr;
mod module;
mod print;
mod types;
mod validate;

pub use build::{Operand, Value};
pub use expr::{Access, AtomicOp, Divisor, Expr, Node, Op, Order, Query, Shuffle, Var};
pub use module::{
    Block, Buffer, Effect, Function, Label, Loop, Module, Options, Stmt, StmtKind, Unroll, Variable,
};
pub use types::{AddressSpace, Type};
pub use validate::validate;

//! Control flow: what variables hold on each path, and what they hold where paths join.

pub mod comprehension;
pub mod flow;
mod iteration;
mod join;
pub mod state;
mod transfer;
pub mod widening;

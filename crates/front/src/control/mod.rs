//! Control flow: what variables hold on each path, and what they hold where paths join.

pub mod comprehension;
mod flow;
mod iteration;
mod join;

mod transfer;
mod widening;

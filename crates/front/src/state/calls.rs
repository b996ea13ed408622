//! The calls that are being inlined, from the workunit inwards.
//!
//! A kernel has no call stack at run time, so this one refuses recursion. It also tells errors and
//! run-time failures which of the user's calls led to them.

use std::mem::Discriminant;
use std::rc::Rc;

use granum_ir::Span;

use crate::Decoration;
use crate::fault::{Code, Outcome};
use crate::source::syntax::Definition;
use crate::value::Value;

/// How often one call may be in progress at once, whatever its arguments.
const MAX_REENTRIES: usize = 16;

/// A call in progress.
pub struct Activation<'a> {
    pub definition: Definition<'a>,
    pub is_prelude: bool,
    pub decoration: Option<Rc<Decoration>>,
    pub span: Span,
    /// For each argument, its variant and, for a function or record, which one or which class.
    pub signature: Vec<(Discriminant<Value>, u64)>,
}

#[derive(Default)]
pub struct CallStack<'a>(Vec<Activation<'a>>);

impl<'a> CallStack<'a> {
    /// Refuses a call that is already in progress with the same kinds of arguments. With other
    /// kinds it may end, as when an operator converts its operand and calls itself.
    pub fn refuse_recursion(&self, call: &Activation) -> Outcome<()> {
        let is_same = |other: &&Activation| {
            other.definition.key() == call.definition.key() && other.span == call.span
        };
        let mut earlier = self.0.iter().filter(is_same);
        if earlier.clone().count() < MAX_REENTRIES
            && (call.is_prelude || !earlier.any(|other| other.signature == call.signature))
        {
            return Ok(());
        }
        Err(Code::Recursion
            .says(format!(
                "`{}` calls itself, and a kernel has no call stack",
                call.definition.name
            ))
            .label("recursive call")
            .help("write it as a loop, with a local list as the stack if it needs one"))
    }

    pub fn push(&mut self, call: Activation<'a>) {
        self.0.push(call);
    }

    pub fn pop(&mut self) {
        self.0.pop();
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The function of the innermost call.
    pub fn running(&self) -> Option<Definition<'a>> {
        self.0.last().map(|call| call.definition)
    }

    /// That of the innermost function of the user's.
    pub fn decoration(&self) -> Option<Rc<Decoration>> {
        self.0.iter().rfind(|call| !call.is_prelude)?.decoration.clone()
    }

    pub fn contains(&self, definition: Definition) -> bool {
        self.0.iter().any(|call| call.definition.key() == definition.key())
    }

    /// Where each call is, outermost first.
    pub fn spans(&self) -> Vec<Span> {
        self.0.iter().map(|call| call.span).collect()
    }

    /// The span and name of each call of a user's function within the workunit, innermost first.
    pub fn callers(&self) -> impl Iterator<Item = (Span, &'a str)> {
        let calls = self.0.iter().skip(1).rev().filter(|call| !call.is_prelude);
        calls.map(|call| (call.span, call.definition.name))
    }
}

//! The serial code of a whole function. It exchanges words with the runtime through the workspace.

use granum_ir::low::{Expr, Label, Op, Type, Value};
use granum_ir::{Descriptor, ExprId, Scalar, Service, Stmt, StmtKind};
use granum_launch::Parameter;

use super::vector;
use crate::cpu::choose::{Lanes, SerialLanes};
use crate::lower::{Builder, Lowering, from_stored};
use crate::serial::Site;

/// Gives the places that call the runtime, and the most words that a call passes or leaves.
pub(crate) fn lower(b: &mut Builder, body: &[Stmt], lanes: &SerialLanes) -> (Vec<Site>, usize) {
    b.function("run", 1, |b| {
        let end = b.label("end");
        let serial = std::cell::RefCell::new(Serial {
            lanes,
            enclosing: None,
            end,
            sites: Vec::new(),
            words: 0,
        });
        b.scope(end, |b| {
            b.catch(
                |b| b.block(body, &mut *serial.borrow_mut()),
                |b, failure| serial.borrow_mut().call(b, Service::Fail, failure.words()),
            );
        });
        let Serial { sites, words, .. } = serial.into_inner();
        (sites, words)
    })
}

struct Serial<'a> {
    lanes: &'a SerialLanes,
    /// Those of the enclosing loop, if it was a candidate.
    enclosing: Option<&'a Lanes>,
    end: Label,
    sites: Vec<Site>,
    words: usize,
}

impl Lowering for Serial<'_> {
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool {
        let words = |b: &mut Builder, values: &[ExprId]| {
            values.iter().map(|&it| b.value(it).to_word()).collect()
        };
        match &stmt.kind {
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let (own, inner) =
                    (self.lanes.get(exit), self.enclosing.and_then(|it| it.inner.get(exit)));
                let enclosing = own.or(self.enclosing);
                let Some(loops) = own.map(|it| &it.outer).or(inner).filter(|it| !it.is_empty())
                else {
                    let outer = std::mem::replace(&mut self.enclosing, enclosing);
                    b.stmt(stmt, self);
                    self.enclosing = outer;
                    return true;
                };
                let condition = own.and_then(|it| it.are_short).map(|id| b.value(id));
                let (counter, stop) = b.start_loop(*counter, *start, *stop);
                // Such a loop makes no call.
                let trip = |b: &mut Builder| {
                    b.block(body, &mut Serial { enclosing, sites: Vec::new(), ..*self })
                };
                let done = b.exit_label(*exit);
                b.scope(done, |b| {
                    vector::lower(b, counter, stop, loops, condition.as_ref(), &trip)
                });
            }
            StmtKind::Print { message, values } => {
                let words = words(b, values);
                self.call(b, Service::Print(*message), words);
            }
            StmtKind::Call { service: Service::Bind(array), arguments, .. } => {
                b.bind_array(*array, &Descriptor::from_words(arguments))
            }
            StmtKind::Call { service, arguments, result } => {
                let position = if let Service::Word(position) = *service {
                    position
                } else {
                    let words = words(b, arguments);
                    self.call(b, *service, words);
                    0
                };
                if let Some(local) = *result {
                    let ty = b.kernel.locals[local].ty;
                    let word = self.word(b, position).pointing_to(Type::stored(ty)).load();
                    b.set(local, from_stored(word, ty));
                }
            }
            _ => return false,
        }
        true
    }
}

impl Serial<'_> {
    /// The address of one of the words. The word before them is the runtime's own.
    fn word(&mut self, b: &mut Builder, position: usize) -> Expr {
        self.words = self.words.max(position + 1);
        b.buffer(Parameter::Workspace).at(position + 1)
    }

    fn call(&mut self, b: &mut Builder, service: Service, arguments: Vec<Expr>) {
        let site = Expr::of(Scalar::U64, self.sites.len());
        self.sites.push(Site {
            service,
            arguments: arguments.len(),
            span: b.span.unwrap_or(b.kernel.span),
        });
        for (position, argument) in arguments.into_iter().enumerate() {
            let word = self.word(b, position);
            b.store(word, argument);
        }
        let goes_on =
            Expr::new(Op::CallRuntime, Scalar::U64, [b.buffer(Parameter::Workspace).expr(), site]);
        b.when(goes_on.equals(0).rare(), |b| b.jump(self.end));
    }
}

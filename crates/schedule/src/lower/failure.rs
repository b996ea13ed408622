//! The device's side of the status words: failures, and what a kernel prints.

use granum_ir::low::{AtomicOp, Effect, Expr, Value, Var};
use granum_ir::{ExprId, MAX_FAILURE_VALUES, MessageId, Scalar, Stmt, StmtKind};
use granum_launch::Parameter;
use granum_launch::status::{OUTPUT_LENGTH, OUTPUT_WORDS};

use super::builder::{Builder, Name};

/// What a failed iteration has to report.
pub(crate) struct Failure {
    /// One more than the number of its message, or zero if nothing has failed.
    pub message: Var,
    values: Vec<Var>,
}

impl Failure {
    /// The number of its message, and its values.
    pub fn words(&self) -> Vec<Expr> {
        [(self.message - 1).to(Scalar::U64)]
            .into_iter()
            .chain(self.values.iter().map(Var::expr))
            .collect()
    }
}

impl Builder<'_> {
    /// Declares the variables that [`Self::fail`] sets.
    pub fn declare_failure(&mut self) -> Failure {
        let count = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Check { values, .. } => values.len(),
            _ => 2 * usize::from(stmt.can_fail()),
        };
        let count = self.summary.iter().map(count).max().unwrap_or(0);
        let message = self.declare_as("failure", Scalar::U32, 0);
        let values: Vec<_> =
            (0..count).map(|_| self.declare_as("culprit", Scalar::U64, 0)).collect();
        self.bind(Name::FailureMessage, message);
        values.iter().enumerate().for_each(|(at, &var)| self.bind(Name::FailureValue(at), var));
        Failure { message, values }
    }

    /// Lowers an iteration, and then what `handle` builds for when it has failed.
    pub fn catch(
        &mut self,
        iteration: impl FnOnce(&mut Self),
        handle: impl FnOnce(&mut Self, Failure),
    ) {
        if !self.can_fail() {
            return self.apart(iteration);
        }
        let (passed, failed) = (self.label("passed"), self.label("failed"));
        self.scope(passed, |b| {
            let (failure, outer) = (b.declare_failure(), b.failure_exit.replace(failed));
            let mut can_fail = false;
            b.scope(failed, |b| {
                iteration(b);
                can_fail = b.jumped_to.contains(&failed);
                can_fail.then(|| b.jump(passed));
            });
            b.failure_exit = outer;
            can_fail.then(|| handle(b, failure));
        });
    }

    /// Ends the iteration with a failure.
    pub fn fail(&mut self, message: MessageId, values: &[ExprId]) {
        let words = values.iter().map(|&value| self.value(value).to_word()).collect();
        self.fail_with(message, words);
    }

    pub(super) fn fail_with(&mut self, message: MessageId, words: Vec<Expr>) {
        self.assign(self.get(Name::FailureMessage), message.index() + 1);
        for (position, word) in words.into_iter().enumerate() {
            self.assign(self.get(Name::FailureValue(position)), word);
        }
        self.jump(self.failure_exit.expect("a place for failures to go"));
    }

    /// Of all the failures in a launch, the one with the lowest `rank` is raised.
    pub fn report(&mut self, failure: &Failure, rank: Expr) {
        self.report_words(
            failure.message - 1,
            failure.values.iter().map(Var::expr).collect(),
            rank,
        );
    }

    /// The same for a message's number and its values. The iteration's indices follow those.
    pub fn report_words(&mut self, message: Expr, mut words: Vec<Expr>, rank: Expr) {
        words.resize(MAX_FAILURE_VALUES, Expr::of(Scalar::U64, 0));
        for (position, index) in self.kernel.reported_indices() {
            words[position] = self.local(index).to_word();
        }
        let status = self.buffer(Parameter::Status).expr();
        self.effect(Effect::Report, [status, rank, message].into_iter().chain(words));
    }

    /// Appends an entry to the output: its length and message, its iteration, and its values.
    pub(super) fn print(&mut self, message: MessageId, values: &[ExprId]) {
        let mut words = vec![self.iteration_number()];
        words.extend(values.iter().map(|&value| self.value(value).to_word()));
        let (length, output) = (words.len() + 1, self.buffer(Parameter::Output));
        let counter = self.status_word(OUTPUT_LENGTH);
        // The first test keeps the counter from wrapping.
        self.when(counter.atomic(AtomicOp::Or, 0).le(OUTPUT_WORDS), |b| {
            let entry = b.declare("entry", counter.atomic(AtomicOp::Add, length));
            let head = (length as u64) << 32 | message.index() as u64;
            b.when(entry.lt(OUTPUT_WORDS), |b| b.store(output.at(entry), head));
            b.when((entry + length).le(OUTPUT_WORDS), |b| {
                (1..).zip(words).for_each(|(at, word)| b.store(output.at(entry + at), word));
            });
        });
    }
}

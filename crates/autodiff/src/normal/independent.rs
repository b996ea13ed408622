//! Makes a launch of each `range` loop whose trips are independent, as a plain call would. Its
//! reverse is then parallel too, and needs no tape.
//!
//! ```text
//!                                          if n is large:
//! for i in range(1, n - 1):         =>         parallel i in range(1, n - 1): ...
//!     v@[i] = u@[i - 1] * u@[i + 1]        else: the loop as it was
//! ```

use granum_ir::{
    Accumulator, BinaryOp, Block, Descriptor, Element, ExprId, Launching, Level, LocalId, Nested,
    NestedAxis, Scalar, Stmt, StmtKind, contains, exposed_locals, statements,
};
use granum_passes::analysis::{Mentions, assigned_locals};
use granum_passes::simplify;

use super::is_only_updated;
use super::launches::obstacle;
use crate::analysis::{Facts, Subscript, Subscripts};
use crate::build::{Builder, as_allocation, sorted};

/// With fewer trips of the loop, or of its innermost loops, a tape costs less than a launch.
const LEAST_TRIPS: i64 = 32;
const LEAST_WORK: i64 = 2048;
/// The trips assumed for a loop of unknown length.
const FEW_TRIPS: i64 = 8;

/// Tells whether anything changed. The body is then no longer in normal form.
pub fn launch_independent_loops(b: &mut Builder, facts: &Facts, body: &mut Block) -> bool {
    let mut pass = Pass { mentions: Mentions::of(&b.kernel, body), b, facts, has_changed: false };
    pass.block(body, false);
    pass.has_changed
}

struct Pass<'a> {
    b: &'a mut Builder,
    facts: &'a Facts,
    mentions: Mentions,
    has_changed: bool,
}

impl Pass<'_> {
    fn block(&mut self, block: &mut Block, is_repeated: bool) {
        for mut stmt in std::mem::take(block) {
            self.b.span = stmt.span;
            if let Some(code) = self.launch(&stmt, is_repeated) {
                self.has_changed = true;
                block.extend(code);
                continue;
            }
            let (is_serial, is_repeated) =
                (stmt.as_nested().is_none(), is_repeated || stmt.is_loop());
            for inner in stmt.blocks_mut().into_iter().filter(|_| is_serial) {
                self.block(inner, is_repeated);
            }
            block.push(stmt);
        }
    }

    fn launch(&mut self, stmt: &Stmt, is_repeated: bool) -> Option<Block> {
        let StmtKind::For { counter: index, start: begin, stop: end, ref body, .. } = stmt.kind
        else {
            return None;
        };
        let must_stay = |it: &Stmt| {
            it.is_print()
                || it.is_atomic()
                || it.is_call() && as_allocation(it).is_none()
                || it.as_nested().is_some_and(|it| it.level == Level::Launch(Launching::Loop))
        };
        (self.facts.is_active_code(self.b, body) && !contains(body, &must_stay)).then_some(())?;
        let (sums, subscripts) = (self.sums(stmt, body)?, Subscripts::of(self.b, stmt));
        let mut tests = self.independence(stmt, &subscripts, index)?;
        let mut nested = Nested {
            level: Level::Launch(Launching::Statement),
            axes: vec![NestedAxis { index, begin, end }],
            accumulators: Vec::new(),
            final_pass: None,
            body: body.clone(),
        };
        obstacle(self.b, self.facts, stmt, &nested).is_none().then_some(())?;

        let b = &mut *self.b;
        let trips = b.length(begin, end);
        let has_launches = contains(body, &|it| it.as_nested().is_some());
        if is_repeated || has_launches || b.as_const(trips).is_some() {
            let (each, [few, little]) =
                (work(b, &subscripts, body), [LEAST_TRIPS, LEAST_WORK].map(|it| b.int(it)));
            let all = b.mul(trips, each);
            tests.extend([b.le(few, trips), b.le(little, all)]);
        }
        let condition = Some(b.all(sorted(tests))).filter(|&it| b.as_int(it) != Some(0))?;

        simplify::serialise_teams(&mut b.kernel, &mut nested.body);
        nested.accumulators.extend(sums.iter().copied().map(Accumulator::sum));
        let mut then = vec![b.nested(nested)];
        let own = b.isolate(&mut then);
        for sum in sums {
            let part = b.read(own[&sum]);
            then.push(b.increase(sum, part));
        }
        Some(match b.as_int(condition) {
            Some(_) => then,
            None => {
                vec![StmtKind::If { condition, then, otherwise: vec![stmt.clone()] }.at(stmt.span)]
            }
        })
    }

    /// The variables that a loop only adds to, if all its others belong to one trip.
    fn sums(&self, stmt: &Stmt, body: &[Stmt]) -> Option<Vec<LocalId>> {
        let (b, mut carried) = (&*self.b, assigned_locals(body));
        let (exposed, results) =
            (exposed_locals(&b.kernel, body), self.mentions.results(&b.kernel, stmt.alone(), &[]));
        carried.retain(|local| exposed.contains(local) || results.contains(local));
        let is_sum = |&local: &LocalId| {
            b.local_type(local) != Scalar::U64 && is_only_updated(b, body, local)
        };
        carried.iter().all(is_sum).then_some(carried)
    }

    /// What must hold for no trip to use an element that another stores in.
    fn independence(
        &mut self,
        stmt: &Stmt,
        subscripts: &Subscripts,
        counter: LocalId,
    ) -> Option<Vec<ExprId>> {
        let (b, facts, mut tests) = (&mut *self.b, self.facts, Vec::new());
        let is_shared =
            |it: &&Element| b.kernel.is_heap(it.array) && subscripts.is_outer(b, it.indices[0]);
        let all =
            Vec::from_iter(statements(stmt.alone()).filter_map(Stmt::element).filter(is_shared));
        let stored =
            Vec::from_iter(statements(stmt.alone()).filter_map(Stmt::written).filter(is_shared));
        let is_shared_table = |array| {
            b.kernel.is_private(array)
                && self.mentions.uses(array)
                    > statements(stmt.alone()).filter(|it| it.array() == Some(array)).count()
        };
        (!statements(stmt.alone()).filter_map(Stmt::array).any(is_shared_table)).then_some(())?;
        for stored in stored {
            for &other in &all {
                if facts.aliases.may_alias(b, stmt, stored.indices[0], other.indices[0]) {
                    tests.push(keep_apart(b, subscripts, counter, [stored, other])?);
                }
            }
        }
        Some(tests)
    }
}

/// The condition that two accesses do not meet in different trips, if there is a simple one.
fn keep_apart(
    b: &mut Builder,
    subscripts: &Subscripts,
    counter: LocalId,
    pair: [&Element; 2],
) -> Option<ExprId> {
    let [(descriptor, first), (other, second)] = pair.map(Descriptor::of);
    (descriptor == other).then_some(())?;
    let mut differs = None;
    for (&first, &second) in first.iter().zip(second) {
        match [first, second].map(|position| subscripts.classify(b, position)) {
            [line @ Subscript::Line { counter: moving, premise, .. }, other]
                if moving == counter && line == other =>
            {
                return Some(premise);
            }
            [Subscript::Fixed(first), Subscript::Fixed(second)] if first != second => {
                differs = Some(b.binary(BinaryOp::Ne, first, second));
            }
            _ => {}
        }
    }
    differs
}

/// About how many trips the innermost loops and launches of a block make. It is at least one.
fn work(b: &mut Builder, subscripts: &Subscripts, block: &[Stmt]) -> ExprId {
    let mut total = b.int(1);
    for stmt in block.iter().filter(|it| it.contains(|it| it.is_loop() || it.as_nested().is_some()))
    {
        let counters = match stmt.as_nested() {
            Some(nested) => nested.axes.iter().map(|axis| axis.index).collect(),
            None => stmt.assigned(),
        };
        let length = |counter| match subscripts
            .bounds(counter)
            .filter(|it| subscripts.is_outer(b, it.begin) && subscripts.is_outer(b, it.end))
        {
            Some(axis) => b.length(axis.begin, axis.end),
            None => b.int(FEW_TRIPS),
        };
        let lengths = Vec::from_iter(counters.into_iter().map(length));
        for inner in stmt.blocks() {
            let each = work(b, subscripts, inner);
            let all = b.product(lengths.iter().copied().chain([each]));
            total = b.add(total, all);
        }
    }
    total
}

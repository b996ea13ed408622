//! Leaves each active launch a plain loop or a sum.
//!
//! For any other reduction, each iteration stores its own part, and the parts are then joined:
//!
//! ```text
//!                                 parallel i: own = max(-inf, x[i]); parts[i] = own
//! parallel i: m = max(m, x[i]) => at = argmax(parts)
//!                                 m = parts[at]
//! ```
//!
//! A launch whose iterations could not be reversed one by one becomes an ordinary loop.

use granum_ir::{
    Accumulator, BinaryOp, Block, Contents, Descriptor, Element, ExprId, Launching, Level, Nested,
    Reducer, Scalar, Stmt, StmtKind, statements,
};
use granum_passes::analysis::Definitions;
use granum_passes::{edit, simplify};

use crate::analysis::{Facts, Node, loads_after_stores};
use crate::build::{Builder, Locals, as_allocation};

/// Tells whether anything changed.
pub fn simplify_launches(
    b: &mut Builder,
    facts: &Facts,
    body: &mut Block,
    is_reverse: bool,
) -> bool {
    let mut has_changed = false;
    edit::replace_each(body, &mut |stmt, out| {
        let Some(nested) = stmt.as_nested().filter(|_| facts.is_active_code(b, stmt.alone()))
        else {
            return out.push(stmt);
        };
        b.span = stmt.span;
        let (joined, kept): (Vec<_>, Vec<_>) = (nested.accumulators.iter())
            .partition(|it| it.reducer != Reducer::Sum && facts.is_active(Node::Local(it.value)));
        let is_in_order = nested.final_pass.is_some() && (is_reverse || !joined.is_empty());
        let obstacle = match is_in_order {
            true => Some("the derivative of this scan runs in order"),
            false => is_reverse.then(|| obstacle(b, facts, &stmt, nested)).flatten(),
        };
        has_changed |= obstacle.is_some() || !joined.is_empty();
        if let Some(obstacle) = obstacle {
            b.kernel.remark(stmt.span, "launched", Err(obstacle.to_owned()));
            let mut serial = vec![stmt];
            simplify::serialise_teams(&mut b.kernel, &mut serial);
            out.extend(serial);
        } else {
            join_afterwards(b, Nested { accumulators: kept, ..nested.clone() }, &joined, out);
        }
    });
    has_changed
}

/// Why the iterations of a launch could not be reversed one by one.
pub(super) fn obstacle(
    b: &Builder,
    facts: &Facts,
    stmt: &Stmt,
    nested: &Nested,
) -> Option<&'static str> {
    let inside = Definitions::of(b, stmt.alone(), &[]);
    let is_address = |local| facts.memory.is_address(local);
    for inner in statements(&nested.body) {
        let takes_address = inner.assigned().into_iter().any(is_address);
        let is_own = |value| !b.reads_any(value, |it| is_address(it) && !inside.is_assigned(it));
        let is_copy = inner.as_assignment().is_some_and(|(_, value)| is_own(value));
        if (inner.is_call() || takes_address) && as_allocation(inner).is_none() && !is_copy {
            return Some("it uses a list, calls NumPy, or chooses among arrays");
        }
        if let Some(element) = inner.element()
            && b.memory_of(element).is_some_and(|memory| !inside.is_assigned(memory))
            && !Descriptor::of(element).0.words().all(|word| inside.is_outer(b, word))
        {
            return Some("the shape of one of its arrays differs between its trips");
        }
        let copies_address = |it: &Stmt| it.as_assignment().is_some_and(|it| is_address(it.0));
        if inner.is_loop() && inner.contains(copies_address) {
            return Some("a loop in it hands a work array from one trip to the next");
        }
        if inner.array().is_some_and(|it| facts.memory.is_shared_table(it)) {
            return Some("it shares a list with the code around it");
        }
    }
    if nested.level == Level::Launch(Launching::Loop) && may_hide_race(b, facts, stmt) {
        return Some("its trips may read what others store");
    }
    let mut pairs = loads_after_stores(b, &nested.body).into_iter();
    let is_hidden = |(stored, loaded): (Descriptor, Descriptor)| {
        stored != loaded && facts.aliases.may_alias(b, stmt, stored.memory, loaded.memory)
    };
    pairs.any(is_hidden).then_some("it may read through one array what it stored through another")
}

/// Whether a loop may have a race that no test of its launch would find. That is so if it stores in
/// an array and reads it under another name, or by subscripts of which only one comes from data.
fn may_hide_race(b: &Builder, facts: &Facts, launch: &Stmt) -> bool {
    let (inside, mut loaded) = (Definitions::of(b, launch.alone(), &[]), Locals::default());
    let mut accesses = Vec::new();
    for stmt in statements(launch.alone()) {
        let reads_data = |ids: &[ExprId]| b.locals_in(ids).any(|local| loaded.contains(&local));
        let is_outer = |it: &&Element| b.memory_of(it).is_some_and(|it| !inside.is_assigned(it));
        if let Some(element) = stmt.element().filter(|it| is_outer(it) && !stmt.is_atomic()) {
            accesses.push((
                stmt.is_load(),
                Descriptor::of(element).0,
                reads_data(&element.indices),
            ));
        }
        if stmt.is_load() || reads_data(&stmt.operands()) {
            loaded.extend(stmt.assigned());
        }
    }
    let (loads, stores): (Vec<_>, Vec<_>) = accesses.into_iter().partition(|access| access.0);
    stores.iter().any(|(_, stored, from_data)| {
        loads.iter().any(|(_, read, is_from_data)| match stored == read {
            true => from_data != is_from_data,
            false => facts.aliases.may_alias(b, launch, stored.memory, read.memory),
        })
    })
}

fn join_afterwards(b: &mut Builder, mut nested: Nested, joined: &[Accumulator], out: &mut Block) {
    let (mut count, mut place, mut after) = (b.int(1), b.int(0), Block::new());
    for axis in &nested.axes {
        let (length, index) = (b.length(axis.begin, axis.end), b.read(axis.index));
        let (rows, position) = (b.mul(place, length), b.sub(index, axis.begin));
        (count, place) = (b.mul(count, length), b.add(rows, position));
    }
    for accumulator in joined {
        let (locals, mut parts) = (accumulator.locals(), Vec::new());
        let own = b.rename(&mut nested.body, &locals);
        let identity = accumulator.reducer.identity(b.local_type(accumulator.value));
        for (&local, identity) in locals.iter().zip(identity) {
            let (ty, identity) = (b.local_type(local), b.constant(identity));
            let (array, memory) =
                (b.heap("parts", ty), b.new_array(&[count], ty, Contents::Anything, out));
            let part = b.read(own[&local]);
            nested.body.insert(0, b.assign(own[&local], identity));
            nested.body.push(b.store(memory.element(array, &[place]), part));
            after.push(b.assign(local, identity));
            parts.push((array, memory));
        }
        let load = |b: &mut Builder, at: ExprId, out: &mut Block| {
            Vec::from_iter(parts.iter().map(|(array, it)| b.load(it.element(*array, &[at]), out)))
        };
        match accumulator.reducer {
            Reducer::Min | Reducer::Max => take_extreme(b, *accumulator, count, &load, &mut after),
            _ => after.push(b.repeat(count, &mut |b, at, body| {
                let new = load(b, at[0], body);
                join(b, *accumulator, &new, body);
            })),
        }
    }
    out.push(b.nested(nested));
    out.extend(after);
}

fn join(b: &mut Builder, accumulator: Accumulator, new: &[ExprId], out: &mut Block) {
    let held: Vec<_> = accumulator.locals().into_iter().map(|local| b.read(local)).collect();
    let joined = accumulator.reducer.join(b, &held, new);
    let joined: Vec<_> = joined.into_iter().map(|it| b.name("joined", it, out)).collect();
    out.extend(accumulator.locals().into_iter().zip(joined).map(|(it, value)| b.assign(it, value)));
}

/// Finds the place of the extreme part in parallel, so that only one load is active.
fn take_extreme(
    b: &mut Builder,
    accumulator: Accumulator,
    count: ExprId,
    load: &dyn Fn(&mut Builder, ExprId, &mut Block) -> Vec<ExprId>,
    out: &mut Block,
) {
    let ty = b.local_type(accumulator.value);
    let (value, location) = (b.variable("extreme", ty), b.variable("place", Scalar::I64));
    let reducer =
        if accumulator.reducer == Reducer::Min { Reducer::MinLoc } else { Reducer::MaxLoc };
    let search = Accumulator { reducer, value, location: Some(location) };
    let launch = b.launch(&[count], &mut |b, at, body| {
        let part = load(b, at[0], body)[0];
        join(b, search, &[part, at[0]], body);
    });
    out.push(StmtKind::Nested(Nested { accumulators: vec![search], ..launch }).at(b.span));
    let (place, mut then) = (b.read(location), Block::new());
    let (is_found, part) = (b.binary(BinaryOp::Lt, place, count), load(b, place, &mut then)[0]);
    then.push(b.assign(accumulator.value, part));
    out.push(b.when(is_found, then));
}

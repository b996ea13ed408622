//! The dependence test: can two different iterations of a loop use the same element?
//!
//! The loop is either a kernel's range or one loop inside an iteration. There are three steps:
//!
//! 1. `execution` runs one iteration on symbols instead of numbers. That gives each access its
//!    subscripts and its guard, the condition under which it happens.
//! 2. For two accesses, `constraints` states in linear arithmetic that two iterations differ, pass
//!    their guards and reach one element. A negative index counts from the end. Division and
//!    remainder by a constant, `min`, `max` and conditional values are exact. Anything else, such
//!    as a loaded value, is a variable about which nothing is known.
//! 3. The Omega test looks for a solution in integers.
//!
//! ```text
//! a[2 * i] = a[2 * i + 1]             Independent
//! a[i] = a[i - 1]                     Dependent
//! a[i] = a[i - d]                     a launch's `d` decides
//! if x[i] > 0: a[i] = a[i - 1]        Unknown(Guard)
//! a[bins[i]] += 1                     Unknown(Subscript)
//! ```
//!
//! A transformation needs [`Dependence::Independent`], and a complaint [`Dependence::Dependent`].
//! Both suppose that no check fails and that no int64 sum in a subscript or a guard overflows.
//! Arrays are distinct unless [`Arguments`] say otherwise, and even then an array that the loop
//! does not store in is taken to keep its values.

mod accesses;
mod constraints;
mod execution;
mod symbols;

use granum_ir::{ArrayId, Const, ExprId, Space};

pub use accesses::{Access, AccessKind, Accesses};
use constraints::Constraints;
pub use symbols::{Axes, Origin, Symbol, Symbols};

/// The solver's steps for one question, and for all that one [`Test`] is asked.
const FUEL_PER_QUESTION: u64 = 40_000;
const FUEL_PER_TEST: u64 = 400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// No two iterations meet, whatever the data.
    Independent,
    /// Two iterations meet, whatever the data. Without [`Arguments`], that is so for some launch.
    Dependent,
    Unknown(Doubt),
}

/// Why a dependence is unknown, from the least doubt to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Two iterations meet, unless data, or a guard on a curve or on floats, keeps one away.
    Guard,
    /// A subscript, or a guard that compares indices, comes from data or is not linear.
    Subscript,
    /// The test gave up.
    Effort,
}

/// The numbers and the memory of one launch.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub space: &'a Space,
    pub inputs: &'a [Const],
    /// In the order of `Launch::arrays`.
    pub arrays: &'a [Memory<'a>],
    /// The pairs of arrays that may share memory, in either order. An array may overlap itself.
    pub overlaps: &'a [(usize, usize)],
}

/// Where an array's elements lie, in bytes.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub address: usize,
    pub element_bytes: usize,
    pub extents: &'a [i64],
    pub strides: &'a [i64],
}

/// Answers questions about one loop, within a limit on the work for all of them.
pub struct Test<'a> {
    accesses: &'a Accesses,
    arguments: Option<Arguments<'a>>,
    /// For each expression, its value if that is known.
    constants: Vec<Option<Const>>,
    keeps_signs: bool,
    fuel: u64,
}

impl<'a> Test<'a> {
    /// Without `arguments`, the answers are for every launch whose range has no negative index.
    pub fn new(accesses: &'a Accesses, arguments: Option<Arguments<'a>>) -> Self {
        let constants = accesses.constants(arguments);
        Self { accesses, arguments, constants, keeps_signs: false, fuel: FUEL_PER_TEST }
    }

    /// Asks only about two iterations between which no index that is linear in the loop's counter
    /// changes its sign. That is for code that tests so when it runs.
    pub fn keeping_signs(self, keeps_signs: bool) -> Self {
        Self { keeps_signs, ..self }
    }

    /// Whether `first` in one iteration and `second` in any other use the same element.
    pub fn between(&mut self, first: &Access, second: &Access) -> Dependence {
        self.along(self.accesses.all_axes(), first, second)
    }

    /// As [`Self::between`], for iterations that differ on at least one of `axes`.
    pub fn along(&mut self, axes: Axes, first: &Access, second: &Access) -> Dependence {
        self.fuel = self.fuel.saturating_sub(1);
        if self.are_plainly_apart(axes, first, second) {
            return Dependence::Independent;
        }
        self.solve(axes, [first, second]).unwrap_or(Dependence::Unknown(Doubt::Effort))
    }

    /// An array in which one iteration may change an element that another uses, if there is one.
    pub fn first_conflict(&mut self) -> Option<ArrayId> {
        let all = &self.accesses.list;
        let mut writes = all.iter().filter(|access| access.is_write());
        let meets = |write: &&Access| {
            all.iter().any(|other| self.between(write, other) != Dependence::Independent)
        };
        writes.find(meets).map(|write| write.array)
    }

    /// The steps taken so far, each of which takes a fraction of a microsecond.
    pub fn work(&self) -> u64 {
        FUEL_PER_TEST - self.fuel
    }

    /// Whether all but the plainest questions will now be answered with [`Doubt::Effort`].
    pub fn is_exhausted(&self) -> bool {
        self.fuel == 0
    }

    fn solve(&mut self, axes: Axes, pair: [&Access; 2]) -> Option<Dependence> {
        let (may_meet, doubt) = self.ask(axes, pair, false)?;
        if !may_meet {
            return Some(Dependence::Independent);
        }
        let is_plain = |access: &&Access| self.accesses.symbols.is_true(access.witness);
        if doubt < Some(Doubt::Subscript) && pair.iter().all(is_plain) {
            return Some(doubt.map_or(Dependence::Dependent, Dependence::Unknown));
        }
        Some(match self.ask(axes, pair, true)? {
            (true, None) => Dependence::Dependent,
            (true, Some(doubt)) => Dependence::Unknown(doubt),
            (false, _) => Dependence::Unknown(Doubt::Subscript),
        })
    }

    fn ask(
        &mut self,
        axes: Axes,
        pair: [&Access; 2],
        wants_witness: bool,
    ) -> Option<(bool, Option<Doubt>)> {
        let allowed = Some(self.fuel.min(FUEL_PER_QUESTION)).filter(|&fuel| fuel > 0)?;
        let (formula, doubt) = Constraints::of(self, axes, pair, wants_witness)?;
        let mut left = allowed;
        let answer = formula.is_satisfiable(&mut left);
        self.fuel -= allowed - left;
        Some((answer?, doubt))
    }

    /// Settles most pairs without the solver.
    fn are_plainly_apart(&self, mut axes: Axes, first: &Access, second: &Access) -> bool {
        if self.overlap(first.array, second.array).is_some() {
            return axes == 0;
        }
        if first.array != second.array {
            return true;
        }
        let symbols = &self.accesses.symbols;
        for (&a, &b) in first.subscripts.iter().zip(&second.subscripts) {
            if a != b && symbols.exprs.as_const(a).and(symbols.exprs.as_const(b)).is_some() {
                return true;
            }
            if a == b {
                axes &= !self.axes_told_by(a);
            }
        }
        axes == 0
    }

    /// The axis, if any, along which a subscript is sure to be different in every iteration.
    fn axes_told_by(&self, subscript: ExprId) -> Axes {
        let index = self.accesses.symbols.index_of(subscript);
        let Some(axis) = self.accesses.axis_of_line(index) else { return 0 };
        let is_not_negative = index == self.accesses.counters[axis]
            && self.bounds(axis).is_some_and(|(begin, _)| begin >= 0);
        if index == subscript || self.keeps_signs || is_not_negative { 1 << axis } else { 0 }
    }

    /// The begin of an axis of the range, and its end if that is known. `None` for an inner loop,
    /// whose bounds are part of each guard.
    fn bounds(&self, axis: usize) -> Option<(i64, Option<i64>)> {
        let given = self.arguments.map(|arguments| arguments.space.bounds[axis]);
        self.accesses.is_range.then(|| given.map_or((0, None), |(begin, end)| (begin, Some(end))))
    }

    /// The memory of two arrays, if their elements must be compared by address.
    fn overlap(&self, first: ArrayId, second: ArrayId) -> Option<[Memory<'a>; 2]> {
        let arguments = self.arguments?;
        let (a, b) = (self.accesses.position(first)?, self.accesses.position(second)?);
        (arguments.overlaps.iter().any(|&pair| pair == (a, b) || pair == (b, a)))
            .then(|| [arguments.arrays[a], arguments.arrays[b]])
    }
}

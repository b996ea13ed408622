//! Estimates, for each launch, how long an inner loop is. Only speed depends on them.

use granum_ir::{ArrayId, BinaryOp, Expr, Kernel, Launch, NestedAxis, Stmt, StmtKind, Storage};
use granum_passes::analysis::{Affine, Definitions, Motion, Place, input_accesses};

/// The trips assumed for a loop that shows nothing of its length.
const UNKNOWN_TRIPS: u64 = 128;

#[derive(Clone, Debug)]
pub(crate) enum Trips {
    /// The product of some lengths that the launch decides.
    Product(Vec<Length>),
    /// The iterations and the loops around this one divide this entry of `Launch::arrays` among
    /// them, as with the rows of a sparse matrix.
    Share {
        array: usize,
        outer: Option<Box<Trips>>,
    },
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct Length {
    terms: Vec<(Term, i64)>,
    constant: i64,
}

#[derive(Clone, Copy, Debug)]
enum Term {
    Input(usize),
    Extent(usize, usize),
}

impl Trips {
    pub fn of(
        kernel: &mut Kernel,
        definitions: &Definitions,
        (axes, body): (&[NestedAxis], &[Stmt]),
        outer: Option<&Self>,
    ) -> Self {
        let lengths = axes.iter().map(|axis| {
            let length = kernel.exprs.sub(axis.end, axis.begin);
            let length = definitions.expand(&mut kernel.exprs, length);
            Length::of(kernel, &Affine::of(&kernel.exprs, length))
        });
        if let Some(lengths) = lengths.collect() {
            return Self::Product(lengths);
        }
        for (_, element) in input_accesses(kernel, body) {
            let place = Place::of(kernel, definitions, element);
            if let Some(&NestedAxis { index, .. }) = axes.last()
                && place.motion(kernel, index) != Motion::Still
                && let Storage::Input(array) = kernel.arrays[element.array].storage
            {
                let moves = place.indices.iter().position(|&it| kernel.exprs.reads(it, index));
                return match moves {
                    // A later axis is one that each iteration goes along by itself.
                    Some(axis @ 1..) => {
                        let terms = vec![(Term::Extent(array, axis), 1)];
                        Self::Product(vec![Length { terms, constant: 0 }])
                    }
                    _ => Self::Share { array, outer: outer.cloned().map(Box::new) },
                };
            }
        }
        Self::Unknown
    }

    /// For a `Loop`, or a `For` as if it stepped by one.
    pub fn of_loop(kernel: &mut Kernel, definitions: &Definitions, stmt: &Stmt) -> Self {
        let StmtKind::For { counter: index, start, stop, step, ref body, .. } = stmt.kind else {
            return Self::Unknown;
        };
        let is_falling = kernel.exprs.as_int(step).is_some_and(|step| step < 0);
        let (begin, end) = if is_falling { (stop, start) } else { (start, stop) };
        Self::of(kernel, definitions, (&[NestedAxis { index, begin, end }], body), None)
    }

    pub fn most(all: &[Self], launch: &Launch) -> u64 {
        all.iter().map(|trips| trips.estimate(launch)).max().unwrap_or(0)
    }

    pub fn estimate(&self, launch: &Launch) -> u64 {
        match self {
            Self::Product(lengths) => {
                lengths.iter().map(|length| length.value(launch)).fold(1, u64::saturating_mul)
            }
            Self::Unknown => UNKNOWN_TRIPS,
            Self::Share { array, outer } => {
                let outer = outer.as_ref().map_or(1, |outer| outer.estimate(launch));
                launch.arrays[*array].size() / launch.space.size().saturating_mul(outer).max(1)
            }
        }
    }
}

/// The loops around some statement of an iteration.
#[derive(Clone, Debug)]
pub(crate) struct Repeats(Vec<Trips>);

impl Repeats {
    /// For one of the accesses to an array.
    pub fn of(kernel: &mut Kernel, body: &[Stmt], array: ArrayId) -> Self {
        let all = Self::find(kernel, body, &|it| it.array() == Some(array));
        all.into_iter().next().unwrap_or(Self(Vec::new()))
    }

    /// For the body of each innermost loop.
    pub fn of_loops(kernel: &mut Kernel, body: &[Stmt]) -> Vec<Self> {
        Self::find(kernel, body, &Stmt::is_innermost_loop)
    }

    fn find(kernel: &mut Kernel, body: &[Stmt], is_wanted: &dyn Fn(&Stmt) -> bool) -> Vec<Self> {
        let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
        let (mut found, mut pending) = (Vec::new(), vec![(body, Vec::new())]);
        while let Some((block, around)) = pending.pop() {
            for stmt in block.iter().filter(|it| it.contains(is_wanted)) {
                let mut around = around.clone();
                around.extend(stmt.is_loop().then(|| Trips::of_loop(kernel, &definitions, stmt)));
                pending.extend(stmt.blocks().into_iter().map(|it| (&it[..], around.clone())));
                found.extend(is_wanted(stmt).then_some(Self(around)));
            }
        }
        found
    }

    pub fn is_a_guess(&self) -> bool {
        self.0.iter().any(|trips| matches!(trips, Trips::Unknown))
    }

    /// How often an iteration runs the statement.
    pub fn estimate(&self, launch: &Launch) -> u64 {
        self.0.iter().map(|trips| trips.estimate(launch).max(1)).fold(1, u64::saturating_mul)
    }
}

impl Length {
    fn of(kernel: &Kernel, sum: &Affine) -> Option<Self> {
        let exprs = &kernel.exprs;
        let term = |&(id, factor)| {
            // The limit of a `while` with `<=` is held below the last int64.
            let id = match exprs[id] {
                Expr::Binary(BinaryOp::Min, limit, most) if exprs.as_int(most) > Some(1 << 62) => {
                    limit
                }
                _ => id,
            };
            let id = if let Expr::Cast(inner) = exprs[id] { inner } else { id };
            match exprs[id] {
                Expr::Input(input) => Some((Term::Input(input.index()), factor)),
                Expr::Extent(array, axis) => match kernel.arrays[array].storage {
                    Storage::Input(position) => Some((Term::Extent(position, axis), factor)),
                    _ => None,
                },
                _ => None,
            }
        };
        let terms = sum.terms.iter().map(term).collect::<Option<_>>()?;
        Some(Self { terms, constant: sum.constant })
    }

    fn value(&self, launch: &Launch) -> u64 {
        let term = |&(term, factor): &(Term, i64)| {
            let value = match term {
                Term::Input(input) => launch.inputs[input].as_f64() as i64,
                Term::Extent(array, axis) => launch.arrays[array].extents[axis],
            };
            value.saturating_mul(factor)
        };
        self.terms.iter().map(term).fold(self.constant, i64::saturating_add).max(0) as u64
    }
}

//! Compiles the length of a short loop into the kernel, for a launch that runs that loop very often.
//!
//! `for axis in range(x.shape[1])` is then unrolled, as it would be if its length were written as 3.
//! Few lengths are short and few launches are that large, so this adds few builds.

use granum_ir::{Const, Expr, ExprId, Kernel, Launch, Stmt, StmtKind, Storage};
use granum_passes::analysis::Definitions;
use granum_passes::edit;
use smallvec::SmallVec;

use crate::trips::Trips;

/// The most trips of a short loop, and the largest number in its bounds.
const MOST_TRIPS: u64 = 16;
/// A launch must make this many trips of the innermost loops in a short one.
const LEAST_WORK: u64 = 1 << 18;

/// Extents and inputs, each with its value.
pub(crate) type Constants = SmallVec<[(ExprId, i64); 2]>;

#[derive(Debug, Default)]
pub(crate) struct ShortLoops(Vec<Loop>);

#[derive(Debug)]
struct Loop {
    trips: Trips,
    /// The extents and inputs in its bounds, if those have nothing else but constants.
    numbers: Vec<ExprId>,
    inner: ShortLoops,
}

impl ShortLoops {
    pub fn of(kernel: &mut Kernel) -> Self {
        // Sums that must keep their order, and teams, are arranged by rules of their own.
        if !kernel.options.contract || kernel.has_teams {
            return Self::default();
        }
        let body = kernel.body.clone();
        let definitions = Definitions::of(&kernel.exprs, &body, &kernel.accumulator_locals());
        Self::find(kernel, &definitions, &body)
    }

    fn find(kernel: &mut Kernel, definitions: &Definitions, block: &[Stmt]) -> Self {
        let mut loops = Vec::new();
        for stmt in block {
            let inner =
                stmt.blocks().into_iter().flat_map(|it| Self::find(kernel, definitions, it).0);
            let inner = Self(inner.collect());
            if !stmt.is_loop() {
                loops.extend(inner.0);
                continue;
            }
            let (trips, exprs) = (Trips::of_loop(kernel, definitions, stmt), &mut kernel.exprs);
            let bounds = Vec::from_iter(
                stmt.operands().into_iter().map(|it| definitions.expand_exactly(exprs, it)),
            );
            let is_known = matches!(stmt.kind, StmtKind::For { .. })
                && exprs.locals_in(&bounds).next().is_none();
            let is_number =
                |&it: &ExprId| is_known && matches!(exprs[it], Expr::Input(_) | Expr::Extent(..));
            loops.push(Loop {
                trips,
                numbers: exprs.parts(&bounds).filter(is_number).collect(),
                inner,
            });
        }
        Self(loops)
    }

    pub fn constants(&self, kernel: &Kernel, launch: &Launch) -> Constants {
        let mut constants = Constants::new();
        self.add_constants(kernel, launch, launch.space.size(), &mut constants);
        constants.sort_unstable();
        constants.dedup();
        constants
    }

    /// For loops that start `runs` times each. Gives the trips of their innermost loops.
    fn add_constants(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        runs: u64,
        out: &mut Constants,
    ) -> u64 {
        let value = |&id: &ExprId| {
            let value = match kernel.exprs[id] {
                Expr::Input(input) => launch.inputs[input.index()].as_int()?.try_into().ok()?,
                Expr::Extent(array, axis) => match kernel.arrays[array].storage {
                    Storage::Input(position) => launch.arrays[position].extents[axis],
                    _ => return None,
                },
                _ => return None,
            };
            (value.unsigned_abs() <= MOST_TRIPS).then_some((id, value))
        };
        let each = self.0.iter().map(|Loop { trips, numbers, inner }| {
            let values = numbers.iter().map(value).collect::<Option<Constants>>();
            let trips = trips.estimate(launch).min(if numbers.is_empty() || values.is_none() {
                u64::MAX
            } else {
                MOST_TRIPS
            });
            let all = runs.saturating_mul(trips);
            let work = all.max(inner.add_constants(kernel, launch, all, out));
            out.extend(values.into_iter().flatten().filter(|_| work >= LEAST_WORK));
            work
        });
        each.fold(0, u64::saturating_add)
    }
}

/// Puts constants in the place of their extents and inputs.
pub(crate) fn substitute(kernel: &mut Kernel, constants: &Constants) {
    granum_passes::run(kernel, "fix short lengths", |kernel, body| {
        edit::rewrite(kernel, body, &mut |exprs, id| match constants.iter().find(|it| it.0 == id) {
            Some(&(_, value)) => exprs.constant(Const::int(exprs.ty(id), value.into())),
            None => id,
        })
    });
    let values = Vec::from_iter(constants.iter().map(|it| it.1.to_string())).join(", ");
    let how =
        format!("this launch is large, so the lengths of short loops are compiled in: {values}");
    kernel.applied(kernel.span, "specialised", how);
    granum_passes::simplify_fully(kernel);
}

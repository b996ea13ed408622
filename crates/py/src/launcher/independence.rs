//! Decides whether a plain loop of a whole function may run as a launch, with these arguments.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use granum_ir::Launch;
use granum_passes::analysis::dependence::{Accesses, Arguments, Test};
use granum_runtime::Array;
use granum_schedule::Plan;

use super::races::{memory, overlaps};

/// A test that takes more of the solver's steps than this would cost more than a launch gains.
const MOST_STEPS: u64 = 2000;

pub struct Independence {
    accesses: Accesses,
    /// Whether the trips are independent in every launch with separate arrays and no negative index.
    is_usual: bool,
    /// Set once a test has failed for separate arrays, since later ones probably would.
    has_given_up: AtomicBool,
}

impl Independence {
    pub fn new(plan: &Plan) -> Self {
        let accesses = Accesses::of_range(plan.kernel());
        let is_usual = Test::new(&accesses, None).first_conflict().is_none();
        Self { accesses, is_usual, has_given_up: AtomicBool::new(false) }
    }

    pub fn holds(&self, plan: &Plan, launch: &Launch, arrays: &[Array]) -> bool {
        let Launch { space, inputs, overlapping, .. } = launch;
        if *overlapping && !overlaps(plan, arrays).is_empty() {
            return false;
        }
        if self.is_usual && space.bounds.iter().all(|&(begin, _)| begin >= 0) {
            return true;
        }
        if self.has_given_up.load(Relaxed) {
            return false;
        }
        let arrays = Vec::from_iter(arrays.iter().map(memory));
        let arguments = Arguments { space, inputs, arrays: &arrays, overlaps: &[] };
        let mut test = Test::new(&self.accesses, Some(arguments));
        let holds = test.first_conflict().is_none() && test.work() <= MOST_STEPS;
        self.has_given_up.store(!holds, Relaxed);
        holds
    }
}

//! Finds races between the iterations of a range. When in doubt it says nothing.
//!
//! The dependence test says which accesses meet. Many meetings do no harm, such as a flag that
//! every iteration sets to 1, and those that data decides can only be judged by their form
//! (`patterns`).
//!
//! [`Races::of`] rules out, once per translation, the pairs of accesses that no launch can bring
//! together. Most kernels have none left. The rest are tested on a launch's own numbers, so that a
//! warning is about iterations that really meet.

mod patterns;
mod report;

use granum_ir::{Diagnostic, ExprId, Kernel, Space};
use rustc_hash::FxHashSet;

use crate::analysis::dependence::{
    Access, AccessKind, Accesses, Arguments, Axes, Dependence, Doubt, Test,
};
use patterns::{Update, move_together, selects_class, singles_out};
use report::Race;

#[derive(Debug)]
pub struct Races {
    accesses: Accesses,
    /// Of the arrays.
    names: Vec<String>,
    stores: Vec<Store>,
    /// The pairs that may meet even if arrays are distinct and the range has no negative index.
    suspects: Vec<Pair>,
}

/// A store that is not atomic.
#[derive(Clone, Copy, Debug)]
struct Store {
    number: usize,
    value: ExprId,
    update: Option<Update>,
    /// Whether no load from its array comes before it.
    is_ahead_of_loads: bool,
}

/// A store, and the number of a load or of that store again.
type Pair = (Store, usize);

impl Races {
    /// For a kernel that has been [optimised](crate::optimise).
    pub fn of(kernel: &Kernel) -> Self {
        let accesses = Accesses::of_range(kernel);
        let (mut stores, mut loaded) = (Vec::new(), FxHashSet::default());
        for (number, access) in accesses.list.iter().enumerate() {
            match access.kind {
                AccessKind::Store(value) => stores.push(Store {
                    number,
                    value,
                    update: Update::of(&accesses, access, value),
                    is_ahead_of_loads: !loaded.contains(&access.array),
                }),
                _ => _ = loaded.insert(access.array),
            }
        }
        let names = kernel.arrays.iter().map(|(_, array)| array.name.clone()).collect();
        let mut races = Self { accesses, names, stores, suspects: Vec::new() };
        races.suspects = races.find_suspects();
        races
    }

    /// Whether iterations may meet even in arrays that do not overlap.
    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// A quick test. If it is false, [`Self::find`] finds nothing.
    pub fn are_possible(&self, space: &Space, arrays_overlap: bool) -> bool {
        !self.suspects.is_empty() || any_pair_can_meet(space, arrays_overlap)
    }

    /// The warnings for a launch, at most one per array, and the [work](Test::work) they took.
    pub fn find(&self, arguments: Arguments) -> (Vec<Diagnostic>, u64) {
        let test = Test::new(&self.accesses, Some(arguments));
        let mut judge = Judge { accesses: &self.accesses, stores: &self.stores, test };
        let needs_all = any_pair_can_meet(arguments.space, !arguments.overlaps.is_empty());
        let pairs: Box<dyn Iterator<Item = Pair>> = match needs_all {
            true => Box::new(self.pairs()),
            false => Box::new(self.suspects.iter().copied()),
        };
        let (mut warnings, mut reported) = (Vec::new(), FxHashSet::default());
        for (store, other) in pairs {
            let written = &self.accesses.list[store.number];
            if judge.test.is_exhausted() {
                break;
            }
            if !reported.contains(&written.array)
                && let Some(race) = judge.race(store, other)
            {
                reported.insert(written.array);
                warnings.push(race.report(written, &self.accesses.list[other], &self.names));
            }
        }
        (warnings, judge.test.work())
    }

    /// Every pair that could race, those that give the most telling warning first.
    fn pairs(&self) -> impl Iterator<Item = Pair> {
        let with_loads = |store: Store| {
            let loads = self.accesses.list.iter().enumerate();
            let loads = loads.filter(|(_, access)| access.kind == AccessKind::Load);
            loads.map(move |(number, _)| (store, number))
        };
        let stores = self.stores.iter().copied();
        let leading = stores.clone().filter(|store| store.is_ahead_of_loads);
        let updates = stores.clone().filter_map(|store| Some((store, store.update?.load)));
        let later = stores.clone().filter(|store| !store.is_ahead_of_loads).flat_map(with_loads);
        (leading.flat_map(with_loads))
            .chain(updates)
            .chain(later.filter(|(store, load)| store.update.is_none_or(|it| it.load != *load)))
            .chain(stores.map(|store| (store, store.number)))
    }

    fn find_suspects(&self) -> Vec<Pair> {
        let (list, mut test) = (&self.accesses.list, Test::new(&self.accesses, None));
        let mut suspects = Vec::new();
        for (store, other) in self.pairs() {
            let (first, second) = (&list[store.number], &list[other]);
            if test.is_exhausted() {
                break;
            }
            if test.between(first, second) != Dependence::Independent {
                suspects.push((store, other));
            }
        }
        suspects
    }
}

/// Whether a launch breaks what the search for suspects supposed.
fn any_pair_can_meet(space: &Space, arrays_overlap: bool) -> bool {
    arrays_overlap || space.bounds.iter().any(|bounds| bounds.0 < 0)
}

struct Judge<'a> {
    accesses: &'a Accesses,
    stores: &'a [Store],
    test: Test<'a>,
}

impl Judge<'_> {
    fn race(&mut self, store: Store, other: usize) -> Option<Race> {
        match store.update {
            _ if other == store.number => self.overwrites(store).then_some(Race::Overwrite),
            Some(update) if update.load == other && self.loses_updates(store, update) => {
                Some(match update.is_extreme {
                    _ if self.is_reset_first(store) => Race::WorkArray,
                    true => Race::Extreme,
                    false => Race::Update,
                })
            }
            _ => self.disturbs(store, other),
        }
    }

    fn loses_updates(&mut self, store: Store, update: Update) -> bool {
        let Accesses { list, symbols, .. } = self.accesses;
        let written = &list[store.number];
        let place = symbols.joint_origin(&written.subscripts);
        let is_chosen = place.varies && selects_class(symbols, written.guard);
        let is_likely = match self.test.between(written, written) {
            Dependence::Independent => false,
            Dependence::Dependent => true,
            Dependence::Unknown(Doubt::Guard) => !is_chosen,
            // As in a histogram: nothing in the subscripts or the guard keeps iterations apart.
            Dependence::Unknown(_) => {
                (update.uses_value || update.is_extreme)
                    && place.distinguishes != self.accesses.all_axes()
                    && !is_chosen
                    && !singles_out(symbols, written.guard)
            }
        };
        is_likely && (update.uses_value || self.value_axes(store) != 0)
    }

    /// Whether each iteration starts by storing in a shared part of the array, as in `t[0] = 0`.
    fn is_reset_first(&mut self, store: Store) -> bool {
        let list = &self.accesses.list;
        let mut leading = self.stores.iter().filter(|it| it.is_ahead_of_loads);
        let first = leading.find(|it| list[it.number].array == list[store.number].array);
        first.is_some_and(|it| self.meets_itself(&list[it.number], self.accesses.all_axes()))
    }

    /// The race in which a store changes what a load of another iteration sees.
    fn disturbs(&mut self, store: Store, number: usize) -> Option<Race> {
        let Accesses { list, symbols, .. } = self.accesses;
        let (written, load) = (&list[store.number], &list[number]);
        let is_read_back = store.is_ahead_of_loads && written.array == load.array;
        let is_certain = match self.test.between(written, load) {
            Dependence::Independent => return None,
            Dependence::Dependent => true,
            Dependence::Unknown(Doubt::Guard) => false,
            Dependence::Unknown(_) => {
                return (is_read_back && self.overwrites(store)).then_some(Race::WorkArray);
            }
        };
        if !is_certain && [written, load].iter().any(|it| selects_class(symbols, it.guard)) {
            return None;
        }
        if self.meets_itself(written, self.accesses.all_axes()) {
            // Iterations that all store the same value, such as a flag, may do so in any order.
            if !self.meets_itself(written, self.value_axes(store)) {
                return None;
            }
            if is_read_back {
                return Some(Race::WorkArray);
            }
            if (written.array, &written.subscripts) == (load.array, &load.subscripts) {
                return Some(Race::Update);
            }
        }
        if self.are_both_sums(store, number) {
            return Some(Race::Update);
        }
        // Floyd and Warshall's algorithm, for one, never changes the row that all iterations read.
        let may_keep_value = !is_certain || store.update.is_some_and(|update| update.is_extreme);
        (!may_keep_value || move_together(self.accesses, written, load)).then_some(Race::Neighbour)
    }

    /// Whether a store and a load are parts of two updates, as in `a[i] += x; a[i + 1] += y`.
    fn are_both_sums(&self, store: Store, load: usize) -> bool {
        let sum = |store: &Store| store.update.filter(|it| it.uses_value && !it.is_extreme);
        let list = &self.accesses.list;
        sum(&store).is_some()
            && list[store.number].array == list[load].array
            && self.stores.iter().filter_map(sum).any(|update| update.load == load)
    }

    /// Whether the value stored changes along an axis that the subscripts leave out.
    fn overwrites(&mut self, store: Store) -> bool {
        let written = &self.accesses.list[store.number];
        let place = self.accesses.symbols.joint_origin(&written.subscripts);
        let axes = self.value_axes(store) & !place.influences;
        self.test.along(axes, written, written) == Dependence::Dependent
    }

    fn value_axes(&self, store: Store) -> Axes {
        self.accesses.symbols.origin(store.value).influences
    }

    fn meets_itself(&mut self, access: &Access, axes: Axes) -> bool {
        let dependence = self.test.along(axes, access, access);
        matches!(dependence, Dependence::Dependent | Dependence::Unknown(Doubt::Guard))
    }
}

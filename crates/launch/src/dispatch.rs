//! One launch of a module, and the calls that carry it out.

use smallvec::SmallVec;

/// The compiler's side of one launch over a range that is not empty.
pub trait Launch {
    /// Says how many elements into its buffer an array starts. Until then, it counts from the
    /// array's lowest address.
    fn set_offset(&mut self, array: usize, offset: i64);

    /// Lays out the launch to use status slot number `slot` and, on the CPU schedule, at most
    /// `workers` threads. Results do not depend on `workers`. An error says what does not fit.
    fn dispatch(&self, slot: usize, workers: usize) -> Result<Dispatch, String>;

    /// Whether the launch cannot fail, writes every element of the array and reads none.
    fn overwrites(&self, array: usize) -> bool;

    /// Visits each number that may set the amount of work, in the same order at every launch.
    fn sizes(&self, visit: &mut dyn FnMut(f32));

    /// Whether the iterations must run one at a time.
    fn is_serial(&self) -> bool;

    /// Whether one iteration may take any time at all, whatever earlier launches took.
    fn is_unbounded(&self) -> bool;
}

#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    pub words: SmallVec<[u64; 64]>,
    /// Each starts when the one before has ended.
    pub steps: SmallVec<[Step; 2]>,
    pub workspace_words: usize,
    /// How many of those are room for work arrays, which kernels may never touch.
    pub work_words: usize,
    /// How many words at the start of the workspace hold results.
    pub result_words: usize,
    pub local_bytes: usize,
    /// Other forms of the kernel, which give the same bits and may be faster.
    pub alternatives: SmallVec<[Alternative; 2]>,
}

/// How to select another form.
#[derive(Clone, Copy, Debug)]
pub enum Alternative {
    /// Set the word at this position to 1.
    Word(usize),
    /// Call this entry of the module.
    Entry(usize),
}

impl Dispatch {
    /// Form 0 is the one that it has, and the alternatives follow.
    pub fn take_form(&mut self, form: usize) {
        match form.checked_sub(1).and_then(|it| self.alternatives.get(it)) {
            Some(&Alternative::Word(position)) => self.words[position] = 1,
            Some(&Alternative::Entry(entry)) => {
                self.steps.iter_mut().for_each(|it| it.entry = entry)
            }
            None => {}
        }
    }
}

/// One call of a kernel function, with OpenCL's global and local sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub entry: usize,
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// The step is `global[0]` workers that take blocks from the status slot and never ask for
    /// their ids. As many launches of one work-item each, on any threads, do the same.
    pub is_pool: bool,
    /// Fewer work-groups do the same work, and it is fastest if all of them run at once.
    pub is_one_wave: bool,
}

impl Step {
    /// A single work-item of the first entry.
    pub const ONE_ITEM: Self =
        Self { entry: 0, global: [1; 3], local: [1; 3], is_pool: false, is_one_wave: false };
}

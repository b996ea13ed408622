//! One kernel on one device: picks the variant for each launch, builds it once, and hands it to
//! the device's engine.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use granum_codegen::{Plan, Program, Variant, status};
use granum_ir::{Const, Kernel, Launch, Space, Stmt, StmtKind};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::build::{Build, Built};
use crate::device::Engine;
use crate::driver::KeepSignals;
use crate::packing::Packing;
use crate::shared::History;
use crate::{Array, Device, Error, Host, process, stats};

/// The parts of each accumulator, in order.
pub(crate) type Results = SmallVec<[Const; 2]>;

/// A kernel, and the programs built from it for one device.
pub struct Launcher {
    device: &'static Device,
    plan: Arc<Plan>,
    has_while_loop: bool,
    variants: Mutex<Variants>,
}

#[derive(Default)]
struct Variants {
    all: HashMap<Variant, Arc<Executable>>,
    /// The latest launches that differed, newest first. Repeating one skips the bounds proof.
    recent: Vec<(Launch, Arc<Executable>)>,
}

const RECENT_LAUNCHES: usize = 4;

struct Executable {
    program: Program,
    build: Arc<Build>,
    history: Mutex<History>,
}

/// What an engine is asked to run. The range is not empty, and the arrays are aligned.
pub(crate) struct Work<'a> {
    pub plan: &'a Arc<Plan>,
    pub program: &'a Program,
    pub built: &'a Built,
    pub history: &'a Mutex<History>,
    /// Offsets count from the start of each array's span.
    pub launch: &'a mut Launch,
    pub arrays: &'a [Array],
    pub may_loop_for_ever: bool,
}

impl Work<'_> {
    pub fn name(&self) -> Option<&str> {
        Some(&self.plan.kernel().name)
    }
}

/// What a launch printed. Engines leave it to be delivered after they have let go of the device.
#[derive(Default)]
pub(crate) struct Printed {
    pub records: Vec<status::Record>,
    pub is_cut: bool,
}

impl Printed {
    /// `words` is the start of the output buffer, and `length` the room that the kernel asked for.
    pub fn new(words: &[u64], length: u64) -> Self {
        Self { records: status::output(words), is_cut: length > words.len() as u64 }
    }
}

impl Launcher {
    /// Builds nothing yet.
    pub fn new(device: &'static Device, kernel: Kernel) -> Self {
        let is_while_loop = |statement: &Stmt| matches!(statement.kind, StmtKind::Loop { .. });
        let has_while_loop = granum_ir::contains(&kernel.body, &is_while_loop);
        let plan = Arc::new(Plan::new(kernel, device.target().clone()));
        Self { device, plan, has_while_loop, variants: Mutex::default() }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Runs the kernel, and returns the parts of each accumulator, in order.
    ///
    /// # Safety
    /// Every array must describe live memory. After [`Error::Abandoned`] it must stay so for ever.
    pub unsafe fn launch(
        &self,
        space: Space,
        inputs: SmallVec<[Const; 8]>,
        arrays: &[Array],
        host: &mut dyn Host,
    ) -> Result<Results, Error> {
        process::refuse_if_forked()?;
        let is_forbidden = |&array: &usize| arrays[array].is_read_only && self.plan.writes(array);
        if let Some(array) = (0..arrays.len()).find(is_forbidden) {
            return Err(Error::ReadOnly { array });
        }
        let packing = self.pack(arrays)?;
        let mut launch = self.describe(space, inputs, &packing.arrays);
        let executable = self.executable(&launch)?;
        let Executable { program, build, history } = &*executable;
        if launch.space.size() == 0 {
            stats::LAUNCHES.fetch_add(1, Relaxed);
            return Ok(program.results(&[]));
        }
        let busy = process::Busy::new();
        // A driver may leave some compiling to the first launch.
        let _signals = (!build.is_done()).then(KeepSignals::new);
        let built = build.get(self.device, self.plan.kernel(), program, host)?;
        stats::LAUNCHES.fetch_add(1, Relaxed);

        let (plan, arrays) = (&self.plan, &*packing.arrays);
        let work = Work {
            plan,
            program,
            built,
            history,
            launch: &mut launch,
            arrays,
            may_loop_for_ever: self.has_while_loop,
        };
        let mut printed = Printed::default();
        // SAFETY: the caller vouches for its arrays, and `packing` keeps their stand-ins.
        let outcome = unsafe {
            packing.gather(plan, host)?;
            let outcome = match &self.device.engine {
                Engine::Shared(engine) => engine.run(work, &mut printed, host),
                Engine::Discrete(engine) => engine.run(work, &mut printed, host),
            };
            outcome.inspect(|_| packing.scatter(plan))
        };
        if printed.is_cut || !printed.records.is_empty() {
            host.print(plan.kernel(), printed.records, printed.is_cut);
        }
        if let Err(Error::Abandoned) = outcome {
            std::mem::forget((packing, executable, busy));
        }
        outcome
    }

    /// The OpenCL C that this launch would use.
    pub fn source(
        &self,
        space: Space,
        inputs: SmallVec<[Const; 8]>,
        arrays: &[Array],
    ) -> Result<String, Error> {
        let launch = self.describe(space, inputs, &self.pack(arrays)?.arrays);
        Ok(self.executable(&launch)?.program.source.clone())
    }

    fn pack<'a>(&self, arrays: &'a [Array]) -> Result<Packing<'a>, Error> {
        Packing::new(arrays, &self.plan, !self.device.target().shares_memory)
    }

    fn describe(&self, space: Space, inputs: SmallVec<[Const; 8]>, arrays: &[Array]) -> Launch {
        let overlapping = (0..arrays.len()).any(|first| {
            let is_written = self.plan.writes(first);
            (is_written && arrays[first].may_overlap_itself())
                || (0..first).any(|second| {
                    (is_written || self.plan.writes(second))
                        && arrays[first].may_overlap(&arrays[second])
                })
        });
        Launch { space, inputs, arrays: arrays.iter().map(Array::layout).collect(), overlapping }
    }

    fn executable(&self, launch: &Launch) -> Result<Arc<Executable>, Error> {
        let Variants { all, recent } = &mut *self.variants.lock();
        if let Some((_, known)) = recent.iter().find(|(seen, _)| has_same_variant(seen, launch)) {
            return Ok(known.clone());
        }
        let variant = self.plan.variant(launch);
        let executable = match all.get(&variant) {
            Some(known) => known.clone(),
            None => {
                let program = self.plan.program(&variant)?;
                let build = self.device.builds.find(self.device.found, &program);
                let executable = Arc::new(Executable { program, build, history: Mutex::default() });
                all.entry(variant).or_insert(executable).clone()
            }
        };
        recent.truncate(RECENT_LAUNCHES - 1);
        recent.insert(0, (launch.clone(), executable.clone()));
        Ok(executable)
    }
}

/// Compares all that [`Plan::variant`] looks at.
fn has_same_variant(first: &Launch, second: &Launch) -> bool {
    let mut inputs = first.inputs.iter().zip(&second.inputs);
    let mut arrays = first.arrays.iter().zip(&second.arrays);
    (&first.space, first.overlapping) == (&second.space, second.overlapping)
        && inputs.all(|(first, second)| first == second || first.ty().is_float())
        && arrays.all(|(first, second)| {
            first.extents == second.extents && first.strides == second.strides
        })
}

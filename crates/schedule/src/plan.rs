//! A kernel prepared for one target, and the few variants of it that launches pick from.

use granum_ir::{ArrayLayout, Block, Kernel, Launch, Layout, Scalar, Span};
use granum_launch::{Schedule, Target};
use granum_passes::analysis::{Coverage, Proof, TripBound, written_arrays};
use granum_passes::{self as passes, simplify};

use crate::context::{Context, Unfit};
use crate::float64::{self, Float64};
use crate::lower::{self, Builder, Lowered};
use crate::program::{Geometry, Program};
use crate::short_loops::{self, Constants, ShortLoops};
use crate::work::Work;
use crate::{cpu, explain, gpu};
use granum_passes::program::WorkBound;

#[derive(Debug)]
pub struct Plan {
    kernel: Kernel,
    target: Target,
    proof: Proof,
    /// By position in `Launch::arrays`.
    written: Vec<bool>,
    coverage: Coverage,
    trip_bound: TripBound,
    short_loops: ShortLoops,
    work: Option<WorkBound>,
    float64: Float64,
}

/// What generated code may assume about a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    schedule: Schedule,
    /// Every check that a proof could remove is known to pass.
    is_proved: bool,
    is_serial: bool,
    layout: Layout,
    constants: Constants,
    /// Whether the words that hold a narrow array may reach into memory that is not granum's. The
    /// runtime knows, so [`Plan::variant`] leaves it false.
    pub has_partial_words: bool,
    /// On the GPU schedule.
    team: Option<gpu::TeamRequest>,
    /// Which of its schedule's refinements it has instead of the usual forms.
    refinement: Option<usize>,
}

impl Variant {
    /// A variant that is faster for this launch, though too few need it to build it unasked.
    /// `program` is this one's.
    pub fn refined(&self, program: &Program, launch: &Launch) -> Option<Self> {
        program.refinement(launch).map(|which| Self { refinement: Some(which), ..self.clone() })
    }
}

/// What a schedule has decided.
enum Choice {
    Cpu(Box<cpu::Choice>),
    Gpu(Box<gpu::Choice>),
}

impl Plan {
    pub fn new(kernel: Kernel, target: Target) -> Self {
        granum_ir::on_large_stack(|| Self::analyse(kernel, target))
    }

    fn analyse(mut kernel: Kernel, target: Target) -> Self {
        let written = written_arrays(&kernel.body);
        let mut flags = vec![false; kernel.input_arrays().count()];
        kernel
            .input_arrays()
            .for_each(|(array, position)| flags[position] |= written.contains(&array));
        passes::optimise(&mut kernel);
        let float64 =
            if target.has_float64 { Float64::Unchanged } else { float64::remove(&mut kernel) };
        lower::add_scratch_failures(&mut kernel);
        if log::log_enabled!(log::Level::Info) {
            float64::log_needless(&kernel);
        }
        let (proof, coverage) = (Proof::prepare(&kernel), Coverage::of(&mut kernel));
        let (trip_bound, work) = (TripBound::of(&kernel), WorkBound::of(&kernel));
        let short_loops = ShortLoops::of(&mut kernel);
        Self {
            kernel,
            target,
            trip_bound,
            short_loops,
            work,
            proof,
            written: flags,
            coverage,
            float64,
        }
    }

    /// The first line that computes in float32 only because the device has no float64.
    pub fn loses_precision_at(&self) -> Option<Span> {
        if let Float64::Replaced(span) = self.float64 { Some(span) } else { None }
    }

    /// The kernel, with the messages and sources of the one given.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    pub(crate) fn trip_bound(&self) -> &TripBound {
        &self.trip_bound
    }

    /// Whether a launch may write this entry of [`Launch::arrays`]. The same on every target.
    pub fn writes(&self, array: usize) -> bool {
        self.written[array]
    }

    /// Whether this launch cannot fail, writes every element of the array and reads none,
    /// given that it overlaps no other.
    pub fn overwrites(&self, array: usize, launch: &Launch) -> bool {
        self.coverage.is_whole(array, launch) && self.cannot_fail(launch)
    }

    pub fn cannot_fail(&self, launch: &Launch) -> bool {
        self.proof.is_complete() && self.is_proved(launch, self.target.schedule)
    }

    /// Whether the work arrays of all threads, if any, are sure to fit in the workspace.
    pub fn has_small_work_arrays(&self, launch: &Launch) -> bool {
        self.work.as_ref().is_none_or(|bound| bound.bytes(launch).most <= SMALL_WORK_BYTES)
    }

    fn is_proved(&self, launch: &Launch, schedule: Schedule) -> bool {
        let most_threads = if schedule == Schedule::Gpu { self.target.max_group_size } else { 1 };
        self.proof.holds(&self.kernel, launch, most_threads as u32)
    }

    /// The fastest variant that is right for `launch`. This runs the bounds proof, which takes
    /// microseconds. It depends on nothing else, and on no float input or array offset.
    pub fn variant(&self, launch: &Launch) -> Variant {
        let space = &launch.space;
        // Threads that wait for each other need a work-group, and one thread needs none.
        let schedule = match space.team {
            Some(team) if team.threads.is_some_and(|threads| threads > 1) => Schedule::Gpu,
            _ if space.serial => Schedule::Cpu,
            _ => self.target.schedule,
        };
        let is_gpu = schedule == Schedule::Gpu;
        let layout = Layout {
            is_disjoint: !launch.overlapping,
            is_narrow: is_gpu
                && !self.kernel.has_work_arrays()
                && space.size() < NARROW_LIMIT
                && launch.arrays.iter().all(is_narrow),
            unit_axes: launch.arrays.iter().map(unit_axis).collect(),
        };
        Variant {
            schedule,
            is_proved: self.is_proved(launch, schedule),
            is_serial: space.serial,
            layout,
            constants: self.short_loops.constants(&self.kernel, launch),
            has_partial_words: false,
            refinement: None,
            team: space
                .team
                .filter(|_| is_gpu)
                .map(|shape| gpu::TeamRequest::of(shape, &self.target)),
        }
    }

    pub fn program(&self, variant: &Variant) -> Result<Program, Unfit> {
        granum_ir::on_large_stack(|| {
            let (lowered, geometry) = self.lower(variant)?;
            explain::log(&lowered.kernel);
            let work = self.work.clone().map(|bound| Work::new(bound, &self.target));
            Ok(Program::new(lowered, geometry, work, &self.target))
        })
    }

    /// For each loop, on the user's own lines, what is done with it and what stands in the way.
    pub fn explain(&self, variant: &Variant) -> Result<String, Unfit> {
        granum_ir::on_large_stack(|| {
            let (context, body, _) = self.choose(variant)?;
            Ok(explain::render(&context.kernel, &body, variant.schedule))
        })
    }

    /// The low IR, as text.
    pub fn low_ir(&self, variant: &Variant) -> Result<String, Unfit> {
        granum_ir::on_large_stack(|| Ok(self.lower(variant)?.0.module.to_string()))
    }

    fn lower(&self, variant: &Variant) -> Result<(Lowered, Geometry), Unfit> {
        let (context, body, choice) = self.choose(variant)?;
        let mut builder = Builder::new(context, variant.schedule, &body);
        let geometry = match choice {
            Choice::Cpu(choice) => Geometry::Cpu(cpu::lower(&mut builder, &choice)),
            Choice::Gpu(choice) => Geometry::Gpu(gpu::lower(&mut builder, &choice)),
        };
        Ok((builder.finish(), geometry))
    }

    /// Specialises the kernel and lets the schedule decide. Also gives the body that it was given.
    fn choose(&self, variant: &Variant) -> Result<(Context<'_>, Block, Choice), Unfit> {
        if let Float64::Refused(unfit) = &self.float64 {
            return Err(unfit.clone());
        }
        if !self.target.has_int64_atomics {
            lower::refuse_wide_atomics(&self.kernel)?;
        }
        let mut kernel = Kernel { layout: variant.layout.clone(), ..self.kernel.clone() };
        if variant.is_proved {
            self.proof.apply(&mut kernel);
        } else {
            let why = "an index may be negative or out of range in this launch, so all are checked";
            kernel.remark(kernel.span, "proved in bounds", Err(why.to_owned()));
        }
        if !variant.constants.is_empty() {
            short_loops::substitute(&mut kernel, &variant.constants);
        }
        if !variant.layout.is_disjoint {
            let why = "one that is written may overlap another, which rules out most loop passes";
            kernel.remark(kernel.span, "given separate arrays", Err(why.to_owned()));
        }
        if variant.schedule == Schedule::Cpu {
            passes::run(&mut kernel, "one thread", simplify::assume_one_thread);
            passes::run(&mut kernel, "serialise teams", simplify::serialise_teams);
        }
        // A GPU has no shorter arithmetic, and would cut each result down.
        let narrowest = if variant.schedule == Schedule::Cpu { Scalar::I16 } else { Scalar::I32 };
        passes::specialise(&mut kernel, narrowest);

        if variant.schedule == Schedule::Cpu {
            passes::run_and_simplify(&mut kernel, "if-convert", passes::loops::convert_stores);
            passes::run_and_simplify(&mut kernel, "forward", passes::loops::forward_stores);
            passes::run(&mut kernel, "shorten recurrences", passes::loops::shorten_recurrences);
        }
        let body = std::mem::take(&mut kernel.body);
        let Variant { is_serial, has_partial_words, .. } = *variant;
        let mut context = Context { kernel, target: &self.target, is_serial, has_partial_words };
        let choice = match variant.schedule {
            Schedule::Cpu => Choice::Cpu(cpu::choose(&mut context, body.clone()).into()),
            Schedule::Gpu => {
                let choice = gpu::choose(&mut context, body.clone(), variant.team)?;
                Choice::Gpu(match variant.refinement {
                    Some(which) => choice.into_refinement(which).into(),
                    None => choice.into(),
                })
            }
        };
        Ok((context, body, choice))
    }
}

/// For each thread.
const SMALL_WORK_BYTES: u64 = 4 << 20;

/// Leaves room for a work-item's last stride past the end.
const NARROW_LIMIT: u64 = (1 << 31) - (1 << 26);

fn is_narrow(layout: &ArrayLayout) -> bool {
    let reach = |(&extent, stride): (&i64, &i64)| {
        (extent as u64).saturating_mul(stride.unsigned_abs().max(1))
    };
    layout.extents.iter().zip(&layout.strides).map(reach).fold(0, u64::saturating_add)
        < NARROW_LIMIT
}

/// An axis with one element or none has any stride, so small arrays share the code of large ones.
fn unit_axis(layout: &ArrayLayout) -> Option<u8> {
    let mut axes = (0..layout.extents.len()).rev();
    let axis = (axes.clone().find(|&axis| layout.strides[axis] == 1))
        .or_else(|| axes.find(|&axis| layout.extents[axis] <= 1));
    axis.map(|axis| axis as u8)
}

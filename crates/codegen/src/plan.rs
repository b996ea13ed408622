//! A kernel prepared for one target, and the few variants of it that launches pick from.

mod float32;
mod float64;

use granum_ir::{ArrayId, ArrayLayout, Kernel, Launch, Scalar, Span, Storage};
use granum_passes::{self as passes, Coverage, Proof, TripBound};
use smallvec::SmallVec;

use self::float64::Float64;
use crate::c::Printer;
use crate::{Program, Schedule, Target, Unfit, cpu, gpu};

#[derive(Debug)]
pub struct Plan {
    kernel: Kernel,
    target: Target,
    proof: Proof,
    /// By position in `Launch::arrays`.
    written: Vec<bool>,
    coverage: Coverage,
    trip_bound: TripBound,
    float64: Float64,
}

/// What generated code may assume about a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub(crate) schedule: Schedule,
    /// Every check that a proof could remove is known to pass.
    pub(crate) is_proved: bool,
    pub(crate) overlapping: bool,
    pub(crate) is_serial: bool,
    /// The size of the range and every element's offset fit in 32 bits. Never set on the CPU.
    pub(crate) is_narrow: bool,
    /// Whether the words that hold a narrow array may reach into memory that is not granum's. The
    /// runtime knows, so [`Plan::variant`] leaves it false.
    pub has_partial_words: bool,
    /// For each input array, the axis along which its elements are adjacent.
    unit_axes: SmallVec<[Option<u8>; 16]>,
    /// The choices of the GPU schedule.
    pub(crate) gpu: gpu::Variant,
}

impl Variant {
    pub(crate) fn unit_axis(&self, kernel: &Kernel, array: ArrayId) -> Option<usize> {
        match kernel.arrays[array].storage {
            Storage::Input(position) => self.unit_axes[position].map(usize::from),
            _ => kernel.arrays[array].rank.checked_sub(1),
        }
    }
}

impl Plan {
    pub fn new(kernel: Kernel, target: Target) -> Self {
        granum_ir::on_large_stack(|| Self::analyse(kernel, target))
    }

    fn analyse(mut kernel: Kernel, target: Target) -> Self {
        let written = passes::written_arrays(&kernel.body);
        let mut flags = vec![false; kernel.input_arrays().count()];
        kernel
            .input_arrays()
            .for_each(|(array, position)| flags[position] |= written.contains(&array));
        passes::optimise(&mut kernel);
        let float64 =
            if target.has_float64 { Float64::Unchanged } else { float64::remove(&mut kernel) };
        crate::c::add_scratch_failures(&mut kernel);
        if log::log_enabled!(log::Level::Info) {
            float64::log_needless(&kernel);
        }
        let (proof, coverage) = (Proof::prepare(&kernel), Coverage::of(&mut kernel));
        let trip_bound = TripBound::of(&kernel);
        Self { kernel, target, trip_bound, proof, written: flags, coverage, float64 }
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
        self.coverage.is_whole(array, launch)
            && self.proof.is_complete()
            && self.is_proved(launch, self.target.schedule)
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
        Variant {
            schedule,
            is_proved: self.is_proved(launch, schedule),
            overlapping: launch.overlapping,
            is_serial: space.serial,
            is_narrow: is_gpu && space.size() < NARROW_LIMIT && launch.arrays.iter().all(is_narrow),
            has_partial_words: false,
            unit_axes: launch.arrays.iter().map(unit_axis).collect(),
            gpu: if is_gpu {
                gpu::Variant::of(&self.target, launch)
            } else {
                gpu::Variant::default()
            },
        }
    }

    pub fn program(&self, variant: &Variant) -> Result<Program, Unfit> {
        granum_ir::on_large_stack(|| self.generate(variant))
    }

    fn generate(&self, variant: &Variant) -> Result<Program, Unfit> {
        if let Float64::Refused(unfit) = &self.float64 {
            return Err(unfit.clone());
        }
        if !self.target.has_int64_atomics {
            crate::c::refuse_wide_atomics(&self.kernel)?;
        }
        let mut kernel = self.kernel.clone();
        if variant.is_proved {
            self.proof.apply(&mut kernel);
        }
        if variant.schedule == Schedule::Cpu {
            passes::flatten_teams(&mut kernel);
        }
        // A GPU has no shorter arithmetic, and would cut each result down.
        let narrowest = if variant.schedule == Schedule::Cpu { Scalar::I16 } else { Scalar::I32 };
        passes::specialise(&mut kernel, variant.overlapping, narrowest);
        let (printer, body) = Printer::new(kernel, &self.target, variant);
        match variant.schedule {
            Schedule::Cpu => Ok(cpu::generate(printer, body)),
            Schedule::Gpu => gpu::generate(printer, body),
        }
    }
}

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

//! The compiler's side of the interface that the runtime sees.

use granum_ir::Launch;
use granum_launch::Dispatch;

use crate::plan::Plan;
use crate::program::Program;

impl granum_launch::Kernel for Plan {
    fn name(&self) -> &str {
        &self.kernel().name
    }

    fn place(&self) -> (&str, u32) {
        let kernel = self.kernel();
        let source = &kernel.sources[kernel.span.source];
        (&source.filename, source.line_of(kernel.span.start))
    }

    fn writes(&self, array: usize) -> bool {
        Plan::writes(self, array)
    }
}

/// A launch, with the program that was chosen for it.
pub struct Planned<'a> {
    pub plan: &'a Plan,
    pub program: &'a Program,
    pub launch: Launch,
}

impl granum_launch::Launch for Planned<'_> {
    fn set_offset(&mut self, array: usize, offset: i64) {
        self.launch.arrays[array].offset = offset;
    }

    fn dispatch(&self, slot: usize, workers: usize) -> Result<Dispatch, String> {
        self.program.dispatch(&self.launch, slot, workers).map_err(|unfit| unfit.message)
    }

    fn overwrites(&self, array: usize) -> bool {
        self.plan.overwrites(array, &self.launch)
    }

    fn sizes(&self, visit: &mut dyn FnMut(f32)) {
        let Launch { space, inputs, arrays, .. } = &self.launch;
        visit(space.size() as f32);
        inputs.iter().for_each(|input| visit(input.as_f64() as f32));
        arrays.iter().flat_map(|array| &array.extents).for_each(|&extent| visit(extent as f32));
    }

    fn is_serial(&self) -> bool {
        self.launch.space.serial
    }

    fn is_unbounded(&self) -> bool {
        !self.plan.trip_bound().holds(&self.launch)
    }
}

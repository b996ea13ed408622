//! The CPU schedule.

mod geometry;

use granum_ir::Block;

pub(crate) use geometry::Geometry;

use crate::Program;
use crate::c::Printer;

pub(crate) fn generate(printer: Printer, _body: Block) -> Program {
    let geometry = Geometry {
        inner_axis: 0,
        lanes: 1,
        least_block: 1,
        parts: 0,
        is_scan: false,
        uses_scratch: false,
    };
    printer.finish(crate::program::Geometry::Cpu(geometry))
}

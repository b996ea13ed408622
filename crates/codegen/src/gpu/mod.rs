//! The GPU schedule.

use granum_ir::{Block, Kernel, Launch};

use crate::c::Printer;
use crate::program::NamedWords;
use crate::{Dispatch, Program, Target, Unfit};

/// The schedule's share of a [`crate::Variant`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {}

impl Variant {
    pub fn of(_kernel: &Kernel, _target: &Target, _launch: &Launch) -> Self {
        Self {}
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Geometry {}

impl Geometry {
    /// Fills in all of `dispatch` but its words.
    pub fn lay_out(&self, _launch: &Launch, _dispatch: &mut Dispatch) -> Result<NamedWords, Unfit> {
        Ok(NamedWords::new())
    }
}

pub(crate) fn generate(_printer: Printer, _body: Block) -> Result<Program, Unfit> {
    Err(Unfit { message: "the GPU schedule is not written yet".to_owned(), span: None })
}

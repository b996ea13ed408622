//! Builds a kernel function for each form that was chosen.

mod batch;
mod collectives;
mod look_back;
mod position;
mod predication;
mod register_tiles;
mod scan;
mod shared;
mod tiles;
mod total;
mod words;
mod work_item;

use super::choose::{Choice, Form};
use super::geometry::Geometry;
use super::tuning::group_size;
use crate::lower::Builder;

pub(crate) fn lower(b: &mut Builder, choice: &Choice) -> Geometry {
    let usual = form(b, &choice.usual);
    let mut geometry = usual.or_else(choice.other.as_ref().map(|other| form(b, other)));
    geometry.refinements = choice.refinements.iter().map(|form| form.shape().0).collect();
    // A large GPU leaves thousands of partial results, and a CPU too few to repay another kernel.
    if geometry.leaves_partial_results() && !b.target.shares_memory {
        let size = group_size(b.target);
        geometry.join_with(size, total::last_function(b, size));
    }
    geometry
}

fn form(b: &mut Builder, form: &Form) -> Geometry {
    let exchange_words = match form {
        Form::Tiles(tiles) => tiles::lower(b, tiles),
        Form::RegisterTiles(tiles) => register_tiles::lower(b, tiles),
        Form::Words(words) => words::lower(b, words),
        Form::Shared(shared) => shared::lower(b, shared),
        Form::Scan(scan) => scan::lower(b, scan),
    };
    let (shape, group_size) = form.shape();
    Geometry::new(&b.kernel, b.target, shape, group_size, exchange_words)
}

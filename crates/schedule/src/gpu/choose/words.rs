//! Kernels over 8- and 16-bit elements, which a work-item moves a word at a time.
//!
//! A load costs the same whatever its width. So a work-item takes a few runs of neighbouring
//! columns, loads the aligned words that hold all their inputs, and stores each run's results at
//! once. The last work-item of a row shifts back to overlap the one before, and stores only its own
//! part.

use granum_ir::{ArrayId, Block, Element, ExprId, Kernel, LocalId, Scalar};
use granum_passes::analysis::{Affine, input_accesses};
use granum_passes::loops::{self, Iteration, Stream};

use super::batches::{self, weight};
use super::register_tiles::legal_jam;
use crate::context::Context;
use crate::gpu::axes::{Grid, Side};
use crate::gpu::tuning::{MOST_RUNS, MOST_WORDS_WEIGHT, RUN, WARP, WIDEST_WINDOW, group_size};

pub(crate) struct Words {
    pub grid: Grid,
    /// For each run of places along each side: its first index, and how many of its places belong
    /// to the neighbour that it has moved back over.
    pub starts: Vec<Vec<[LocalId; 2]>>,
    pub windows: Vec<Window>,
    pub runs: Vec<WordRun>,
}

/// Neighbouring elements of an array that are loaded together.
pub(crate) struct Window {
    /// Its first element, and how many it has.
    pub first: Element,
    pub length: usize,
    /// That element's indices, with the constant along the contiguous axis apart.
    lines: Vec<Affine>,
    constant: i64,
}

/// Neighbouring iterations of one row.
pub(crate) struct WordRun {
    /// The buffers that `body` reads, each with its window and the constant of its first element.
    pub loads: Vec<(ArrayId, usize, i64)>,
    pub body: Block,
    /// The buffers that `body` fills, each with the element where it goes.
    pub stores: Vec<(ArrayId, Element)>,
    /// For each iteration, whether it is this work-item's to store.
    pub exists: Vec<ExprId>,
}

impl Words {
    pub fn of(cx: &mut Context, body: &Block) -> Option<Self> {
        let is_narrow = |it: &(_, &Element)| cx.kernel.element_bytes(it.1.array) < 4;
        input_accesses(&cx.kernel, body).iter().any(is_narrow).then_some(())?;
        let words = Self::try_for(cx, body.clone());
        let words = cx.attempt(cx.kernel.span, "moved in words", words)?;
        let how = format!("in a large launch, {RUN} neighbours share a load or a store");
        cx.remark("moved in words", Ok(how));
        Some(words)
    }

    fn try_for(cx: &mut Context, mut body: Block) -> Result<Self, String> {
        let (kernel, size) = (&mut cx.kernel, group_size(cx.target).min(4 * WARP));
        let (axes, most_runs) =
            (batches::axes(kernel, &body), MOST_WORDS_WEIGHT / RUN / weight(kernel, &body));
        if cx.has_partial_words {
            return Err("an array does not start and end at whole words".to_owned());
        }
        let jam = legal_jam(kernel, &body)?;
        let (column, position) =
            (kernel.indices[axes.inner()], kernel.add_local("place", Scalar::I64));
        let place = kernel.read(position);
        let streams = loops::coalesce(kernel, &mut body, column, (place, RUN))?;
        let is_narrow = |stream: &Stream| kernel.element_bytes(stream.buffer) < 4;
        let has_wide_load = streams.iter().any(|it| !it.is_store && !is_narrow(it));
        if axes.is_crossed || has_wide_load || !streams.iter().any(is_narrow) {
            return Err("its loads are not all narrow and contiguous".to_owned());
        }
        if most_runs == 0 || size < 2 * WARP {
            return Err("its body is too large".to_owned());
        }

        let count = 1 << most_runs.min(MOST_RUNS).ilog2();
        let side = |axis, work_items, places, run| Side { axis, work_items, places, run };
        let sides = match axes.order[..] {
            [columns, rows, ..] => {
                vec![side(columns, 2 * WARP, RUN, RUN), side(rows, size / (2 * WARP), count, count)]
            }
            _ => vec![side(0, size, RUN * count, RUN)],
        };
        let locals = |side: &Side| {
            let index = kernel.indices[side.axis];
            let pair = |_| [kernel.copy_local(index), kernel.add_local("overlap", Scalar::U32)];
            (0..side.places / side.run).map(pair).collect::<Vec<_>>()
        };
        let (starts, mut windows): (Vec<_>, _) = (sides.iter().map(locals).collect(), Vec::new());
        let run = |number: usize| {
            let iterations: Vec<_> = (0..RUN)
                .map(|step| iteration(kernel, &sides, &starts, number * RUN + step, position))
                .collect();
            let (mut loads, mut stores) = (Vec::new(), Vec::new());
            for stream in &streams {
                let (mut first, indices) = (stream.element.clone(), &iterations[0].indices);
                let value = |local| indices.iter().find(|it| it.0 == local).map(|it| it.1);
                first.indices.iter_mut().for_each(|it| *it = kernel.exprs.substitute(*it, &value));
                if stream.is_store {
                    stores.push((stream.buffer, first));
                } else {
                    let (window, constant) = include(kernel, &mut windows, first);
                    loads.push((stream.buffer, window, constant));
                }
            }
            let exists = iterations.iter().map(|iteration| iteration.exists).collect();
            WordRun { loads, body: jam.apply(kernel, &body, &iterations), stores, exists }
        };
        let runs = (0..count).map(run).collect();
        Ok(Self { grid: Grid::new(axes, sides), starts, windows, runs })
    }
}

/// One of a work-item's iterations, counted row by row. `position` is its place in its run.
fn iteration(
    kernel: &mut Kernel,
    sides: &[Side],
    starts: &[Vec<[LocalId; 2]>],
    number: usize,
    position: LocalId,
) -> Iteration {
    let (mut indices, mut tests) =
        (vec![(position, kernel.exprs.int((number % RUN) as i64))], Vec::new());
    let places = [number % sides[0].places, number / sides[0].places];
    for ((side, starts), place) in sides.iter().zip(starts).zip(places) {
        let ([start, overlap], step) =
            (starts[place / side.run].map(|it| kernel.read(it)), place % side.run);
        indices.push((kernel.indices[side.axis], kernel.exprs.plus(start, step as i64)));
        let step = kernel.exprs.int_of(Scalar::U32, step as u64);
        tests.push(kernel.exprs.le(overlap, step));
    }
    Iteration { indices, exists: kernel.exprs.all(tests) }
}

/// Finds or makes a window for the run of elements from `first` on. Gives its number, and the
/// element's constant.
fn include(kernel: &Kernel, windows: &mut Vec<Window>, first: Element) -> (usize, i64) {
    let mut lines: Vec<_> =
        first.indices.iter().map(|&index| Affine::of(&kernel.exprs, index)).collect();
    let constant = std::mem::take(&mut lines[kernel.unit_axis(first.array).unwrap_or(0)].constant);
    let joined_length = |window: &Window| {
        let end = |start: i64, length: usize| i128::from(start) + length as i128;
        end(constant, RUN).max(end(window.constant, window.length))
            - i128::from(constant.min(window.constant))
    };
    let fits = |it: &Window| {
        (it.first.array, &it.lines) == (first.array, &lines)
            && joined_length(it) <= i128::from(WIDEST_WINDOW) + 1
    };
    let Some(number) = windows.iter().position(fits) else {
        windows.push(Window { first, length: RUN, lines, constant });
        return (windows.len() - 1, constant);
    };
    let window = &mut windows[number];
    window.length = joined_length(window) as usize;
    if constant < window.constant {
        (window.constant, window.first) = (constant, first);
    }
    (number, constant)
}

impl Window {
    /// How many elements into the window the one with this constant lies.
    pub fn position(&self, constant: i64) -> usize {
        constant.abs_diff(self.constant) as usize
    }
}

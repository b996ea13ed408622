//! Kernels over 8- and 16-bit elements, which a work-item moves a word at a time.
//!
//! A load costs the same whatever its width. So a work-item takes a few neighbouring columns of a
//! few rows, loads the aligned words that hold all their inputs, and stores each row's results at
//! once. At the end of the range it moves back over its neighbour, and stores only its own part.

use granum_ir::{BinaryOp, Block, Element, ExprId, LocalId, Scalar, Stmt, StmtKind, Storage};
use granum_passes::{Affine, Definitions, written_arrays};

use super::axes::by_contiguity;
use super::cells::{Cell, Place, Side, bind, is_straight, open_tile};
use super::crew::Group;
use super::geometry::{Geometry, Shape};
use super::tuning::{MOST_PACK_WEIGHT, MOST_RUNS};
use super::weight::weight;
use super::windows::{include, load_windows};
use super::{WARP, address, group_size, has_loop};
use crate::c::{CType, Printer, Word, emit};

/// The neighbouring columns of a work-item.
const RUN: usize = 4;

/// Gives `None`, having printed nothing, for a kernel that would not gain.
pub(super) fn generate(p: &mut Printer, body: &Block) -> Option<Geometry> {
    let (mut axes, size) = (by_contiguity(p, body), group_size(p.target).min(4 * WARP));
    let runs = (MOST_PACK_WEIGHT / RUN / weight(p, body)).min(MOST_RUNS);
    if p.variant.has_partial_words {
        return None;
    }
    if runs == 0 || size < 2 * WARP || axes.is_crossed || has_loop(body) || !is_straight(p, body) {
        return None;
    }
    let (column, runs) = (p.kernel.indices[axes.inner()], 1 << runs.ilog2());
    let streams = streams(p, body, column)?;
    let side = |name, axis, members, cells, run| Side { name, axis, members, cells, run };
    let sides = match axes.order[..] {
        [columns, rows, ..] => vec![
            side("column", columns, 2 * WARP, RUN, RUN),
            side("row", rows, size / (2 * WARP), runs, runs),
        ],
        _ => vec![side("column", 0, size, RUN * runs, RUN)],
    };
    axes.band = sides.get(1).map(|rows| (rows.axis, rows.length() as u64));
    let group = Group::begin(p, size);
    open_tile(p, &axes, &sides);
    let places: Vec<_> = sides.iter().map(|&side| declare_places(p, side)).collect();

    let cells = Cell::declare_all(p, body, &sides, &places);
    let elements_of = |cell| {
        let at_cell =
            |stream: &Option<_>| Some(at_cell(p, stream.as_ref()?, &sides, &places, cell));
        streams.iter().map(at_cell).collect()
    };
    let elements: Vec<_> = cells.iter().map(elements_of).collect();
    print_cells(p, body, &cells, &elements);
    emit!(p, "}}");
    group.end(p, "packs");
    // Moving back needs a whole run. A range that suits a tile has that many columns.
    let (width, least_rows) = (sides[0].length() as u64, runs as u64);
    Some(Geometry::new(p, &group, Shape::Patches { form: "packs", axes, width, least_rows }))
}

/// Loads all windows, and then prints the body run by run. `elements` has each cell's streams.
fn print_cells(p: &mut Printer, body: &[Stmt], cells: &[Cell], elements: &[Vec<Option<Element>>]) {
    let (mut windows, mut sources) = (Vec::new(), Vec::<Vec<_>>::new());
    for own in elements {
        let source = |(stmt, element): (&Stmt, &Option<Element>)| {
            let loaded = element.as_ref().filter(|_| stmt.written().is_none())?;
            Some(include(p, &mut windows, loaded))
        };
        sources.push(body.iter().zip(own).map(source).collect());
    }
    load_windows(p, &windows);

    for (first, run) in (0..).step_by(RUN).zip(cells.chunks(RUN)) {
        for (position, stmt) in body.iter().enumerate() {
            p.out.span = Some(stmt.span);
            if let (StmtKind::Store { value, .. }, Some(element)) =
                (&stmt.kind, &elements[first][position])
            {
                store(p, *value, run, element);
                continue;
            }
            for (cell, sources) in run.iter().zip(&sources[first..]) {
                match sources[position] {
                    Some((window, at)) => {
                        windows[window].extract(p, at, cell.own(stmt.assigned()[0]))
                    }
                    None => cell.print(p, stmt),
                }
            }
        }
    }
}

/// For each statement, its element in terms of the kernel's indices, if that moves one step with
/// each column. Gives `None` unless some of them are narrow, and no load among them is wide.
fn streams(p: &mut Printer, body: &[Stmt], column: LocalId) -> Option<Vec<Option<Element>>> {
    let (definitions, written) = (Definitions::of(body, &[]), written_arrays(body));
    let reads_output = granum_ir::contains(
        body,
        &|stmt| matches!(&stmt.kind, StmtKind::Load { element, .. } if written.contains(&element.array)),
    );
    let mut stream = |stmt: &Stmt| {
        let mut element = stmt.element()?.clone();
        let unit_axis = p.variant.unit_axis(&p.kernel, element.array)?;
        let exprs = &mut p.kernel.exprs;
        let mut is_stream = matches!(p.kernel.arrays[element.array].storage, Storage::Input(_));
        for (axis, index) in element.indices.iter_mut().enumerate() {
            *index = definitions.expand_exactly(exprs, *index);
            is_stream &= definitions.is_outer(exprs, *index)
                && Affine::of(exprs, *index).slope(exprs, column)
                    == Some((axis == unit_axis).into());
        }
        is_stream.then_some(element)
    };
    let streams: Vec<_> = body.iter().map(&mut stream).collect();
    let is_narrow = |element: &Element| p.kernel.arrays[element.array].element.bytes() < 4;
    let mut all = body.iter().zip(&streams).filter_map(|(stmt, it)| Some((stmt, it.as_ref()?)));
    let gains = all.clone().any(|(_, element)| is_narrow(element))
        && all.all(|(stmt, element)| is_narrow(element) || stmt.written().is_some());
    (gains && !reads_output && !p.variant.overlapping).then_some(streams)
}

/// Declares the places of a work-item's iterations along a side. Each index is the first of its run
/// plus a constant.
fn declare_places(p: &mut Printer, side: Side) -> Vec<Place> {
    let (Side { name, run, .. }, mut places) = (side, Vec::new());
    for first in (0..side.cells).step_by(run) {
        let (wanted, begin) =
            (format!("tile_{name} + {}", side.offset(first)), p.word(Word::Begin(side.axis)));
        if first == 0 {
            emit!(p, "if ({wanted} > last_{name}) continue;");
        }
        let start = format!("min({wanted}, last_{name} - {})", run - 1);
        let overlap = bind(p, "overlap", Scalar::U32, &format!("{wanted} - {start}"));
        let start = bind(p, name, Scalar::I64, &format!("{begin} + (long){start}"));
        let exprs = &mut p.kernel.exprs;
        places.extend((0..run).map(|step| {
            let step = exprs.int(step as i64);
            let narrow = exprs.cast(step, Scalar::U32);
            Place {
                index: exprs.binary(BinaryOp::Add, start, step),
                exists: exprs.binary(BinaryOp::Le, overlap, narrow),
            }
        }));
    }
    places
}

fn at_cell(
    p: &mut Printer,
    element: &Element,
    sides: &[Side],
    places: &[Vec<Place>],
    cell: &Cell,
) -> Element {
    let mut element = element.clone();
    for ((side, places), step) in sides.iter().zip(places).zip(cell.steps) {
        let index = p.kernel.read(p.kernel.indices[side.axis]);
        for old in &mut element.indices {
            *old = p
                .kernel
                .exprs
                .rewrite(*old, &mut |_, id| if id == index { places[step].index } else { id });
        }
    }
    element
}

/// Stores a run's values at once if they are all its own and aligned.
fn store(p: &mut Printer, value: ExprId, run: &[Cell], first: &Element) {
    let ty = CType { lanes: RUN, ..CType::stored(p.kernel.arrays[first.array].element) };
    let (at, place) = (p.fresh("at"), address::place(p, first, &|_| false));
    emit!(p, "__global {} *{at} = &{place};", ty.lane());
    let mut values = Vec::new();
    for cell in run {
        let (value, name) = (cell.operand(p, value), p.fresh("value"));
        emit!(p, "const {} {name} = {};", ty.lane(), p.bare(value));
        values.push(name);
    }
    emit!(p, "if ({} && (size_t){at} % sizeof({ty}) == 0) {{", p.expr(run[0].exists));
    emit!(
        p,
        "const {ty} run = {{{}}};\n*(__global {ty} *){at} = run;\n}} else {{",
        values.join(", ")
    );
    for (step, (cell, value)) in run.iter().zip(values).enumerate() {
        emit!(p, "if ({}) {at}[{step}] = {value};", p.expr(cell.exists));
    }
    emit!(p, "}}");
}

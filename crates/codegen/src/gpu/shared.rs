//! The kernel function around iterations that several work-items share.

use granum_ir::{Stmt, StmtKind};
use granum_passes::Definitions;

use super::crew::{Crew, Group};
use super::geometry::{Geometry, Shape};
use super::lockstep::Lockstep;
use super::position::{self, Axes, place_type};
use super::scratch::Scratch;
use super::trips::Trips;
use super::tuning::LIGHT_COLUMN_WEIGHT;
use super::weight::weight;
use super::{WARP, accumulator_locals, group_size, total};
use crate::c::{Printer, emit};
use crate::parameters::Param;

/// Who runs an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Some lanes, which act as one thread. No pattern holds another.
    Rows,
    /// As `Rows`, but neighbouring work-items belong to neighbouring iterations.
    Columns,
    /// A work-group of this size, which acts as one thread. Lanes share the inner patterns.
    Group(usize),
    /// A team whose threads each run the body.
    Threads { threads: usize, lanes: usize },
}

pub(super) fn generate(p: &mut Printer, body: &[Stmt], sharing: Sharing) -> Geometry {
    generate_side_by_side(p, body, sharing, 1)
}

/// For a body that is `cells` iterations, from as many parts of the range.
pub(super) fn generate_side_by_side(
    p: &mut Printer,
    body: &[Stmt],
    sharing: Sharing,
    cells: usize,
) -> Geometry {
    // This keeps `restrict` off the arrays that members write for each other.
    (p.kernel.has_teams, p.uses_local_memory) = (true, true);
    let (mut group, crew) = begin_group(p, body, sharing);
    let size = group.size;
    let accumulators = p.kernel.accumulators.clone();
    accumulators.iter().for_each(|accumulator| p.reset(accumulator));
    let scratch = Scratch::begin(p, sharing);
    let mut lockstep = Lockstep::begin(p, &mut group, body, sharing, crew);

    let (axes, ty, count) = (Axes::row_major(p), place_type(p), p.param(Param::Size));
    let (per_group, own) = match sharing {
        Sharing::Rows | Sharing::Columns => {
            (format!("({size} >> lane_bits)"), " + (member >> lane_bits)")
        }
        _ => ("1".to_owned(), ""),
    };
    emit!(p, "const {ty} size = {count}, per_group = {per_group};");
    if let Sharing::Rows | Sharing::Columns = sharing {
        let run = p.param(Param::Run);
        emit!(
            p,
            "const {ty} start = get_group_id(0) * ({ty}){run}, end = min(start + ({ty}){run}, size);"
        );
        emit!(p, "for ({ty} turn = start; turn < end; turn += per_group) {{");
    } else {
        emit!(p, "for ({ty} turn = get_group_id(0); turn < size; turn += get_num_groups(0)) {{");
    }
    emit!(p, "const {ty} iteration = turn{own};");
    position::set_indices(p, &axes.order, "iteration");
    scratch.begin_team(p);
    lockstep.iteration(p, body, "iteration < size", !scratch.is_empty());
    emit!(p, "}}");
    total::conclude(p, &mut group);
    group.end(p, "shared");

    let shape = shape(p, body, sharing, cells, scratch);
    Geometry::new(p, &group, shape)
}

/// Starts the kernel function, and gives who runs the body as one.
fn begin_group(p: &mut Printer, body: &[Stmt], sharing: Sharing) -> (Group, Crew) {
    let (size, crew) = match sharing {
        Sharing::Rows => (group_size(p.target), Crew::Lanes),
        // A warp should read whole cache lines, and a light body fits the registers this leaves.
        Sharing::Columns if p.target.has_ptx && weight(p, body) <= LIGHT_COLUMN_WEIGHT => {
            (1 << p.target.max_group_size.min(WARP * WARP).ilog2(), Crew::Lanes)
        }
        Sharing::Columns => (group_size(p.target), Crew::Lanes),
        Sharing::Group(size) => (size, Crew::Group),
        Sharing::Threads { threads, lanes: 1 } => (threads, Crew::Alone),
        Sharing::Threads { threads, lanes } => (threads * lanes, Crew::Lanes),
    };
    let mut group = match sharing {
        Sharing::Columns => Group::begin_interleaved(p, size),
        _ => Group::begin(p, size),
    };
    if let Sharing::Threads { threads, lanes } = sharing {
        group.declare_lanes(p, &lanes.ilog2().to_string(), false);
        emit!(p, "const uint team_rank = member >> lane_bits, team_size = {threads};");
    } else {
        let bits = p.param(Param::LaneBits);
        group.declare_lanes(p, &bits, sharing == Sharing::Rows);
    }
    (group, crew)
}

fn shape(
    p: &mut Printer,
    body: &[Stmt],
    sharing: Sharing,
    cells: usize,
    scratch: Scratch,
) -> Shape {
    let definitions = Definitions::of(body, &accumulator_locals(&p.kernel.accumulators));
    let mut trips = Vec::new();
    list_trips(p, &definitions, body, None, &mut trips);
    match sharing {
        Sharing::Rows | Sharing::Columns => Shape::Rows {
            axes: Axes::row_major(p),
            trips: trips.into_iter().map(|pair| pair.0).collect(),
            is_interleaved: sharing == Sharing::Columns,
            element_bytes: p
                .kernel
                .arrays
                .iter()
                .map(|(_, it)| it.element.bytes() as u64)
                .max()
                .unwrap_or(1),
            cells: cells as u64,
        },
        _ => {
            let inner = trips.into_iter().filter_map(|(trips, is_inner)| is_inner.then_some(trips));
            Shape::Teams { trips: inner.collect(), scratch }
        }
    }
}

/// Lists each pattern's length, and whether it lies inside another.
fn list_trips(
    p: &mut Printer,
    definitions: &Definitions,
    block: &[Stmt],
    outer: Option<&Trips>,
    all: &mut Vec<(Trips, bool)>,
) {
    for stmt in block {
        let own = match &stmt.kind {
            StmtKind::Nested(nested) => Some(Trips::of(p, definitions, nested, outer)),
            _ => None,
        };
        for inner in stmt.blocks() {
            list_trips(p, definitions, inner, own.as_ref().or(outer), all);
        }
        all.extend(own.map(|trips| (trips, outer.is_some())));
    }
}

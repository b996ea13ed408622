//! Reads a launch's policy: its iterations, and where they run.

use granum_ir::{Space, TeamShape};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyTuple};
use smallvec::{SmallVec, smallvec};

use crate::objects::{Objects, Place, derives_from, helper};

pub struct Policy {
    pub space: Space,
    pub place: Place,
    pub request: Request,
}

/// What was asked for beyond the place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Nothing,
    /// No space was named, so the launch may follow its arguments to a GPU.
    AnySpace,
    /// The handle of a CUDA stream.
    Stream(usize),
}

impl Policy {
    /// The calling thread's default space, with no range.
    pub fn of_default_space(py: Python<'_>, objects: &Objects) -> PyResult<Self> {
        Self::read(PyInt::new(py, 0).as_any(), objects)
    }

    pub fn read(policy: &Bound<'_, PyAny>, objects: &Objects) -> PyResult<Self> {
        let py = policy.py();
        let attribute = |name: &Bound<'_, PyString>| policy.getattr(name.as_unbound());
        let mut holder = policy.clone();
        let mut team = None;
        let bounds = if policy.is_instance_of::<PyInt>() {
            holder = defaults(py, objects)?;
            smallvec![(0, bound(policy)?)]
        } else if derives_from(policy, &objects.range_policy) {
            let begin = bound(&attribute(intern!(py, "begin"))?)?;
            smallvec![(begin, bound(&attribute(intern!(py, "end"))?)?)]
        } else if derives_from(policy, &objects.box_policy) {
            let begins = attribute(intern!(py, "begin"))?.try_iter()?;
            let pairs = begins.zip(attribute(intern!(py, "end"))?.try_iter()?);
            pairs
                .map(|(begin, end)| Ok((bound(&begin?)?, bound(&end?)?)))
                .collect::<PyResult<_>>()?
        } else if derives_from(policy, &objects.team_policy) {
            team = Some(TeamShape {
                threads: size(&attribute(intern!(py, "team_size"))?)?,
                lanes: size(&attribute(intern!(py, "vector_length"))?)?,
                team_scratch: attribute(intern!(py, "_team_scratch"))?.extract()?,
                thread_scratch: attribute(intern!(py, "_thread_scratch"))?.extract()?,
            });
            smallvec![(0, bound(&attribute(intern!(py, "league_size"))?)?)]
        } else if let Some(bounds) = shape(policy) {
            holder = defaults(py, objects)?;
            bounds
        } else {
            let standard = helper(py, "_launching._launch", "as_policy")?.call1((policy,))?;
            if !standard.is(policy) {
                return Self::read(&standard, objects);
            }
            // A range inside a team reaches the host only while the interpreter runs the team.
            let space = Space { bounds: SmallVec::new(), serial: true, team: None };
            return Ok(Self { space, place: Place::Debug, request: Request::Nothing });
        };
        let place = place(&holder.getattr(intern!(py, "space"))?, objects)?;
        // A policy that an earlier release pickled has no request.
        let request = match holder.getattr_opt(intern!(py, "_request"))?.filter(|it| !it.is_none())
        {
            None => Request::Nothing,
            Some(space) if space.is(&objects.default_space) => Request::AnySpace,
            Some(instance) => Request::Stream(instance.getattr(intern!(py, "_handle"))?.extract()?),
        };
        Ok(Self { space: Space { bounds, serial: place == Place::Serial, team }, place, request })
    }
}

/// What holds this thread's default space.
fn defaults<'py>(py: Python<'py>, objects: &Objects) -> PyResult<Bound<'py, PyAny>> {
    let own = objects.defaults.bind(py);
    let shared = own.get_type().into_any();
    Ok(if shared.getattr(intern!(py, "is_overridden"))?.is_truthy()? {
        own.clone()
    } else {
        shared
    })
}

fn place(space: &Bound<'_, PyAny>, objects: &Objects) -> PyResult<Place> {
    match objects.places.iter().find(|(member, _)| space.is(member)) {
        Some(&(_, place)) => Ok(place),
        None => place(&helper(space.py(), "_spaces", "resolve_space")?.call1((space,))?, objects),
    }
}

/// The bounds for `kernel[n, m]`.
fn shape(policy: &Bound<'_, PyAny>) -> Option<SmallVec<[(i64, i64); 3]>> {
    let extents = policy.cast::<PyTuple>().ok()?;
    let is_rank = (1..=granum_ir::MAX_RANK).contains(&extents.len());
    is_rank.then(|| extents.iter().map(|end| Some((0, end.extract().ok()?))).collect())?
}

fn bound(value: &Bound<'_, PyAny>) -> PyResult<i64> {
    value.extract().map_err(|_| {
        PyValueError::new_err(format!("the bound of a range must be a 64-bit integer, not {value}"))
    })
}

fn size(value: &Bound<'_, PyAny>) -> PyResult<Option<u32>> {
    let size = bound(value)?;
    Ok((size > 0).then(|| size.try_into().unwrap_or(u32::MAX)))
}

//! Automatic differentiation of whole functions, from program IR to program IR.
//!
//! It runs between the front end and the passes, so a derivative is outlined, vectorised and cached
//! as any function is.
//!
//! | Module | Does |
//! |---|---|
//! | `boundary` | Finds the arguments, and adds the inputs and results of a derivative |
//! | `normal` | Puts the program in a form with no jumps and one operation to a statement |
//! | `analysis` | Finds what is active, which memory is overwritten, and how subscripts move |
//! | `shadows` | Gives active memory a second block, for its derivatives |
//! | `rules`, `product` | Have the derivatives of each operation, and of NumPy's matrix product |
//! | `forward`, `reverse` | The two modes |
//! | `cleanup` | Removes what is not needed, and joins operations into expressions again |
//!
//! A derivative that is zero stays zero when it is multiplied, even by an infinity or NaN. So a
//! value that the result does not depend on cannot spoil it.

mod analysis;
mod boundary;
mod build;
mod cleanup;
mod forward;
mod normal;
mod product;
mod pullback;
mod reverse;
mod rules;
mod shadows;

use granum_front::{HostId, Refusal, Structure, Translation};
use granum_ir::{Block, Diagnostic, Stmt, StmtKind, on_large_stack};
use granum_passes::{program, run, simplify};

use crate::analysis::Facts;
use crate::boundary::Boundary;
pub use crate::boundary::float_type;
use crate::build::Builder;
use crate::shadows::Shadows;

/// The heading in `docs/errors.md` of all that has no derivative.
pub const CODE: &str = "no-derivative";

/// What a derivative is taken with respect to, and where it runs.
#[derive(Clone, Debug)]
pub struct Request {
    /// Each is a float or an array of floats.
    pub arguments: Vec<(HostId, Structure)>,
    /// The objects that a derivative takes beyond the function's own are numbered from here.
    pub first_extra: HostId,
    /// Whether parallel loops run on a device with memory of its own.
    pub is_on_gpu: bool,
}

/// Forward mode. The program also takes a tangent for each argument of the request, and returns the
/// function's result and the tangent of that.
pub fn tangent(function: Translation, request: &Request) -> Result<Translation, Refusal> {
    derive(function, request, |b, boundary, body| {
        let (mut body, facts) = prepare(b, boundary, body, (false, request.is_on_gpu))?;
        let shadows = Shadows::add(b, &facts, boundary, &mut body, false);
        let body = forward::differentiate(b, &facts, shadows, boundary, body);
        Ok(cleanup::remove_dead_code(b, boundary, body))
    })
}

/// Reverse mode, for a function whose result is a float. The program returns that, and a tuple of
/// its gradients.
pub fn gradient(function: Translation, request: &Request) -> Result<Translation, Refusal> {
    if !matches!(function.interface.result, Structure::Number(ty) if ty.scalar.is_float())
        && function.kernel.body.last().is_some_and(boundary::is_return)
    {
        return Err(Refusal::Argument(format!(
            "`{}` must return a float to have a gradient; `pk.vjp` and `pk.jvp` take other results",
            function.kernel.name
        )));
    }
    derive(function, request, |b, boundary, body| reversed(b, boundary, body, request))
}

/// Reverse mode in two steps. The first program returns the function's result, and a tuple with a
/// copy of all that it read. The second takes the items of that tuple and then a cotangent for each
/// float or array of floats in the result. It returns what [`gradient`] does, and changes nothing.
pub fn pullback(function: Translation, request: &Request) -> Result<[Translation; 2], Refusal> {
    let second = derive(function.clone(), request, |b, boundary, mut body| {
        let restore = pullback::take_saved_inputs(b, boundary);
        pullback::weigh_result(b, boundary, &mut body);
        let mut body = reversed(b, boundary, body, request)?;
        restore(b, &mut body);
        Ok(body)
    })?;
    let save = |b: &mut _, boundary: &mut _, body| Ok(pullback::save_inputs(b, boundary, body));
    Ok([derive(function, request, save)?, second])
}

type Outcome<T> = Result<T, Box<Diagnostic>>;

/// Runs `transform` on a simplified body that ends in its only `Return`, if it can return at all.
fn derive(
    mut function: Translation,
    request: &Request,
    transform: impl FnOnce(&mut Builder, &mut Boundary, Block) -> Outcome<Block> + Send,
) -> Result<Translation, Refusal> {
    on_large_stack(|| {
        let kernel = &mut function.kernel;
        program::normalise(kernel);

        let mut body = std::mem::take(&mut kernel.body);
        let mut b = Builder::new(kernel.clone());
        let mut boundary = Boundary::enter(&mut b, &function, request, &mut body)?;
        let refuse = |diagnostic: Box<Diagnostic>| Refusal::Invalid {
            diagnostics: vec![*diagnostic],
            sources: function.kernel.sources.clone(),
        };
        let mut body = transform(&mut b, &mut boundary, body).map_err(refuse)?;
        b.span = b.kernel.span;
        b.initialise(&mut body, &[]);
        run(&mut b.kernel, "differentiate", |_, own| *own = body);
        run(&mut b.kernel, "simplify", simplify::simplify);
        run(&mut b.kernel, "join expressions", cleanup::join_expressions);
        Ok(boundary.into_translation(b.kernel, function))
    })
}

/// The program in normal form, and what is known of it.
fn prepare(
    b: &mut Builder,
    boundary: &Boundary,
    body: Block,
    (is_reverse, is_on_gpu): (bool, bool),
) -> Outcome<(Block, Facts)> {
    // In forward mode, the passes of any function find such loops. On a GPU they stay on the host.
    let (mut body, mut may_launch) = (normal::remove_exits(b, body), is_reverse && !is_on_gpu);
    loop {
        body = normal::name_operations(b, body);
        let facts = Facts::of(b, &body, boundary)?;
        let has_changed = normal::simplify_launches(b, &facts, &mut body, is_reverse)
            || std::mem::take(&mut may_launch)
                && normal::launch_independent_loops(b, &facts, &mut body);
        if !has_changed {
            return Ok((body, facts));
        }
    }
}

fn reversed(
    b: &mut Builder,
    boundary: &mut Boundary,
    body: Block,
    request: &Request,
) -> Outcome<Block> {
    let (mut body, facts) = prepare(b, boundary, body, (true, request.is_on_gpu))?;
    let shadows = Shadows::add(b, &facts, boundary, &mut body, true);
    let Some(Stmt { kind: StmtKind::Call { arguments, .. }, .. }) =
        body.pop_if(|it| boundary::is_return(it))
    else {
        return Ok(body);
    };
    let body = reverse::differentiate(
        b,
        &facts,
        shadows,
        boundary,
        (body, arguments[0]),
        request.is_on_gpu,
    )?;
    Ok(cleanup::remove_dead_code(b, boundary, body))
}

//! Activity analysis. A number or an array is *active* if it changes with the arguments that are
//! differentiated, and the result changes with it. Only those get derivatives.
//!
//! The order of statements plays no part, so more may be found active than really is.

use granum_front::{LibraryCall, Structure};
use granum_ir::{
    AtomicOp, BinaryOp, Diagnostic, Element, ExprId, Label, LocalId, Service, Severity, Span, Stmt,
    StmtKind, statements,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Memory, Node};
use crate::boundary::{Boundary, float_words};
use crate::build::Builder;
use crate::product::Product;
use crate::rules;

type Nodes = FxHashSet<Node>;

const STOP_IT: &str =
    "if no derivative is wanted here, pass its operands through `pk.stop_gradient`";

pub fn refusal(span: Span, message: impl Into<String>, help: &str) -> Box<Diagnostic> {
    Box::new(Diagnostic {
        severity: Severity::Error,
        code: crate::CODE,
        message: message.into(),
        primary: Label { span, text: String::new() },
        related: Vec::new(),
        help: Some(help.to_owned()),
    })
}

/// One statement's numbers go from some nodes to others.
struct Flow<'s> {
    stmt: &'s Stmt,
    from: Vec<Node>,
    to: Vec<Node>,
}

pub fn active(
    b: &Builder,
    memory: &Memory,
    body: &[Stmt],
    boundary: &Boundary,
) -> Result<Nodes, Box<Diagnostic>> {
    let (flows, results) = flows(b, memory, body, boundary);
    let sources: Vec<_> = boundary.sources().map(|local| memory.node(local)).collect();
    let varied = reached(&sources, flows.iter().map(|flow| (&flow.from, &flow.to)));
    let useful = reached(&results, flows.iter().map(|flow| (&flow.to, &flow.from)));
    let mut active: Nodes = varied.intersection(&useful).copied().collect();
    for Flow { stmt, from, to } in &flows {
        let is_varied = from.iter().any(|node| varied.contains(node));
        let is_active = is_varied && to.iter().any(|node| useful.contains(node));
        let changes_active = to.iter().any(|node| active.contains(node));
        if let Some((message, help)) =
            obstacle(b, stmt, &boundary.library, is_active, changes_active)
        {
            return Err(refusal(stmt.span, message, help));
        }
    }
    // The bits of a 16-bit float are an integer's, so nothing shows whether they are used.
    let loses_derivative = |part: ExprId| {
        let is_varied = |&it: &ExprId| b.reads_any(it, |it| varied.contains(&Node::Local(it)));
        let is_conversion = !b.ty(part).is_float() && rules::unknown_function(b, part).is_some();
        is_conversion && b[part].operands().iter().any(is_varied)
    };
    if let Some(stmt) = statements(body).find(|it| b.parts(&it.operands()).any(loses_derivative)) {
        let message = "a derivative cannot pass through a 16-bit float";
        return Err(refusal(stmt.span, message, "use float32, or `pk.stop_gradient`"));
    }
    // The caller takes derivatives from these, even if all are zero.
    active.extend(sources.into_iter().chain(results));
    Ok(active)
}

/// Why a statement cannot be differentiated, and what to do instead.
fn obstacle(
    b: &Builder,
    stmt: &Stmt,
    library: &[LibraryCall],
    is_active: bool,
    changes_active: bool,
) -> Option<(String, &'static str)> {
    let no_derivative = |name: &str| (format!("granum has no derivative of `{name}`"), STOP_IT);
    match stmt.kind {
        StmtKind::Assign { value, .. } if is_active => {
            rules::unknown_function(b, value).map(no_derivative)
        }
        StmtKind::Call { .. } if Product::of(stmt, library).is_some() => None,
        StmtKind::Call { service: Service::Library(call), .. } => {
            let is_store = library[call].result == Structure::None;
            (is_active || is_store && changes_active)
                .then(|| no_derivative(&format!("numpy.{}", library[call].name)))
        }
        StmtKind::Atomic { old: Some(_), .. } if changes_active => Some((
            "the result of this atomic has no derivative, since it depends on the order of the iterations"
                .to_owned(),
            "leave the result unused, and read the array after the loop",
        )),
        StmtKind::Atomic { op: AtomicOp::Update(BinaryOp::Add | BinaryOp::Sub), .. } => None,
        StmtKind::Atomic { .. } if changes_active => Some((
            "of the atomics, only addition and subtraction have a derivative".to_owned(),
            "use a reduction, or a `range` loop with plain stores",
        )),
        _ => None,
    }
}

/// The flows of a program, and the nodes of its result.
fn flows<'s>(
    b: &Builder,
    memory: &Memory,
    body: &'s [Stmt],
    boundary: &Boundary,
) -> (Vec<Flow<'s>>, Vec<Node>) {
    let library = &boundary.library;
    let carries = |local: &LocalId| b.local_type(*local).is_float() || memory.is_address(*local);
    let nodes = |ids: &[ExprId]| {
        let locals = ids.iter().filter_map(|&id| b.as_local(id)).filter(carries);
        Vec::from_iter(locals.map(|local| memory.node(local)))
    };
    let (mut flows, mut results, mut last_call) = (Vec::<Flow>::new(), Vec::new(), 0);
    for stmt in statements(body) {
        let is_float = |it: &&Element| b.kernel.arrays[it.array].element.is_float();
        let holder = Vec::from_iter(stmt.element().filter(is_float).map(|it| memory.holder(b, it)));
        let assigned = stmt.assigned().into_iter().filter(carries).map(|it| memory.node(it));
        let (from, to) = match &stmt.kind {
            &StmtKind::Assign { value, .. } if b.ty(value).is_float() => {
                (nodes(&rules::influences(b, value)), assigned.collect())
            }
            StmtKind::Load { .. } => (holder, assigned.collect()),
            &StmtKind::Store { value, .. } => (nodes(&[value]), holder),
            &StmtKind::Atomic { value, .. } => {
                ([nodes(&[value]), holder.clone()].concat(), assigned.chain(holder).collect())
            }
            StmtKind::Call { service: Service::Library(call), arguments, .. } => {
                let is_store = library[*call].result == Structure::None;
                last_call = flows.len();
                match Product::of(stmt, library) {
                    Some(it) => {
                        (nodes(&it.factors.map(|it| it.memory)), nodes(&[it.result.memory]))
                    }
                    None => {
                        (nodes(arguments), if is_store { nodes(arguments) } else { Vec::new() })
                    }
                }
            }
            StmtKind::Call { service: Service::Word(word), .. } => {
                if let StmtKind::Call { service: Service::Library(call), .. } =
                    flows[last_call].stmt.kind
                    && float_words(&library[call].result).contains(word)
                {
                    flows[last_call].to.extend(assigned);
                }
                continue;
            }
            StmtKind::Call { service: Service::Return, arguments, .. } => {
                let words = float_words(&boundary.result).into_iter().map(|it| arguments[it]);
                results = nodes(&Vec::from_iter(words));
                continue;
            }
            _ => Default::default(),
        };
        flows.push(Flow { stmt, from, to });
    }
    (flows, results)
}

fn reached<'f>(
    start: &[Node],
    flows: impl Iterator<Item = (&'f Vec<Node>, &'f Vec<Node>)>,
) -> Nodes {
    let mut next: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
    for (from, to) in flows {
        from.iter().for_each(|&node| next.entry(node).or_default().extend(to));
    }
    let (mut reached, mut pending) = (Nodes::default(), start.to_vec());
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            pending.extend(next.remove(&node).into_iter().flatten());
        }
    }
    reached
}

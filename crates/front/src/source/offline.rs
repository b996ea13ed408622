//! A resolver that reads a file instead of running it.
//!
//! It knows imports of granum's libraries, functions, and numbers and tuples that are bound once.
//! Every other name that the file binds is opaque.

use granum_ir::{Const, Scalar, Source};
use rustc_hash::FxHashMap;
use rustpython_parser::ast::{self, Constant, Expr, Stmt};

use crate::library::names;
use crate::source::bindings::{Bindings, imported_name, inner_blocks};
use crate::source::syntax::Definition;
use crate::{Class, ClassKind, Decoration, Field, FunctionSource, Host, HostId, Resolver};

#[derive(Default)]
struct Node {
    host: Option<Host>,
    /// The attributes of a class or instance, the defaults of a function, or the names of a scope.
    members: FxHashMap<String, HostId>,
    items: Vec<HostId>,
    /// The scope around a function or scope.
    parent: Option<HostId>,
    /// Whether a scope may have names that the file does not show.
    is_open: bool,
}

/// A function of the file.
#[derive(Clone)]
pub struct Found {
    pub name: String,
    pub function: HostId,
    /// For a method, an instance of its class.
    pub receiver: Option<HostId>,
    pub is_workunit: bool,
    /// What `jit` or one of its kin says of it.
    pub decoration: Option<Decoration>,
}

pub struct Offline<'t> {
    filename: &'t str,
    text: &'t str,
    line_starts: Vec<usize>,
    nodes: Vec<Node>,
    /// Names that some function declares `global` or `nonlocal`, and so may rebind.
    rebound: Vec<&'t str>,
    pub functions: Vec<Found>,
}

pub const OPAQUE: HostId = HostId(0);
/// The scope around the module.
const OUTERMOST: HostId = HostId(1);

fn each_statement<'t>(block: &'t [Stmt], into_definitions: bool, visit: &mut impl FnMut(&'t Stmt)) {
    for stmt in block {
        visit(stmt);
        let body = match stmt {
            Stmt::FunctionDef(ast::StmtFunctionDef { body, .. })
            | Stmt::ClassDef(ast::StmtClassDef { body, .. })
                if into_definitions =>
            {
                vec![&body[..]]
            }
            _ => inner_blocks(stmt),
        };
        body.into_iter().for_each(|inner| each_statement(inner, into_definitions, visit));
    }
}

impl<'t> Offline<'t> {
    /// `imports` are names and the libraries that they mean without an `import`.
    pub fn new(
        filename: &'t str,
        text: &'t str,
        module: &'t [Stmt],
        imports: &[(&str, &str)],
    ) -> Self {
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut this = Self {
            filename,
            text,
            line_starts,
            nodes: Vec::new(),
            rebound: Vec::new(),
            functions: Vec::new(),
        };
        each_statement(module, true, &mut |stmt| {
            let mut bindings = Bindings::default();
            bindings.add_own(stmt);
            this.rebound.extend(bindings.outer);
        });
        this.add(Host::Opaque("value that only running the file would give".to_owned()));
        this.nodes.push(Node::default());
        for name in ["__name__", "__file__"] {
            this.bind(OUTERMOST, name, OPAQUE);
        }
        for (name, library) in imports {
            let library = this.add(Host::Known((*library).to_owned()));
            this.bind(OUTERMOST, name, library);
        }
        this.scope(module, OUTERMOST, &[]);
        this
    }

    pub fn add(&mut self, host: Host) -> HostId {
        self.add_node(Node { host: Some(host), ..Node::default() })
    }

    fn known(&mut self, name: String) -> HostId {
        // These classes are written in Python, whose source only a running program provides.
        let is_python =
            ["granum.Random", "granum.BinOp"].iter().any(|prefix| name.starts_with(prefix));
        if is_python { OPAQUE } else { self.add(Host::Known(name)) }
    }

    fn add_node(&mut self, node: Node) -> HostId {
        self.nodes.push(node);
        HostId(self.nodes.len() as u32 - 1)
    }

    fn node(&mut self, id: HostId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    fn bind(&mut self, owner: HostId, name: &str, value: HostId) {
        self.node(owner).members.insert(name.to_owned(), value);
    }

    fn scope(&mut self, block: &'t [Stmt], parent: HostId, parameters: &[&str]) {
        let scope = self.add_node(Node { parent: Some(parent), ..Node::default() });
        let mut times = FxHashMap::<&str, usize>::default();
        for name in Bindings::of(block)
            .assigned
            .into_iter()
            .chain(parameters.iter().copied())
            .chain(self.rebound.clone())
        {
            *times.entry(name).or_default() += 1;
            self.bind(scope, name, OPAQUE);
        }
        each_statement(block, false, &mut |stmt| {
            for (name, value) in self.definitions(stmt, scope) {
                let is_import =
                    matches!(stmt, Stmt::Import(_) | Stmt::ImportFrom(_)) && value != OPAQUE;
                if times.get(name) == Some(&1) || is_import {
                    self.bind(scope, name, value);
                }
            }
        });
    }

    /// The names that a statement binds to something known.
    fn definitions(&mut self, stmt: &'t Stmt, scope: HostId) -> Vec<(&'t str, HostId)> {
        let mut library = |path: &str| {
            let path = path.replacen("pykokkos", "granum", 1);
            match names::is_module(&path)
                || path.rsplit_once('.').is_some_and(|(module, _)| names::is_module(module))
            {
                true => self.known(path),
                false => OPAQUE,
            }
        };
        match stmt {
            Stmt::Import(import) => (import.names.iter())
                .map(|alias| {
                    (
                        imported_name(alias),
                        library(if alias.asname.is_some() {
                            &alias.name
                        } else {
                            imported_name(alias)
                        }),
                    )
                })
                .collect(),
            Stmt::ImportFrom(import) => {
                let module = import.module.as_deref().unwrap_or_default();
                let found = import.names.iter().map(|alias| {
                    (imported_name(alias), library(&format!("{module}.{}", alias.name)))
                });
                let found: Vec<_> = found.collect();
                self.node(scope).is_open |= found.iter().any(|(name, _)| *name == "*");
                found
            }
            Stmt::FunctionDef(def) => vec![(&def.name, self.function(def, scope, None))],
            Stmt::ClassDef(class) => {
                self.class(class, scope);
                Vec::new()
            }
            Stmt::Assign(assign) => match &assign.targets[..] {
                [Expr::Name(name)] => vec![(&name.id, self.value(&assign.value, scope))],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn value(&mut self, expr: &Expr, scope: HostId) -> HostId {
        let number = |constant: Const| Host::Number {
            ty: constant.ty(),
            weak: true,
            constant: Some(constant),
        };
        match expr {
            Expr::Constant(constant) => match &constant.value {
                Constant::Float(value) => self.add(number(Const::float(Scalar::F64, *value))),
                Constant::Int(value) => i64::try_from(value).map_or(OPAQUE, |value| {
                    self.add(number(Const::int(Scalar::I64, value.into())))
                }),
                _ => OPAQUE,
            },
            Expr::Tuple(tuple) => {
                let items: Vec<_> = tuple.elts.iter().map(|item| self.value(item, scope)).collect();
                let host = Some(Host::Sequence { length: items.len() });
                if items.contains(&OPAQUE) {
                    OPAQUE
                } else {
                    self.add_node(Node { host, items, ..Node::default() })
                }
            }
            Expr::Name(name) => self.lookup(scope, &name.id).unwrap_or(OPAQUE),
            Expr::Attribute(attribute) => {
                let base = self.value(&attribute.value, scope);
                self.attribute(base, &attribute.attr).unwrap_or(OPAQUE)
            }
            _ => OPAQUE,
        }
    }

    fn lookup(&mut self, scope: HostId, name: &str) -> Option<HostId> {
        let Node { members, parent, is_open, .. } = self.node(scope);
        let (own, parent, is_open) = (members.get(name).copied(), *parent, *is_open);
        own.or_else(|| self.lookup(parent?, name))
            .or((is_open && names::builtin(name).is_none()).then_some(OPAQUE))
    }

    /// The function, or something opaque if a decorator may have replaced it.
    fn function(
        &mut self,
        def: &'t ast::StmtFunctionDef,
        scope: HostId,
        receiver: Option<HostId>,
    ) -> HostId {
        let (start, end) = (usize::from(def.range.start()), usize::from(def.range.end()));
        let line = self.line_starts.partition_point(|&at| at <= start) - 1;
        let (first, last) = (
            self.line_starts[line],
            self.text[end..].find('\n').map_or(self.text.len(), |at| end + at + 1),
        );
        let source = Source {
            filename: self.filename.to_owned(),
            first_line: line as u32 + 1,
            text: self.text[first..last].to_owned(),
        };
        let source = FunctionSource {
            identity: start as u64,
            source,
            start: (start - first) as u32,
            end: (end - first) as u32,
        };
        let function = self.add_node(Node {
            host: Some(Host::Function(Ok(source))),
            parent: Some(scope),
            ..Node::default()
        });
        let definition = Definition::of_def(def);
        for parameter in definition.named() {
            if let Some(default) = &parameter.default {
                let default = self.value(default, scope);
                self.bind(function, &parameter.def.arg, default);
            }
        }
        let decorator = |decorator: &Expr| {
            let callee =
                self.value(decorator.as_call_expr().map_or(decorator, |call| &call.func), scope);
            if let Host::Known(name) = self.describe(callee) { name } else { String::new() }
        };
        let decorators: Vec<_> = def.decorator_list.iter().map(decorator).collect();
        let is_workunit = decorators.iter().any(|name| name == "granum.workunit");
        let has = |decorator| decorators.iter().any(|name| name == decorator);
        let (is_elementwise, has_layout) = (has("granum.vectorize"), has("granum.guvectorize"));
        let is_whole = is_elementwise || has_layout || has("granum.jit");
        let decoration = is_whole.then(|| Decoration {
            is_parallel: true,
            is_elementwise,
            ..Default::default()
        });
        let name = def.name.to_string();
        self.functions.push(Found { name, function, receiver, is_workunit, decoration });
        let rest =
            def.args.vararg.iter().chain(&def.args.kwarg).map(|parameter| parameter.arg.as_str());
        let parameters: Vec<_> =
            definition.named().map(|parameter| parameter.def.arg.as_str()).chain(rest).collect();
        let known = self.functions.len();
        self.scope(&def.body, scope, &parameters);
        if is_workunit || is_whole {
            self.functions.truncate(known);
        }
        let is_itself = !has_layout && decorators.iter().all(|name| name.starts_with("granum."));
        if is_itself { function } else { OPAQUE }
    }

    /// Finds the methods of a class, and the members that they may name without `self.`.
    fn class(&mut self, def: &'t ast::StmtClassDef, scope: HostId) {
        let mut fields = Vec::new();
        each_statement(&def.body, true, &mut |stmt| {
            if let Stmt::AnnAssign(ast::StmtAnnAssign { target, .. }) = stmt
                && let Expr::Attribute(member) = &**target
            {
                fields.push(Field { name: member.attr.to_string(), ..Field::default() });
            }
        });
        let identity = u32::from(def.range.start()).into();
        let class = self.add(Host::Class(Class {
            identity,
            name: def.name.to_string(),
            kind: ClassKind::Plain,
            fields,
        }));
        let receiver = self.add(Host::Instance { class });
        // A base class may have members of any name.
        let scope = self.add_node(Node {
            parent: Some(scope),
            is_open: !def.bases.is_empty(),
            ..Node::default()
        });
        each_statement(&def.body, false, &mut |stmt| match stmt {
            Stmt::FunctionDef(method) => {
                let function = self.function(method, scope, Some(receiver));
                if function != OPAQUE {
                    let bound = self.add(Host::Method { function, receiver });
                    self.bind(class, &method.name, function);
                    self.bind(receiver, &method.name, bound);
                }
            }
            Stmt::ClassDef(inner) => self.class(inner, scope),
            _ => {}
        });
    }
}

impl Resolver for Offline<'_> {
    fn describe(&mut self, object: HostId) -> Host {
        self.node(object).host.clone().unwrap_or(Host::None)
    }

    fn outer(&mut self, function: HostId, name: &str) -> Option<HostId> {
        let scope = self.node(function).parent?;
        // Where a `:=` binds a name is not worth finding out, but the name is not unknown.
        let is_named = || self.text.split(":=").any(|before| before.trim_end().ends_with(name));
        let fallback = (self.text.contains(":=") && is_named()).then_some(OPAQUE);
        self.lookup(scope, name).or(fallback)
    }

    fn outer_names(&mut self, function: HostId) -> Vec<String> {
        let node = |id: HostId| &self.nodes[id.0 as usize];
        let scopes = std::iter::successors(node(function).parent, |&scope| node(scope).parent);
        let mut names: Vec<_> =
            scopes.flat_map(|scope| node(scope).members.keys().cloned()).collect();
        names.sort();
        names
    }

    fn attribute(&mut self, object: HostId, name: &str) -> Option<HostId> {
        match self.describe(object) {
            Host::Known(base) => Some(self.known(format!("{base}.{name}"))),
            Host::Array { element: crate::ElementType::Complex(part), rank, atomic } => {
                Some(self.add(Host::Array {
                    element: crate::ElementType::Scalar(part),
                    rank,
                    atomic,
                }))
            }
            _ => Some(self.node(object).members.get(name).copied().unwrap_or(OPAQUE)),
        }
    }

    fn is_workunit(&mut self, function: HostId) -> bool {
        self.functions.iter().any(|found| found.is_workunit && found.function == function)
    }

    fn decoration(&mut self, function: HostId) -> Option<Decoration> {
        self.functions.iter().find(|found| found.function == function)?.decoration.clone()
    }

    fn attribute_names(&mut self, _: HostId) -> Vec<String> {
        Vec::new()
    }

    fn item(&mut self, sequence: HostId, position: usize) -> HostId {
        self.node(sequence).items[position]
    }

    fn default(&mut self, function: HostId, parameter: &str) -> Option<HostId> {
        self.node(function).members.get(parameter).copied()
    }
}

//! Parsing, within limits that keep every later walk of the tree short and shallow.

mod dialect;

use rustpython_parser::ast::{self, Expr, Stmt};
use rustpython_parser::lexer::Spanned;
use rustpython_parser::text_size::TextRange;
use rustpython_parser::{Mode, Tok, lexer};
use unicode_normalization::UnicodeNormalization;

use crate::fault::{Code, Stop};

pub const MAX_FUNCTION_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 200;
const MAX_STATEMENT_TOKENS: usize = 100_000;

/// A reason not to parse, and the byte that it points at.
pub struct Unparsed {
    pub stop: Stop,
    pub offset: u32,
}

pub fn parse(text: &str) -> Result<Vec<Stmt>, Unparsed> {
    parse_with(text, |tokens| tokens)
}

/// Parses a file of any version of Python, for its names and the places of its functions.
/// Formatted strings lose their contents.
pub fn outline(text: &str) -> Result<Vec<Stmt>, Unparsed> {
    parse_with(&dialect::without_interpolation(text), dialect::older_tokens)
}

fn parse_with(text: &str, adapt: fn(Vec<Spanned>) -> Vec<Spanned>) -> Result<Vec<Stmt>, Unparsed> {
    let invalid = |reason: String, offset: u32| Unparsed {
        stop: (Code::Syntax.says(format!("this code cannot be parsed: {reason}")))
            .help("kernels use the syntax of Python 3.11"),
        offset,
    };
    let mut tokens = Vec::new();
    let (mut nesting, mut length) = (0_usize, 0);
    let text = dialect::without_indenting_tabs(text);
    for token in lexer::lex(&text, Mode::Module) {
        let (mut token, range) =
            token.map_err(|error| invalid(error.error.to_string(), error.location.into()))?;
        length += 1;
        match &mut token {
            Tok::Lpar | Tok::Lsqb | Tok::Lbrace | Tok::Indent => nesting += 1,
            Tok::Rpar | Tok::Rsqb | Tok::Rbrace | Tok::Dedent => {
                nesting = nesting.saturating_sub(1);
            }
            Tok::Newline => length = 0,
            Tok::Name { name } if !name.is_ascii() => *name = name.nfkc().collect(),
            _ => {}
        }
        if nesting > MAX_NESTING || length > MAX_STATEMENT_TOKENS {
            let excess = match nesting > MAX_NESTING {
                true => format!("blocks and brackets nest more than {MAX_NESTING} deep"),
                false => format!("a statement has more than {MAX_STATEMENT_TOKENS} tokens"),
            };
            let stop = Code::TooLarge.says(excess).help("give parts of it names of their own");
            return Err(Unparsed { stop, offset: range.start().into() });
        }
        tokens.push((token, range));
    }
    match rustpython_parser::parse_tokens(adapt(tokens).into_iter().map(Ok), Mode::Module, "") {
        Ok(module) => Ok(module.module().map(|module| module.body).unwrap_or_default()),
        Err(error) => Err(invalid(error.error.to_string(), error.offset.into())),
    }
}

/// A `def` or a `lambda`.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub parameters: &'a ast::Arguments,
    pub returns: Option<&'a Expr>,
    pub body: Body<'a>,
    pub range: TextRange,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Block(&'a [Stmt]),
    Lambda(&'a Expr),
}

impl<'a> Definition<'a> {
    pub fn of_def(def: &'a ast::StmtFunctionDef) -> Self {
        let (returns, body) = (def.returns.as_deref(), Body::Block(&def.body));
        Self { name: &def.name, parameters: &def.args, returns, body, range: def.range }
    }

    pub fn of_lambda(lambda: &'a ast::ExprLambda) -> Self {
        let body = Body::Lambda(&lambda.body);
        Self { name: "lambda", parameters: &lambda.args, returns: None, body, range: lambda.range }
    }

    /// Tells this definition from every other in the translation.
    pub fn key(&self) -> usize {
        std::ptr::from_ref(self.parameters).addr()
    }

    /// The parameters that can be given by position.
    pub fn positional(&self) -> impl Iterator<Item = &'a ast::ArgWithDefault> + use<'a> {
        self.parameters.posonlyargs.iter().chain(&self.parameters.args)
    }

    /// All parameters but `*args` and `**kwargs`.
    pub fn named(&self) -> impl Iterator<Item = &'a ast::ArgWithDefault> + use<'a> {
        self.positional().chain(&self.parameters.kwonlyargs)
    }
}

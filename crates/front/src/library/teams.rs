//! Teams: their queries, barriers, scratch memory, and the patterns nested inside them.

use granum_ir::{
    Array, Expr, Level, MAX_RANK, Nested, NestedAxis, Scalar, StmtKind, Storage, TeamQuery,
};

use super::taken;
use crate::RealType;
use crate::eval::call::{Arguments, short_name};
use crate::fault::{Code, Outcome, count};
use crate::reductions::accumulators::Named;
use crate::source::annotation::{Annotation, Element, view_rank};
use crate::translator::Translator;
use crate::value::{Kind, Num, Value};
use crate::workunit::{Initial, Workunit};

#[derive(Default)]
pub struct TeamContext {
    /// The annotation of what is being assigned, which gives a scratch view its type.
    pub declared: Annotation,
    /// The depth of the call that a pattern makes, whose accumulators are passed by reference.
    pub launched: Option<usize>,
    /// What the innermost nested pattern or `single` shares its work among.
    level: Option<Level>,
    /// What `pk.rand` draws from.
    pub(super) generator: Option<Value>,
}

impl<'a> Translator<'a, '_> {
    pub(super) fn teams(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let mut query = |this: &mut Self, query| {
            taken(arguments).bind(name, ["team"], 1)?;
            Ok(Some(Value::weak(this.ir.exprs().intern(Expr::Team(query), Scalar::I64))))
        };
        Ok(Some(match name {
            "method.league_size" => return query(self, TeamQuery::LeagueSize),
            "method.team_rank" => return query(self, TeamQuery::TeamRank),
            "method.team_size" => return query(self, TeamQuery::TeamSize),
            "method.league_rank" => {
                let [team] = taken(arguments).bind(name, ["team"], 1)?;
                self.league_rank(&team)?
            }
            "method.team_barrier" => {
                taken(arguments).bind(name, ["team"], 1)?;
                self.require_whole_team("a barrier")?;
                self.ir.emit(StmtKind::Barrier);
                Value::None
            }
            "method.team_scratch" | "method.thread_scratch" => {
                let [_, level] = taken(arguments).bind(name, ["team", "level"], 2)?;
                if !(0..2).contains(&self.constant_integer(&level, "a scratch level")?) {
                    return Err(Code::Team.says("a scratch level is 0 or 1"));
                }
                Value::group(Kind::Scratch { per_thread: name == "method.thread_scratch" }, [level])
            }
            "granum.PerTeam" | "granum.PerThread" => {
                let [team] = taken(arguments).bind(name, ["team"], 1)?;
                self.league_rank(&team)?;
                Value::group(
                    Kind::Once(if name == "granum.PerTeam" { Level::Thread } else { Level::Lane }),
                    [],
                )
            }
            "granum.TeamThreadRange" | "granum.ThreadVectorRange" | "granum.TeamThreadMDRange" => {
                self.team_range(name, taken(arguments).only_positional(name)?)?
            }
            "granum.parallel_for"
            | "granum.parallel_reduce"
            | "granum.parallel_scan"
            | "native.launch" => self.nested(name, taken(arguments))?,
            "granum.single" => self.single(taken(arguments))?,
            _ if name.starts_with("granum.Scratch") => {
                let Some(rank) = view_rank(name) else { return Ok(None) };
                self.scratch(rank, taken(arguments).only_positional(name)?)?
            }
            _ => return Ok(None),
        }))
    }

    fn league_rank(&mut self, team: &Value) -> Outcome<Value> {
        match team.parts(Kind::Team) {
            Some([rank]) => Ok(rank.clone()),
            _ => Err(self
                .mismatch(team, "a team member")
                .help("launch the workunit with a `pk.TeamPolicy`")),
        }
    }

    fn require_whole_team(&self, what: &str) -> Outcome<()> {
        match self.team.level {
            None => Ok(()),
            Some(_) => Err(Code::Team
                .says(format!("{what} needs the whole team, but only part of it gets here"))
                .help("move it out of the nested pattern or `pk.single`")),
        }
    }

    fn team_range(&mut self, name: &str, values: Vec<Value>) -> Outcome<Value> {
        let is_multiple = name.ends_with("MDRange");
        if !(2..=if is_multiple { 1 + MAX_RANK } else { 3 }).contains(&values.len()) {
            let rest = if is_multiple {
                "one extent for each axis"
            } else {
                "a count, or a begin and an end"
            };
            return Err(
                Code::BadCall.says(format!("`{}` takes the team and {rest}", short_name(name)))
            );
        }
        self.league_rank(&values[0])?;
        let mut bounds = Vec::new();
        for value in &values[1..] {
            bounds.extend((is_multiple || values.len() == 2).then(|| self.ir.int(0)));
            bounds.push(self.integer(value)?);
        }
        let level = if name == "granum.ThreadVectorRange" { Level::Lane } else { Level::Thread };
        Ok(Value::group(Kind::TeamRange(level), bounds.into_iter().map(Value::weak)))
    }

    fn body(&mut self, body: &Value) -> Outcome<Workunit<'a>> {
        match (body, body.parts(Kind::Method)) {
            (Value::Function(function), _) => Ok(self.with_parameters(*function, None)),
            (_, Some([Value::Function(function), receiver])) => {
                Ok(self.with_parameters(*function, Some(receiver.clone())))
            }
            _ => Err(self.mismatch(body, "a function")),
        }
    }

    fn nested(&mut self, name: &str, mut arguments: Arguments) -> Outcome<Value> {
        let keywords = std::mem::take(&mut arguments.keywords);
        if matches!(arguments.positional.first(), Some(Value::Text(_))) {
            arguments.positional.remove(0);
        }
        let is_short = name == "native.launch";
        let given = if is_short { arguments.positional.split_off(2) } else { Vec::new() };
        let [range, body, initial] = arguments.bind(name, ["policy", "workunit", "initial"], 2)?;
        if name == "granum.parallel_for" && initial != Value::None {
            return Err(Code::Unsupported
                .says("here `pk.parallel_for` cannot store its workunit's results")
                .help("store them in the workunit, as in `out[i] = ...`"));
        }
        let range = self.as_launch_range(&range)?;
        let Value::Group(Kind::TeamRange(level), _) = range else {
            return Err(Code::Team
                .says(format!(
                    "inside a kernel, `{}` needs a `TeamThreadRange` or a `ThreadVectorRange`",
                    short_name(name)
                ))
                .help("write a `for` loop, or launch the workunit with a `pk.TeamPolicy`"));
        };
        let is_launch = matches!(level, Level::Launch(_));
        if level == Level::Thread {
            self.require_whole_team("a `TeamThreadRange`")?;
        } else if self.team.level == Some(Level::Lane) {
            return Err(Code::Team
                .says("the lanes of a thread are already in use here")
                .help("write the inner one as a `for` loop"));
        }
        let mut workunit = self.body(&body)?;
        let axis = |bounds: &[_]| NestedAxis {
            index: self.ir.kernel.add_local("index", Scalar::I64),
            begin: bounds[0],
            end: bounds[1],
        };
        let axes: Vec<_> = range.leaves().chunks(2).map(axis).collect();
        let indices: Vec<_> =
            axes.iter().map(|axis| Value::weak(self.ir.kernel.read(axis.index))).collect();
        workunit.arguments.positional.extend(indices.clone());
        workunit.arguments.keywords = keywords;
        workunit.is_scan = name == "granum.parallel_scan";
        if is_short {
            self.pass_accumulators(&mut workunit, axes.len(), false, None)?;
        } else if name != "granum.parallel_for" {
            let named = self.nested_reducer(&mut workunit)?;
            self.pass_accumulators(&mut workunit, axes.len(), true, named)?;
            let Some(&first) = workunit.accumulators.first() else {
                let indices = count(axes.len(), "index", "indices");
                return Err(
                    Code::BadCall.says(format!("the body must take {indices} and an accumulator"))
                );
            };
            let by_name = workunit.arguments.take_keyword(&self.accumulators[first].name);
            let initial = Some(initial).filter(|initial| *initial != Value::None);
            let initial = initial.or(by_name.filter(|_| named.is_none()));
            workunit.initial = initial.map(|value| Initial::Value(self.ir.keep_value(&value)));
        }
        let final_pass =
            workunit.is_scan.then(|| self.ir.kernel.add_local("is_final", Scalar::Bool));
        workunit
            .arguments
            .positional
            .extend(final_pass.map(|flag| Value::weak(self.ir.kernel.read(flag))));

        workunit.arguments.positional.extend(given);
        let generator = self.team.generator.clone();
        let seed = self.inner_seed()?;
        let outer = std::mem::replace(&mut self.team.level, Some(level).filter(|_| !is_launch));
        let mut trip = |this: &mut Self| {
            let zero = Value::weak(this.ir.int(0));
            this.team.generator =
                seed.clone().and_then(|seed| this.new_generator(seed, zero, indices.clone()).ok());
            if let Err(stop) = this.run(workunit.clone()) {
                this.record(stop);
            }
        };
        let body = self.in_launch(|this| this.repeat_loop(&mut trip));
        (self.team.level, self.team.generator) = (outer, generator);
        if let (Ok(body), true) = (&body, is_launch) {
            let own = granum_ir::accumulator_locals(&self.shared_accumulators(&workunit));
            if let Some(&carried) = self.end_trips(body, &own, self.ir.span).first() {
                self.refuse_carried(self.ir.span, carried, body)?;
            }
        }
        self.ir.emit(StmtKind::Nested(Nested {
            level,
            axes,
            accumulators: self.shared_accumulators(&workunit),
            final_pass,
            body: body?,
        }));

        self.finish_nested(&workunit)?;
        let totals: Outcome<Vec<_>> =
            workunit.accumulators.iter().map(|&at| self.total(at)).collect();
        Ok(match &totals?[..] {
            [] => Value::None,
            [only] => only.clone(),
            several => Value::group(Kind::Tuple, several.to_vec()),
        })
    }

    /// Takes `reducer=` out of the arguments, unless the body has such a parameter.
    fn nested_reducer(&mut self, body: &mut Workunit) -> Outcome<Option<Named>> {
        let given =
            (!body.has_parameter("reducer")).then(|| body.arguments.take_keyword("reducer"));
        let Some(value) = given.flatten().filter(|value| *value != Value::None) else {
            return Ok(None);
        };
        Named::of(&value).map(Some).map_err(|expected| self.mismatch(&value, &expected))
    }

    fn single(&mut self, arguments: Arguments) -> Outcome<Value> {
        let [once, body] = arguments.bind("granum.single", ["policy", "function"], 2)?;
        let Value::Group(Kind::Once(level), _) = once else {
            return Err(self.mismatch(&once, "`pk.PerTeam(team)` or `pk.PerThread(team)`"));
        };
        let outer = self.team.level;
        self.team.level = outer.max(Some(level));
        // Some skip the body, as they may skip a loop's.
        let block = self.repeat(&mut |this| {
            if let Err(stop) = this.call_with(&body, []) {
                this.record(stop);
            }
        });
        self.team.level = outer;
        self.ir.emit(StmtKind::Single { level, body: block? });
        Ok(Value::None)
    }

    fn scratch(&mut self, rank: Option<usize>, values: Vec<Value>) -> Outcome<Value> {
        let (space, lengths) = values
            .split_first()
            .ok_or_else(|| Code::BadCall.says("a scratch view needs `team.team_scratch(level)`"))?;
        let Value::Group(Kind::Scratch { per_thread }, level) = space else {
            return Err(
                self.mismatch(space, "`team.team_scratch(level)` or `team.thread_scratch(level)`")
            );
        };
        let rank = rank.unwrap_or(lengths.len());
        if rank > MAX_RANK || !(lengths.is_empty() || lengths.len() == rank) {
            let (axes, given) =
                (count(rank, "axis", "axes"), count(lengths.len(), "extent", "extents"));
            return Err(
                Code::BadCall.says(format!("this scratch view has {axes}, but is given {given}"))
            );
        }
        let element = match self.team.declared {
            Annotation::View { element: Element::Number(ty), .. }
                if ty == crate::types::Type::INT =>
            {
                RealType::Scalar(Scalar::I32)
            }
            Annotation::View { element: Element::Number(ty), .. } => RealType::Scalar(ty.scalar),
            Annotation::View { element: Element::Half(half), .. } => RealType::Half(half),
            Annotation::View { element: Element::Complex(_), .. } => {
                return Err(Code::Unsupported
                    .says("a scratch view cannot hold complex numbers")
                    .help("use one view for each part"));
            }
            _ => RealType::Scalar(self.real()),
        };
        let mut extents = vec![self.ir.int(0); rank];
        for (extent, length) in extents.iter_mut().zip(lengths) {
            let mut length = Num::new(self.integer(length)?, true);
            self.require_not_negative(&mut length, "the extent of a scratch view is negative");
            *extent = length.expr;
        }
        let level = self.constant_integer(&level[0], "a scratch level")? as usize;
        let storage = Storage::Scratch { level, per_thread: *per_thread };
        let array = self.ir.kernel.arrays.push(Array {
            name: "scratch".to_owned(),
            element: element.stored(),
            rank,
            storage,
        });
        self.note_element_type(array, element);
        self.ir.emit(StmtKind::Scratch { array, extents: extents[..].into() });
        Ok(self.whole(array, &extents).into())
    }
}

//! Lists whose length can change, which whole functions have.
//!
//! One is the address of a header in the heap, so all its names see every change. Its items have one
//! [`Structure`], which holds all that is put in it. That comes to light bit by bit, and is kept in
//! `Lessons` under the place that makes the list. The methods are in the prelude's `lists.py`.

use granum_ir::BinaryOp::{Lt, Max, Mul};
use granum_ir::{Contents, Descriptor, Element, ExprId, Scalar, StmtKind};

use super::layouts::Site;
use super::structure::Structure;
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Birth, Kind, Num, Value};

/// The words of a header.
const ITEMS: usize = 0;
const LENGTH: usize = 1;
const CAPACITY: usize = 2;

/// Where a list's structure is kept: under a site, and down a path of positions in tuples and lists.
#[derive(Clone, PartialEq)]
pub struct Growing(Site, Vec<usize>);

pub fn argument_changed() -> Stop {
    Code::ReadOnly
        .says("a function cannot change a list that it is given")
        .help("change a copy, made with `list(...)`, and return that; or pass an array")
}

fn parts(list: &Value) -> Outcome<(usize, ExprId)> {
    match list {
        Value::Group(Kind::Growing { list, .. }, header) => Ok((*list, header[0].leaves()[0])),
        _ => Err(Stop::Silent),
    }
}

impl Translator<'_, '_> {
    fn learnt(&mut self, list: usize) -> &mut Structure {
        let Growing(site, path) = &self.growing[list];
        let whole = self.session.lessons.items.entry(*site).or_default();
        path.iter().fold(whole, |outer, &position| match outer {
            Structure::Tuple(items) => &mut items[position],
            Structure::List(item) => item,
            other => other,
        })
    }

    pub fn item_structure(&self, list: usize) -> Structure {
        let Growing(site, path) = &self.growing[list];
        let whole = self.session.lessons.items.get(site).cloned().unwrap_or_default();
        path.iter().fold(whole, |outer, &position| match outer {
            Structure::Tuple(mut items) => items.swap_remove(position),
            Structure::List(item) => *item,
            other => other,
        })
    }

    fn list_value(&mut self, place: Growing, header: ExprId) -> Value {
        let list = self.growing.iter().position(|known| *known == place).unwrap_or_else(|| {
            self.growing.push(place);
            self.growing.len() - 1
        });
        let rank = 1 + self.item_structure(list).rank();
        Value::group(Kind::Growing { list, rank }, [Num::new(header, false).into()])
    }

    pub(super) fn inner_list(&mut self, (owner, path): (usize, &[usize]), header: ExprId) -> Value {
        let Growing(site, outer) = &self.growing[owner];
        self.list_value(Growing(*site, [outer, path, &[0]].concat()), header)
    }

    /// Lets a list hold items of this structure too.
    fn admit(&mut self, list: usize, item: &Structure) -> bool {
        let learnt = self.learnt(list);
        learnt.join(item).map(|joined| *learnt = joined).is_some()
    }

    /// Gives two lists the same structure, if they can have one.
    pub fn unite_lists(&mut self, a: usize, b: usize) -> bool {
        self.admit(a, &self.item_structure(b)) && self.admit(b, &self.item_structure(a))
    }

    /// Whether these values could be the items of a growing list.
    pub fn can_grow(&mut self, items: &[Value]) -> bool {
        let join = |all: Structure, item| all.join(&self.likely_structure(item)?);
        self.is_whole() && items.iter().try_fold(Structure::Unknown, join).is_some()
    }

    fn likely_structure(&self, item: &Value) -> Option<Structure> {
        Some(match item {
            Value::Num(num) => Structure::Number(self.type_of(*num)),
            Value::Group(Kind::Complex, _) => Structure::Complex(self.element_type(item)?),
            Value::Group(Kind::Tuple, items) => Structure::Tuple(
                items.iter().map(|it| self.likely_structure(it)).collect::<Option<_>>()?,
            ),
            Value::Group(Kind::Growing { list, .. }, _) => {
                Structure::List(self.item_structure(*list).into())
            }
            Value::Group(Kind::List, items) => {
                let join = |all: Structure, item| all.join(&self.likely_structure(item)?);
                Structure::List(items.iter().try_fold(Structure::Unknown, join)?.into())
            }
            _ if item.is_array() => {
                self.array_element(item)?;
                Structure::of_array(self.numpy_element(item), item.rank())
            }
            _ => return None,
        })
    }

    pub fn growing_list(&mut self, name: &str, items: &[Value]) -> Outcome<Value> {
        if !self.is_whole() {
            return Err(Code::NotConstant
                .says("the length of a list in a kernel must be known before it runs")
                .help("use an array, as in `np.zeros(n)`"));
        }
        let bytes = self.ir.int(8 * (CAPACITY as i64 + 1));
        let header = self.allocate_bytes(bytes, Contents::References);
        let list = self.list_value(Growing(self.site(name), Vec::new()), header);
        let items = items.iter().map(|item| self.as_item(item)).collect::<Outcome<Vec<_>>>()?;
        for item in &items {
            self.admit_item(&list, item)?;
        }
        if !items.is_empty() {
            let length = self.ir.int(items.len() as i64);
            self.set_length(&list, length)?;
        }
        for (position, item) in items.iter().enumerate() {
            let position = self.ir.int(position as i64);
            self.store_in_list(&list, position, item)?;
        }
        Ok(list)
    }

    /// Lets the next attempt make a list of fixed length a growing one. Tells whether it can.
    pub fn learn_to_grow(&mut self, list: &Value) -> bool {
        let site = self.plan_of(list).filter(|_| self.is_whole()).map(|plan| plan.site);
        let is_list = list.sequence_kind() == Some(Kind::List);
        site.is_some_and(|site| is_list && self.session.lessons.growing.insert(site))
    }

    /// A value with memory of its own for each array and list in it.
    fn as_item(&mut self, item: &Value) -> Outcome<Value> {
        match item {
            Value::Group(Kind::List, items) => self.growing_list("item", items),
            Value::Group(Kind::Tuple, items) => {
                let items = items.iter().map(|item| self.as_item(item));
                Ok(Value::Group(Kind::Tuple, items.collect::<Outcome<_>>()?))
            }
            _ if self.learn_to_grow(item) => Err(self.diagnostics.postpone()),
            Value::View(view) if view.kind == Kind::Tuple => {
                let items = Value::group(Kind::Tuple, self.items(item)?);
                self.as_item(&items)
            }
            _ => self.force(item),
        }
    }

    fn admit_item(&mut self, list: &Value, item: &Value) -> Outcome<()> {
        let (id, _) = parts(list)?;
        if self.likely_structure(item).is_some_and(|structure| self.admit(id, &structure)) {
            return Ok(());
        }
        let (found, held) = (self.describe(item), self.item_structure(id));
        let reason = match held {
            Structure::Array { .. } => {
                let sample =
                    self.put_together(&held, Birth::Unknown, (id, &[]), &mut |this, ty| {
                        let local = this.ir.kernel.add_local("item", ty);
                        this.ir.kernel.read(local)
                    });
                format!(", because it holds {}", self.describe(&sample))
            }
            _ => String::new(),
        };
        Err(Code::TypeConflict.says(format!("this list cannot hold {found}{reason}")).help(
            "the items of a list that grows are all numbers, or all arrays of one type and rank, \
             or all such tuples or lists",
        ))
    }

    /// One word of the memory at an address, which has `length` rows of `width` words.
    fn word(
        &mut self,
        memory: ExprId,
        (row, length, width): (ExprId, ExprId, usize),
        column: usize,
        ty: Scalar,
    ) -> Element {
        let [offset, stride] = [column, width].map(|words| self.ir.int(8 * words as i64));
        let descriptor = Descriptor {
            memory,
            offset,
            extents: vec![length].into(),
            strides: vec![stride].into(),
        };
        let known =
            self.list_words.iter().copied().find(|&it| self.ir.kernel.arrays[it].element == ty);
        let array = known.unwrap_or_else(|| self.heap_name("list", ty));
        self.list_words.extend(known.is_none().then_some(array));
        if let Some(function) = self.function.as_mut().filter(|_| ty == Scalar::U64) {
            function.interface.list_addresses = Some(array);
        }
        descriptor.element(array, &[row])
    }

    fn header_word(&mut self, header: ExprId, word: usize) -> Element {
        let (first, one) = (self.ir.int(0), self.ir.int(1));
        self.word(
            header,
            (first, one, 3),
            word,
            if word == ITEMS { Scalar::U64 } else { Scalar::I64 },
        )
    }

    fn load(&mut self, element: Element) -> ExprId {
        let ty = self.ir.kernel.arrays[element.array].element;
        self.ir.define("item", ty, |local| StmtKind::Load { local, element })
    }

    fn load_header(&mut self, header: ExprId, word: usize) -> ExprId {
        let element = self.header_word(header, word);
        self.load(element)
    }

    fn store_header(&mut self, header: ExprId, word: usize, value: ExprId) {
        let element = self.header_word(header, word);
        self.ir.emit(StmtKind::Store { element, value });
    }

    pub fn list_length(&mut self, list: &Value) -> Outcome<ExprId> {
        Ok(self.load_header(parts(list)?.1, LENGTH))
    }

    /// Any new items are unspecified. The room at least doubles when it grows, and never shrinks.
    pub fn set_length(&mut self, list: &Value, length: ExprId) -> Outcome<()> {
        let ((id, header), length) = (parts(list)?, self.ir.keep(length));
        let (structure, capacity) = (self.item_structure(id), self.load_header(header, CAPACITY));
        let is_full = self.ir.op(Lt, capacity, length);
        self.when(is_full, &mut |this| {
            let fits = this.ir.op_with(Lt, length, 1 << 48);
            this.require(fits, "MemoryError", "this list is too long for any memory", &[]);
            let doubled = this.ir.op_with(Mul, capacity, 2);
            let (doubled, width) = (this.ir.op_with(Max, doubled, 8), structure.word_count());
            let room = this.ir.op(Max, doubled, length);
            let bytes = this.ir.op_with(Mul, room, 8 * width as i128);
            let contents =
                if structure.holds_memory() { Contents::References } else { Contents::Anything };
            let (new, old) =
                (this.allocate_bytes(bytes, contents), this.load_header(header, ITEMS));
            // Each word is copied as what it is, so that a derivative can follow it.
            this.count_up_to(capacity, |this, at| {
                let mut columns = 0..;
                this.put_together(&structure, Birth::Unknown, (id, &[]), &mut |this, ty| {
                    let (row, column) = ((at, capacity, width), columns.next().unwrap_or(0));
                    let [from, element] = [old, new].map(|it| this.word(it, row, column, ty));
                    let value = this.load(from);
                    this.ir.emit(StmtKind::Store { element, value });
                    value
                });
                Ok(())
            })?;
            this.store_header(header, ITEMS, new);
            this.store_header(header, CAPACITY, room);
            Ok(())
        })?;
        self.store_header(header, LENGTH, length);
        Ok(())
    }

    /// The item at a position that is known to be in range.
    pub fn list_item(&mut self, list: &Value, position: ExprId) -> Outcome<Value> {
        let (id, header) = parts(list)?;
        let structure = self.item_structure(id);
        // Nothing was put in it so far. If later code does, there will be another attempt.
        if structure == Structure::Unknown {
            let never = self.ir.exprs().bool(false);
            self.require(never, "IndexError", "this list is empty", &[]);
            return Err(self.paths.diverge());
        }
        let (items, capacity) =
            (self.load_header(header, ITEMS), self.load_header(header, CAPACITY));
        let (row, mut columns) = ((position, capacity, structure.word_count()), 0..);
        Ok(self.put_together(&structure, Birth::Unknown, (id, &[]), &mut |this, ty| {
            let element = this.word(items, row, columns.next().unwrap_or(0), ty);
            this.load(element)
        }))
    }

    pub fn store_in_list(&mut self, list: &Value, position: ExprId, item: &Value) -> Outcome<()> {
        let ((id, header), item) = (parts(list)?, self.as_item(item)?);
        self.admit_item(list, &item)?;
        let (structure, mut words) = (self.item_structure(id), Vec::new());
        let item = self.fitted_to(&item, &structure)?;
        self.take_apart(&item, &mut words)?;
        let (items, capacity) =
            (self.load_header(header, ITEMS), self.load_header(header, CAPACITY));
        for (column, value) in words.into_iter().enumerate() {
            let element = self.word(
                items,
                (position, capacity, structure.word_count()),
                column,
                self.ir.ty(value),
            );
            self.ir.emit(StmtKind::Store { element, value });
        }
        Ok(())
    }

    /// Converts the numbers of an item, and lets each list in it hold what its fellows do.
    fn fitted_to(&mut self, item: &Value, structure: &Structure) -> Outcome<Value> {
        match (item, structure) {
            (_, Structure::Number(ty)) => self.convert(item, Annotation::Number(*ty)),
            (_, Structure::Complex(ty)) => {
                self.convert(item, Annotation::Complex(Type::floating(*ty)))
            }
            (Value::Group(Kind::Tuple, items), Structure::Tuple(structures)) => {
                let items = items.iter().zip(structures).map(|(item, it)| self.fitted_to(item, it));
                Ok(Value::Group(Kind::Tuple, items.collect::<Outcome<_>>()?))
            }
            (Value::Group(Kind::Growing { list, .. }, _), Structure::List(inner)) => {
                self.admit(*list, inner);
                Ok(item.clone())
            }
            _ => Ok(item.clone()),
        }
    }
}

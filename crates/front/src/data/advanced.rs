//! NumPy's advanced indexing, by masks and arrays of integers.
//!
//! This part applies the slices of a key and moves the axes that arrays index to the front. The
//! prelude's `indexing.py` does the rest.

use granum_ir::Scalar;

use crate::fault::{Code, Outcome, count};
use crate::translator::Translator;
use crate::value::{Kind, Value, View};

/// An array whose first axes are to be indexed by arrays.
struct Advanced {
    array: Value,
    /// A tuple of arrays of integers, or of one mask.
    indices: Value,
    /// The axis of the result at which the indices' own axes start.
    position: Value,
}

fn keys_of(key: &Value) -> &[Value] {
    key.parts(Kind::Tuple).unwrap_or(std::slice::from_ref(key))
}

/// Whether `base[key]` has an array among its indices.
pub fn is_advanced(base: &Value, key: &Value) -> bool {
    base.is_array() && keys_of(key).iter().any(|key| key.rank() > 0)
}

impl Translator<'_, '_> {
    pub fn read_advanced(&mut self, base: &Value, key: &Value) -> Outcome<Value> {
        let Advanced { array, indices, position } = self.advanced(base, key)?;
        self.call_prelude("gathered", [array, indices, position])
    }

    pub fn store_advanced(&mut self, base: &Value, key: &Value, value: &Value) -> Outcome<()> {
        let Advanced { array, indices, position } = self.advanced(base, key)?;
        self.call_prelude("scatter", [array, indices, position, value.clone()]).map(drop)
    }

    fn advanced(&mut self, base: &Value, key: &Value) -> Outcome<Advanced> {
        let is_mask = |this: &Self, key: &Value| {
            key.rank() > 0 && this.element_type(key).is_some_and(|ty| ty.scalar == Scalar::Bool)
        };
        let (ellipsis, all) =
            (Value::known("builtins.Ellipsis"), Value::group(Kind::Slice, vec![Value::None; 3]));
        let width = |this: &Self, key: &Value| match key {
            _ if is_mask(this, key) => key.rank(),
            _ => usize::from(*key != Value::None && *key != ellipsis),
        };
        let given: usize = keys_of(key).iter().map(|key| width(self, key)).sum();
        let Some(skipped) = base.rank().checked_sub(given) else {
            let (axes, given) =
                (count(base.rank(), "axis", "axes"), count(given, "index", "indices"));
            return Err(
                Code::BadIndex.says(format!("this array has {axes}, but this gives {given}"))
            );
        };
        let (mut basic, mut indices, mut moved) = (Vec::new(), Vec::new(), Vec::new());
        // Integers count as arrays in NumPy's rule for where the new axes go.
        let (mut axis, mut places, mut position) = (0, Vec::new(), None);
        for (place, key) in keys_of(key).iter().enumerate() {
            if key.rank() > 0 || matches!(key, Value::Num(_)) {
                places.push(place);
                position.get_or_insert(axis);
            }
            if key.rank() == 0 {
                axis += if *key == ellipsis {
                    skipped
                } else {
                    usize::from(!matches!(key, Value::Num(_)))
                };
                basic.push(key.clone());
                continue;
            }
            if self.element_type(key).is_some_and(|ty| ty.scalar.is_float()) {
                return Err(self.mismatch(key, "an array of integers or booleans"));
            }
            let width = width(self, key);
            basic.extend(vec![all.clone(); width]);
            moved.extend(axis..axis + width);
            axis += width;
            indices.push(self.call_with(&Value::known("numpy.asarray"), [key.clone()])?);
        }
        let is_together = places.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let position = position.filter(|_| is_together).unwrap_or(0);
        let base = if base.deferred().is_some() { base.clone() } else { self.in_memory(base)? };
        let part = self.subscript(&base, &Value::group(Kind::Tuple, basic))?;
        let order: Vec<_> = moved
            .iter()
            .copied()
            .chain((0..part.rank()).filter(|it| !moved.contains(it)))
            .collect();
        let (indices, position) =
            (Value::group(Kind::Tuple, indices), Value::weak(self.ir.int(position as i64)));
        Ok(Advanced { array: self.permuted(&part, &order)?, indices, position })
    }

    /// An array as a view, which computes it or gives it memory if need be.
    pub fn in_memory(&mut self, array: &Value) -> Outcome<Value> {
        let array = self.force(array)?;
        if array.parts(Kind::Array).is_some() {
            self.place(&array, "array", None)
        } else {
            Ok(array)
        }
    }

    /// What `change` makes of a view of an array. A deferred array stays so.
    pub fn rearranged(
        &mut self,
        array: &Value,
        change: impl FnOnce(&mut Self, &View) -> Outcome<View>,
    ) -> Outcome<Value> {
        if array.deferred().is_some() {
            return self.select_part(array, change);
        }
        match self.in_memory(array)? {
            Value::View(view) => change(self, &view).and_then(|view| self.read(view)),
            other => Err(self.mismatch(&other, "an array")),
        }
    }

    /// The array whose axis `k` is axis `order[k]` of this one.
    pub fn permuted(&mut self, array: &Value, order: &[usize]) -> Outcome<Value> {
        if order.iter().copied().eq(0..array.rank()) {
            return Ok(array.clone());
        }
        self.rearranged(array, |_, view| {
            Ok(View { axes: order.iter().map(|&axis| view.axes[axis]).collect(), ..view.clone() })
        })
    }
}

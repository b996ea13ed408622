"""Lengths, indices and views that have a wanted shape."""

import math
from dataclasses import replace

from .scope import Array


class Views:
    def __init__(self, random):
        self.random = random

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def length(self, scope, wanted):
        """Code for a length, which is a constant only now and then."""
        forms = []
        for text, value in scope.lengths.items():
            forms += [text] * 4 * (value == wanted)
            forms += [f"{text} - {value - wanted}"] * (0 < value - wanted <= 2)
            forms += [f"{text} // 2"] * (value // 2 == wanted)
        is_constant = not forms or (wanted <= 20 and self.chance(0.15))
        return str(wanted) if is_constant else self.pick(*forms)

    def shape_text(self, scope, shape):
        lengths = [self.length(scope, length) for length in shape]
        return lengths[0] if len(shape) == 1 else f"({', '.join(lengths)})"

    def index(self, scope, length):
        """A position along an axis that is not empty."""
        counters = [name for name, stop in scope.counters.items() if stop <= length]
        if counters and self.chance(0.8):
            return self.pick(*counters, *counters, f"-1 - {self.pick(*counters)}")
        if self.chance(0.3):
            return f"({self.pick('k', *scope.counters)} + 1) % ({self.length(scope, length)})"
        return str(self.pick(0, -1, min(1, length - 1), -min(2, length)))

    def cut(self, scope, length, wanted):
        """A slice that takes `wanted` of `length` elements."""
        if wanted == 0:
            return self.pick(":0", f"{self.length(scope, length)}:")
        steps = [it for it in (1, 1, 1, 1, 1, -1, 2, 2, -2, 3) if (wanted - 1) * abs(it) < length]
        step = self.pick(*steps)
        slack = length - (wanted - 1) * abs(step) - 1
        low = self.pick(0, slack, min(1, slack))
        high = low + (wanted - 1) * abs(step)

        def bound(position):
            is_near_end = length - position <= 3 and position > 1
            return str(position - length) if is_near_end else self.length(scope, position)

        if step > 0:
            ends = bound(low) if low else "", bound(high + 1) if high + step < length else ""
        else:
            ends = (
                bound(high) if high + 1 < length else "",
                bound(low - 1) if low >= -step else "",
            )
        return ":".join(ends) + (f":{step}" if step != 1 else "")

    def view(self, scope, array, shape):
        """A view of an array that has this shape, if there is one."""
        if len(array.shape) > 1 and self.chance(0.2):
            array = self.transposed(array)
        for _ in range(4):
            if len(shape) > len(array.shape):
                return None
            axes = sorted(self.random.sample(range(len(array.shape)), len(shape)))
            wanted = dict(zip(axes, shape, strict=True))
            if all(length >= wanted.get(axis, 1) for axis, length in enumerate(array.shape)):
                break
        else:
            return None
        parts = [
            self.cut(scope, length, wanted[axis]) if axis in wanted else self.index(scope, length)
            for axis, length in enumerate(array.shape)
        ]
        while parts and parts[-1] == ":":
            parts.pop()
        text = f"{array.text}[{', '.join(parts)}]" if parts else array.text
        return replace(array, text=text, shape=shape)

    def transposed(self, array):
        if len(array.shape) == 3 and self.chance(0.5):
            axes = self.pick((1, 0, 2), (0, 2, 1), (2, 0, 1))
            shape = tuple(array.shape[axis] for axis in axes)
            return replace(array, text=f"{array.text}.transpose{axes}", shape=shape)
        return replace(array, text=f"{array.text}.T", shape=array.shape[::-1])

    def reshaped(self, scope, array, shape):
        """An array of this shape, from the first elements of one that has enough."""
        size = math.prod(shape)
        if array.size < size or not shape or size == 0 or not scope.affords(array.shape):
            return None
        text = array.text
        if len(array.shape) > 1:
            text += self.pick(".ravel()", ".reshape(-1)")
        if array.size > size:
            text += f"[{self.cut(scope, array.size, size)}]"
        if len(shape) > 1:
            lengths = [self.length(scope, length) for length in shape]
            if self.chance(0.3):
                lengths[self.random.randrange(len(shape))] = "-1"
            text += f".reshape({', '.join(lengths)})"
        return Array(text, shape, array.dtype)

    def find(self, scope, shape, suits=lambda array: True):
        """A view of some variable. Recent ones are preferred, so that statements interact."""
        arrays = [array for array in scope.arrays if suits(array)]
        arrays.sort(key=lambda array: -self.random.random() * (3 + scope.arrays.index(array)))
        views = (self.view(scope, array, shape) for array in arrays)
        return next(filter(None, views), None)

    def any_shape(self, scope, like=None):
        """The shape of a variable or of a part of one."""
        shapes = [array.shape for array in ([like] if like else scope.arrays)] or [(3,)]
        shape = [*self.pick(*shapes)]
        while len(shape) > 1 and (self.chance(0.15) or not scope.affords(shape)):
            shape.pop(self.random.randrange(len(shape)))
        if not scope.affords(shape):
            return (3,) if shape[0] >= 3 else (shape[0],)
        if self.chance(0.3):
            shape = [max(self.pick(it, it - 1, it - 2, it // 2), min(it, 1)) for it in shape]
        return tuple(shape)

"""The methods and operators of lists that can grow: see `data/growing.rs`."""

import native
import numpy as np


def list_append(items, item):
    native.set_length(items, len(items) + 1)
    items[-1] = item


def list_extend(items, others):
    if native.is_growing(others):
        # They may be the same list.
        for k in range(len(others)):
            list_append(items, others[k])
    else:
        for item in others:
            list_append(items, item)


def list_of(iterable):
    items = native.new_list()
    list_extend(items, iterable)
    return items


def list_copy(items):
    return list_of(items)


def list_slice(items, positions):
    return list_of(items[k] for k in positions)


def list_sum(first, second):
    items = list_of(first)
    list_extend(items, second)
    return items


def list_product(pattern, times):
    items = list_of(pattern)
    list_repeat(items, times)
    return items


def list_repeat(items, times):
    length = len(items)
    if length and times > 2**48 // length:
        raise MemoryError("this list is too long for any memory")
    native.set_length(items, length * max(int(times), 0))
    for k in range(length, len(items)):
        items[k] = items[k - length]


def list_replace(items, positions, values):
    values = list_of(values)
    if len(values) != len(positions):
        raise ValueError("a store to a slice cannot change the length of a list here")
    for k in range(len(values)):
        items[positions[k]] = values[k]


def list_insert(items, index, item):
    position = max(index + len(items), 0) if index < 0 else min(index, len(items))
    list_append(items, item)
    for k in range(len(items) - 1, position, -1):
        items[k] = items[k - 1]
    items[position] = item


def list_pop(items, index=-1):
    item = items[index]
    for k in range(index + len(items) if index < 0 else index, len(items) - 1):
        items[k] = items[k + 1]
    native.set_length(items, len(items) - 1)
    return item


def list_remove(items, value):
    list_pop(items, items.index(value))


def list_clear(items):
    native.set_length(items, 0)


def list_reverse(items):
    for k in range(len(items) // 2):
        items[k], items[-1 - k] = items[-1 - k], items[k]


def list_equals(first, second):
    return len(first) == len(second) and all(first[k] == second[k] for k in range(len(first)))


def method_tolist(a):
    return list_of(method_tolist(item) for item in a) if np.ndim(a) else a.item()

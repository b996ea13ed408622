"""Rewrites a module so that it raises an exception where a result could depend on rounding."""

import ast

import numpy as np


class InexactError(Exception):
    pass


def _exact(value, is_summed):
    if isinstance(value, (int, float, np.number, np.ndarray)) and np.size(value):
        sizes, dtype = np.abs(np.asarray(value, float)), np.asarray(value).dtype
        limit = (
            2**24 if dtype == np.float32 else 2**31 if np.ndim(value) and not is_summed else 2**53
        )
        if (sizes.sum() if is_summed else sizes.max()) >= limit:
            raise InexactError
    return value


def _checked(node, is_summed):
    return ast.Call(ast.Name("_exact", ast.Load()), [node, ast.Constant(is_summed)], [])


class _Checks(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return _checked(self.generic_visit(node), False)

    def visit_Attribute(self, node):
        self.generic_visit(node)
        if node.attr in ("sum", "cumsum"):
            node.value = _checked(node.value, True)
        return node

    def visit_AugAssign(self, node):
        target = ast.parse(ast.unparse(node.target), mode="eval").body
        return [self.generic_visit(node), ast.Expr(_checked(target, False))]


def with_checks(source):
    tree = ast.fix_missing_locations(_Checks().visit(ast.parse(source)))
    return f"from {__name__} import _exact\n{ast.unparse(tree)}"

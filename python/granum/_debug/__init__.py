"""The Debug space: runs a workunit in the interpreter, with a kernel's meaning.

`rewrite` turns each operator, subscript, call and outer name of a function into a call on a
`scope.Scope`, keeping the lines, and `launching` calls the result once per index, in order.
No value here comes from the compiler, so each of the two checks the other.
"""

from .launching import call, launch, launch_part

__all__ = ["call", "launch", "launch_part"]

"""The Debug space: runs workunits and whole functions in the interpreter, with compiled meaning.

`rewrite` turns each operator, subscript, call and outer name of a function into a call on a
`scope.Scope`, keeping the lines, and `launching` calls the result once per index, in order.
No value here comes from the compiler, so each of the two checks the other.
"""

from .launching import call, launch, launch_part

__all__ = ["call", "launch", "launch_part"]

"""What a whole program is: a plain function, and what makes its arguments.

The function leaves its arguments unchanged, so that it can be called again and again.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from ..case import Size


class Program(NamedTuple):
    function: Any
    #: Makes the arguments, by name and in order. A time loop's count is named `steps`.
    arguments: Callable[[Size], dict[str, Any]]
    #: Whether it works on whole arrays only, so that CuPy can run the same source.
    is_array_code: bool = False

    def rebuilt(self, decorate: Callable[[Any], Any], **names: Any) -> Any:
        """A decorated copy of the function, which sees `names` in place of those globals."""
        plain = self.function
        return decorate(FunctionType(plain.__code__, plain.__globals__ | names))

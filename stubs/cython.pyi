"""Types for the part of `cython` that the kernels use. The package has none for that module."""

import builtins
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar, overload

_Value = TypeVar("_Value")

compiled: bool

class _Directive(AbstractContextManager[None]):
    def __call__(self, function: _Value) -> _Value: ...
    def __exit__(self, *details: object) -> None: ...

gil: _Directive
nogil: _Directive

bint: TypeAlias = bool
Py_ssize_t: TypeAlias = builtins.int
Py_UCS4: TypeAlias = str
uchar: TypeAlias = builtins.int
uint: TypeAlias = builtins.int
void: TypeAlias = None

# These are also the element types of memory views, as in `ulonglong[::1]`.
const: Any
double: Any
float: Any
int: Any
longlong: Any
ulonglong: Any

def ccall(function: _Value) -> _Value: ...
def cclass(cls: _Value) -> _Value: ...
def cfunc(function: _Value) -> _Value: ...
@overload
def declare(c_type: type[_Value], *, visibility: str) -> _Value: ...
@overload
def declare(c_type: object, value: _Value = ..., visibility: str = ...) -> _Value: ...
def exceptval(value: object = ..., *, check: bool = ...) -> Callable[[_Value], _Value]: ...
def final(cls: _Value) -> _Value: ...
def inline(function: _Value) -> _Value: ...
def no_gc(cls: _Value) -> _Value: ...
def typedef(c_type: object) -> Any: ...

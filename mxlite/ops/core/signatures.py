"""Signatures for operator bodies that take `**keywords`, so that the registry reads them like any other."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature, signature
from typing import Any

from .registry import Body


def declare(
    body: Any,
    doc: str | None,
    arrays: Sequence[str] | None,
    attributes: Mapping[str, tuple[Any, Any]],
    random: bool = True,
) -> Any:
    """Give a body these arrays, or `*data` for None, a (type, default) by attribute, and `key` if it is `random`."""
    if arrays is None:
        parameters = [Parameter("data", Parameter.VAR_POSITIONAL)]
    else:
        parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in arrays]
    for name, (annotation, default) in attributes.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    if random:
        parameters.append(Parameter("key", Parameter.KEYWORD_ONLY))
    body.__signature__ = Signature(parameters)
    body.__annotations__ = {name: annotation for name, (annotation, _) in attributes.items()}
    body.__doc__ = doc
    return body


def takes_attributes_of(other: Callable[..., Any]) -> Callable[[Body], Body]:
    """Declare that a body's `**attributes` are the attributes of the body `other`."""

    def decorate(body: Any) -> Any:
        own, borrowed = (signature(function).parameters.values() for function in (body, other))
        parameters = [item for item in own if item.kind is not item.VAR_KEYWORD]
        body.__signature__ = Signature(parameters + [item for item in borrowed if item.kind is item.KEYWORD_ONLY])
        body.__annotations__ = other.__annotations__
        return body

    return decorate

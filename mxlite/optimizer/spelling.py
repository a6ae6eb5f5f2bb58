"""Telling a misspelt name in `set_lr_mult` or `set_wd_mult` from one that is merely not this model's.

Programs pass names that match nothing: of inputs, of biases that a layer lacks, and of other networks, which may differ
by one digit or letter, as `fc3_weight`, `res2b_weight` and `d_conv_weight` do. So likeness alone is no evidence.
"""

import difflib
import re
from collections.abc import Collection, Iterable

from ..base import MXNetError

_ENDINGS = ("weight", "bias", "gamma", "beta")
_WORD = re.compile(r"\d+|[^\W\d_]+")


def check_names(setting: str, given: Collection[object], names: Iterable[str]) -> None:
    """Refuse a key of the factors `given` that misspells one of the parameters' `names`.

    Where the right name is given as well, the program means two things by them.
    """
    real = dict.fromkeys(names)
    unknown = [key for key in given if isinstance(key, str) and key not in real]
    if not unknown:
        return
    by_outline: dict[tuple[str, ...], list[str]] = {}
    for name in real:
        if isinstance(name, str) and name not in given:
            by_outline.setdefault(_outline(name), []).append(name)
    for key in unknown:
        for name in by_outline.get(_outline(key), ()):
            if all(map(_could_mean, _words(key), _words(name))):
                raise MXNetError(
                    f"{setting} has a factor for {key!r}, but no parameter has that name. Did you mean {name!r}? "
                    f"If {key!r} is another model's, give {name!r} a factor too."
                )


def _words(name: str) -> list[str]:
    """Return a name's words and numbers, without their case and what separates them."""
    return _WORD.findall(name.lower())


def _outline(name: str) -> tuple[str, ...]:
    """Return what a slip is taken to keep: each number, and the first letter of each word."""
    return tuple(word if word.isdigit() else word[0] for word in _words(name))


def _could_mean(typed: str, word: str) -> bool:
    """Whether this is the word, or it with letters swapped, added or dropped inside. An ending may be any near miss."""
    is_inner_slip = typed[-1] == word[-1] and (len(typed) != len(word) or sorted(typed) == sorted(word))
    is_slip = word in _ENDINGS or (is_inner_slip and len(word) >= 4 and abs(len(typed) - len(word)) <= 1)
    return typed == word or (is_slip and difflib.SequenceMatcher(None, typed, word).ratio() >= 0.75)

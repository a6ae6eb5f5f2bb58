"""Random keys and bits: Threefry-2x32 of Salmon et al. (2011), on the counters that JAX uses, so with XLA's bits."""

from typing import Any

import jax
import numpy as np

from .rules import Function, Routine, Site, Work, rule

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_WORD = 2**32 - 1
# Up to this many blocks, Python's integers are faster than the hundred calls that arrays take.
_FEW = 8
_PASSES = 100


def _threefry(key_high: Any, key_low: Any, high: Any, low: Any, mask: Any) -> tuple[Any, Any]:
    """Encrypt a block of two words. `mask` cuts a word back to 32 bits."""
    keys = key_high, key_low, key_high ^ key_low ^ _PARITY
    high, low = mask(high + keys[0]), mask(low + keys[1])
    for group in range(1, 6):
        for count in _ROTATIONS[(group - 1) % 2]:
            high = mask(high + low)
            low = (mask(low << count) | low >> 32 - count) ^ high
        high, low = mask(high + keys[group % 3]), mask(low + keys[(group + 1) % 3] + group)
    return high, low


def _words(data: Any) -> tuple[Any, Any]:
    return (data >> 32).astype("uint32"), data.astype("uint32")


def _joined(high: Any, low: Any) -> Any:
    return high.astype("uint64") << 32 | low


def _encrypted(keys: Any, counters: Any) -> Any:
    """Return the uint64 block for each key and counter, which broadcast."""
    pairs = np.broadcast(keys, counters)
    if pairs.size > _FEW:
        return _joined(*_threefry(*_words(keys), *_words(counters), lambda word: word))
    blocks = (_threefry(*divmod(int(key), 2**32), *divmod(int(at), 2**32), _WORD.__and__) for key, at in pairs)
    return np.array([high << 32 | low for high, low in blocks], "uint64").reshape(pairs.shape)


def _hashing(site: Site, function: Function) -> Routine:
    return Routine(function, Work(_PASSES // 4, _PASSES * site.output.size, loops=10))


@rule("random_split", "random_bits")
def _draw(site: Site, *, shape: Any, num_streams: int | None = None, order: Any = None, **_: Any) -> Routine:
    """Where JAX has `num_streams`, the result is a list of that many."""
    if num_streams not in (None, 1) or order is not None:
        raise NotImplementedError
    dtype, spread = site.output.dtype, site.inputs[0].shape + (1,) * len(shape)

    def draw(keys: Any) -> Any:
        blocks = _encrypted(keys.reshape(spread), np.arange(np.prod(shape), dtype="uint64").reshape(shape))
        return blocks if dtype == np.uint64 else (blocks >> 32 ^ blocks).astype(dtype)

    return _hashing(site, draw if num_streams is None else lambda keys: [draw(keys)])


@rule("random_fold_in")
def _fold_in(site: Site) -> Routine:
    return _hashing(site, lambda keys, data: _encrypted(keys, data.astype("uint64")))


def from_words(words: Any) -> Any:
    """Return the keys that JAX holds as pairs of 32-bit words."""
    return _joined(words[..., 0], words[..., 1])


def to_words(keys: Any) -> Any:
    """The inverse of `from_words`."""
    return np.stack(_words(keys), -1)


def in_numpy(array: Any) -> np.ndarray:
    """Return a number or an array, which may be JAX's and may hold keys, as the interpreter takes it."""
    if isinstance(array, jax.Array) and not isinstance(array.dtype, np.dtype):
        array = from_words(np.asarray(jax.random.key_data(array)))
    return np.asarray(array)


rule("random_seed")(lambda site, **_: lambda seed: seed.astype(f"u{seed.itemsize}").astype("uint64"))
rule("random_wrap")(lambda site, **_: from_words)
rule("random_unwrap")(lambda site: to_words)

"""Differences that are meant. Each pattern is searched for in the line that describes a differing case."""

import re

KNOWN = {
    r"-> gradients.*values are .*, not \[(\s*-?(nan|inf))+\s*\]$": "at a singular point, MXNet's gradient isn't finite",
    r"np\.reciprocal\(.* on u?int.*outputs\[0\]: \d+ of": "no integer stands for infinity",
    r"^numpy.* on (u?int|bool).*outputs\[0\]: float32\S*.*, not u?int": "MXNet drops the fraction of a real result",
    r"^numpy.* on u?int8.*outputs\[0\]: int64.*, not u?int8": "MXNet's totals of narrow integers wrap around",
    r"np\.average.*returned=True.*outputs\[1\].*not float32\[\]": "the sum of weights has NumPy's shape",
    r"(broadcast_mod|np\.mod| % ).*gradients\[0\].* are \[[-0. ]+\]": "x % 0 is the constant 0, so it has no slope",
    r"x\[0\](\[|\.__setitem__\(\()(?=.*None(, (\[|-?\d+, |slice)|\] on|\), [\d.]+\) or))(?=.*\[\d, \d\]).*outputs": (
        "MXNet misplaces None beside a list of indices; mxlite follows NumPy"
    ),
    r" x\[0\]\[(?=.*-\d)(?=.*\[\d, \d\]).*gradients": "MXNet loses the gradient of a negative index beside a list",
    r"unravel_index.* on \w+\[\d, \d\]": "MXNet drops the last axis of the indices",
    r"softm(ax|in)\(.*dtype=None.*not float64": "MXNet reads an explicit dtype=None as float64",
    r"'rrelu'.*1 outputs, not 2": "MXNet also shows its mask, which is uninitialized outside training",
    r"flip_(top_bottom\(.* on \w+\[[579],|left_right\(.* on \w+\[\d, [579],)": "MXNet leaves the middle uninitialized",
    r"random_saturation.*outputs\[0\]: \d+ of": "MXNet takes the grey from the blue channel alone",
    r"random_hue.* on uint8.*outputs\[0\]: \d+ of": "MXNet truncates the colours, and mxlite rounds them",
    r"box_nms(?=.*'center').*gradients": "MXNet's gradient ignores the change of format",
    r"MultiBoxTarget.*minimum_negative_samples=[1-9].*outputs\[2\]": "MXNet ignores minimum_negative_samples on a CPU",
    r"np\.(std|var|atleast_3d|where)\(.*gradients.*not \[[0. ]+\]": "MXNet passes no gradient",
    r"np\.rot90\(x\[0\], (-1|1|3)\).*gradients": "MXNet turns the gradient the wrong way",
    r"np\.matmul.* on float32\[2, 1, \d, \d\] float32\[3, .*gradients": "MXNet sums a broadcast gradient wrongly",
    r"np\.linalg\.svd.*(outputs\[[02]\]|gradients\[0\]): \d+ of": "the signs of singular vectors are arbitrary",
    r"(nansum|norm)\(.*values are \[[-inf ]+\], not \[[ nan]+\]": "MXNet's compensated sum turns infinity into NaN",
    r"chisquare.*moment": "MXNet draws a quarter of the chi-square value",
}


def reason(line: str) -> str | None:
    """Return why a difference is meant, or None."""
    return next((why for pattern, why in KNOWN.items() if re.search(pattern, line, re.DOTALL)), None)

"""docs/format.md, implemented with NumPy and the standard library alone."""

import json
import zlib
from statistics import NormalDist

import numpy as np

MARK = rb"{\"checksum\":\""


def sealed(data):
    """The file with its checksum made right."""
    start = data.index(MARK) + len(MARK)
    before, after = data[:start], data[start + 8 :]
    return before + b"%08x" % zlib.crc32(before + b"00000000" + after) + after


def read(data):
    """The JSON entry and the tensors."""
    assert sealed(data) == data
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    entry = json.loads(header.pop("__metadata__")["eigenpipe"])
    tensors = {
        name: np.frombuffer(data[start:][slice(*info["data_offsets"])], "<f8").reshape(
            info["shape"]
        )
        for name, info in header.items()
    }
    return entry, tensors


def write(entry, tensors, **other_metadata):
    """A file with a right checksum, whatever it holds. A tensor may be given as an empty shape."""
    compact = {"separators": (",", ":")}
    header = {"__metadata__": {"eigenpipe": json.dumps(entry, **compact), **other_metadata}}
    body = b""
    for name, tensor in tensors.items():
        shape, values = (tensor, b"") if type(tensor) is tuple else (tensor.shape, tensor.tobytes())
        offsets = [len(body), len(body) + len(values)]
        dtype = "F64" if type(tensor) is tuple else f"F{8 * tensor.itemsize}"
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        body += values
    text = json.dumps(header, **compact).encode()
    return sealed(len(text).to_bytes(8, "little") + text + body)


def _unit(x):
    length = np.linalg.norm(x, axis=1, keepdims=True)
    return x / np.where(length == 0, 1, length)


def _kernel_values(kernel, x, landmarks):
    match kernel["name"]:
        case "rbf":
            return np.exp(-kernel["gamma"] * ((x[:, None] - landmarks) ** 2).sum(axis=2))
        case "polynomial":
            return (kernel["gamma"] * x @ landmarks.T + kernel["coef0"]) ** kernel["degree"]
        case "cosine":
            return _unit(x) @ _unit(landmarks).T


def _divided(x, divisor):
    return x / np.where(divisor == 0, 1, divisor)[:, None]


def _yeo_johnson(x, lambdas, inverse=False):
    a = np.where(x < 0, 2 - lambdas, lambdas)
    divisor = np.where(a == 0, 1, a)
    if inverse:
        log = np.log1p(np.maximum(a * abs(x), 2.0**-52 - 1)) / divisor
        return np.sign(x) * np.expm1(np.where(a == 0, abs(x), log))
    return np.sign(x) * np.where(a == 0, np.log1p(abs(x)), np.expm1(a * np.log1p(abs(x))) / divisor)


def _piecewise(x, knots, values, margin=0.0):
    knots, values = (np.broadcast_to(own, (x.shape[1], own.shape[1])) for own in (knots, values))
    columns = []
    for column, k, v in zip(x.T, knots, values, strict=True):
        # Interpolation from each side takes that side's end of a repeated knot.
        columns.append((np.interp(column, k, v) + np.interp(-column, -k[::-1], v[::-1])) / 2)
    y = np.transpose(columns)
    y = np.where((x >= knots[:, -1]) | (x + margin > knots[:, -1]), values[:, -1], y)
    y = np.where((x <= knots[:, 0]) | (x - margin < knots[:, 0]), values[:, 0], y)
    return np.where(np.isnan(x), np.nan, y)


def _swapped(parts):
    knots, values = np.broadcast_arrays(parts["knots"], parts["values"])
    falls = values[:, :1] > values[:, -1:]
    return {
        "knots": np.where(falls, values[:, ::-1], values),
        "values": np.where(falls, knots[:, ::-1], knots),
    }


def _normal_scores(x, knots, values, margin=0.0):
    least = 1e-7 - 2.0**-52
    p = np.clip(_piecewise(x, knots, values, margin), least, 1 - least)
    return np.where(np.isnan(p), p, np.vectorize(NormalDist().inv_cdf)(np.nan_to_num(p, nan=0.5)))


#: The kinds whose inverse is another kind.
_OPPOSITES = {
    "yeo_johnson": "yeo_johnson_inverse",
    "yeo_johnson_inverse": "yeo_johnson",
    "piecewise": "piecewise",
    "normal_scores": "normal_scores_inverse",
    "normal_scores_inverse": "normal_scores",
}


def _parts(tensors, prefix):
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def _regression_fill(x, mean, deviation, precision=None, loadings=None, noise=None):
    covariance = (
        loadings @ loadings.T + np.diag(noise) if precision is None else np.linalg.inv(precision)
    )
    filled = x.copy()
    for row in filled:
        out, z = np.isnan(row), (row - mean) / np.where(deviation > 0, deviation, np.inf)
        weights = np.linalg.solve(covariance[~out][:, ~out], z[~out])
        row[out] = mean[out] + deviation[out] * (covariance[out][:, ~out] @ weights)
    return filled


def _lookup_columns(record, parts):
    """Each column's keys, rows and table."""
    for at, size in enumerate(record["indicators"]):
        table = parts[f"{at}.table"] if size is None else np.eye(size)
        yield parts[f"{at}.keys"], parts[f"{at}.rows"].astype(int), table


def _look_up(record, parts, x):
    found = []
    for values, (keys, rows, table) in zip(x.T, _lookup_columns(record, parts), strict=True):
        row_of = dict(zip(keys, rows, strict=False))
        for key in keys[keys % 1 != 0]:
            row_of.setdefault(float(np.float32(key)), row_of[key])

        rounded = np.where(values % 1 != 0, values.astype(np.float32), values)
        is_rounded = np.isin(rounded, keys) & ~np.isin(values, keys)
        chosen = [row_of.get(value, rows[-1]) for value in np.where(is_rounded, rounded, values)]
        chosen = np.where(np.isnan(values), rows[-2], chosen)
        if (chosen < 0).any():
            raise ValueError("an unknown level")
        found.append(np.vstack([table, np.zeros(table.shape[1])])[chosen])
    return np.hstack(found)


def _decode(record, parts, y):
    found = []
    for size, (keys, rows, table) in zip(
        record["indicators"], _lookup_columns(record, parts), strict=True
    ):
        own, y = np.split(y, [table.shape[1]], axis=1)
        nearest = ((own[:, None] - table) ** 2).sum(axis=2).argmin(axis=1)
        if size is not None:
            nearest = np.where(own.max(axis=1) < 1e-4, size, nearest)
        levels = [keys[rows[:-2] == row] for row in nearest]
        is_shared = (nearest == rows[-1]) & (nearest < len(table))
        levels = [level[0] if len(level) == 1 else np.nan for level in levels]
        found.append(np.where(is_shared, np.nan, levels))
    return np.transpose(found)


def _branches(record, parts):
    """Each branch's columns, and its steps with their parts."""
    for at, (columns, steps) in enumerate(zip(record["columns"], record["steps"], strict=True)):
        yield columns, [(step, _parts(parts, f"{at}.{index}.")) for index, step in enumerate(steps)]


def _through(steps, x):
    for step, parts in steps:
        x = _forward(step, parts, np.asarray(x, np.float64))
    return x


def _back_through(steps, y):
    for step, parts in reversed(steps):
        y = _backward(step, parts, np.asarray(y, np.float64))
    return y


def _width_after(steps, width):
    for step, parts in steps:
        if step["kind"] == "branches":
            width = sum(
                _width_after(own, len(at)) for at, own in _branches(step["branches"], parts)
            )
        elif step["kind"] == "lookup":
            widths = [table.shape[1] for *_, table in _lookup_columns(step["lookup"], parts)]
            width = len(widths) if step["lookup"]["decodes"] else sum(widths)
        else:
            width = _forward(step, parts, np.ones((1, width))).shape[1]
    return width


def _restored(steps, width):
    """The columns that the inverse of these steps restores."""
    if any(step["kind"] == "is_missing" for step, _ in steps):
        return []
    for step, parts in steps:
        if step["kind"] == "branches":
            branches = _branches(step["branches"], parts)
            return sorted({at[i] for at, own in branches for i in _restored(own, len(at))})
        if "matrix" in parts or step["kind"].startswith(_MIXING):
            break
    return list(range(width))


_MIXING = ("normalize", "standardize_rows", "kernel", "lookup", "regression")


def _from_branches(record, parts, y):
    x, undone = np.zeros((len(y), record["n_inputs"])), []
    for columns, steps in _branches(record, parts):
        own, y = np.split(y, [_width_after(steps, len(columns))], axis=1)
        undone += [
            (columns[at], _back_through(steps, own)[:, at]) for at in _restored(steps, len(columns))
        ]
    for column, values in reversed(undone):
        x[:, column] = values
    return x


def _forward(step, parts, x):
    match step["kind"]:
        case "branches":
            return np.hstack(
                [_through(own, x[:, at]) for at, own in _branches(step["branches"], parts)]
            )
        case "lookup":
            return (_decode if step["lookup"]["decodes"] else _look_up)(step["lookup"], parts, x)
        case "impute":
            return np.where(np.isnan(x), parts["fill"], x)
        case "regression_fill":
            return _regression_fill(x, **parts)
        case "log1p":
            return np.sign(x) * np.log1p(abs(x))
        case "expm1":
            return np.sign(x) * np.expm1(abs(x))
        case "normalize":
            return _unit(x)
        case "normalize_l1":
            return _divided(x, abs(x).sum(axis=1))
        case "normalize_max":
            return _divided(x, abs(x).max(axis=1))
        case "standardize_rows":
            x = x - x[:, :1]
            return _unit(x - x.mean(axis=1, keepdims=True)) * np.sqrt(x.shape[1] - 1)
        case "clip":
            return np.clip(x, parts["lower"], parts["upper"])
        case "is_missing":
            return np.isnan(x).astype(float)
        case "yeo_johnson" | "yeo_johnson_inverse":
            return _yeo_johnson(x, parts["lambdas"], step["kind"] != "yeo_johnson")
        case "piecewise":
            return _piecewise(x, **parts)
        case "normal_scores":
            return _normal_scores(x, **parts)
        case "normal_scores_inverse":
            return _piecewise(np.vectorize(NormalDist().cdf)(x), **parts, margin=1e-7)
        case "int8":
            return np.clip(np.rint(x / parts["unit"]), -127, 127)
        case "binary":
            return np.packbits(x > 0, axis=1).astype(float)
        case "kernel":
            x = _kernel_values(step["kernel"], x, parts["landmarks"])
    x = (x - parts.get("center", 0)) * parts.get("scale", 1)
    return (x @ parts["matrix"] if "matrix" in parts else x) + parts.get("offset", 0)


def _backward(step, parts, y):
    match step["kind"]:
        case "branches":
            return _from_branches(step["branches"], parts, y)
        case "lookup":
            return (_look_up if step["lookup"]["decodes"] else _decode)(step["lookup"], parts, y)
        case "impute" | "regression_fill" | "normalize":
            return y
        case "normalize_l1" | "normalize_max" | "standardize_rows" | "clip" | "is_missing":
            return y
        case kind if kind in _OPPOSITES:
            parts = _swapped(parts) if "knots" in parts else parts
            return _forward({"kind": _OPPOSITES[kind]}, parts, y)
        case "log1p" | "expm1":
            return _forward({"kind": "expm1" if step["kind"] == "log1p" else "log1p"}, {}, y)
        case "int8":
            return y * parts["unit"]
        case "binary":
            bits = np.unpackbits(y.astype(np.uint8), axis=1, count=len(parts["unit"]))
            return (2.0 * bits - 1) * parts["unit"]
        case "kernel":
            return _forward(step["inverse"], _parts(parts, "back."), y)
    y = y - parts.get("offset", 0)
    if "matrix" in parts:
        y = y @ parts.get("inverse", parts["matrix"].T)
    scale = parts.get("scale", 1)
    return y / np.where(scale == 0, np.inf, scale) + parts.get("center", 0)


def _steps(data):
    entry, tensors = read(data)
    steps = enumerate(entry["content"]["steps"])
    return [(step, _parts(tensors, f"steps.{index}.")) for index, step in steps]


def encode(data, records):
    """Records as rows of numbers."""
    content = read(data)[0]["content"]
    levels = dict(content.get("levels", []))

    def number(column, value):
        if value is None or column not in levels:
            return value
        return levels[column].index(value) if value in levels[column] else -1

    labels = list(enumerate(content["labels"]))
    return np.array([[number(at, own[label]) for at, label in labels] for own in records], float)


def output_names(data):
    content = read(data)[0]["content"]
    match content.get("output_names"):
        case "inputs":
            return list(map(str, content["labels"]))
        case {"listed": names}:
            return names
        case {"numbered": prefix}:
            return [
                f"{prefix}{at}" for at in range(_width_after(_steps(data), content["n_inputs"]))
            ]


def transform(data, x):
    return _through(_steps(data), x)


def inverse_transform(data, y):
    steps = _steps(data)
    x = _back_through(steps, y)
    return x[:, _restored(steps, x.shape[1]) or slice(None)]

"""Fuzzes `from_config` with atheris: `python fuzz/from_config.py -max_total_time=600`."""

import json
import sys

import atheris

with atheris.instrument_imports(include=["eigenpipe"]):
    import eigenpipe as ep
    from eigenpipe._params import REGISTRY, defaults

STAGES = sorted(REGISTRY)
TAGS = ["stage", "params", "tuple", "dict", "array", "dtype", "shape", "int", "float"]
WORDS = [*TAGS, *STAGES, "nan", "-inf", "0x10", "float16", "uint8", "bool", "kaiser"]
LEAVES = [None, True, -1, 0, 1, 2, 300, 2**63, 0.5, 1e300]


def draw(source, depth=0):
    """JSON values that come close to a configuration. Random bytes would never get past its top."""

    def some():
        return [draw(source, depth + 1) for _ in range(source.ConsumeIntInRange(0, 3))]

    match source.ConsumeIntInRange(0, 9 if depth < 50 else 3) if depth else 9:
        case 0:
            return source.PickValueInList(LEAVES)
        case 1:
            return source.ConsumeFloat() if source.ConsumeBool() else source.ConsumeInt(9)
        case 2:
            return source.PickValueInList(WORDS)
        case 3:
            return source.ConsumeUnicode(6)
        case 4 | 5:
            return some()
        case 6 | 7:
            return {source.PickValueInList(TAGS): value for value in some()}
        case 8:
            return {"array": some(), "dtype": source.PickValueInList(WORDS), "shape": some()}
    name = source.PickValueInList(STAGES)
    keys = [*defaults(REGISTRY[name]), "unknown"]
    return {"stage": name, "params": {source.PickValueInList(keys): value for value in some()}}


def check(data):
    """A configuration is refused with `ValueError`, or gives a stage that makes the round trip."""
    try:
        config = ep.from_config(draw(atheris.FuzzedDataProvider(data))).to_config()
    except ValueError:
        return
    text = json.dumps(config, allow_nan=False)
    assert ep.from_config(json.loads(text)).to_config() == config


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()

#!/usr/bin/env python3
"""compare_json.py SAMPLE [KEY...]: holds the document on standard input to one of Slurm's.

Keys and types must be the same throughout. So must the values, except at and beneath the KEYs,
which are dotted paths or their ends. There, each item of a list must be like the sample's first.
"""

import json
import sys


def kind(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def differences(theirs, ours, path, free_keys, free):
    free = free or any(path.endswith("." + key) for key in free_keys)
    if kind(theirs) != kind(ours):
        yield f"{path} is a {kind(ours)}, not a {kind(theirs)}"
    elif isinstance(theirs, dict):
        yield from (f"{path}.{key} is in only one" for key in theirs.keys() ^ ours.keys())
        for key in theirs.keys() & ours.keys():
            yield from differences(theirs[key], ours[key], f"{path}.{key}", free_keys, free)
    elif isinstance(theirs, list) and (free or len(theirs) == len(ours)):
        for one, other in zip(theirs[:1] * len(ours) if free else theirs, ours, strict=False):
            yield from differences(one, other, path, free_keys, free)
    elif not free and theirs != ours:
        yield f"{path} is {json.dumps(ours)[:200]}, not {json.dumps(theirs)[:200]}"


with open(sys.argv[1]) as sample:
    found = list(differences(json.load(sample), json.load(sys.stdin), "", sys.argv[2:], False))
sys.exit("\n".join(found) or None)

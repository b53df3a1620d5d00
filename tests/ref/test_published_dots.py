"""Dot products that others measured on seven generations of GPUs."""

import json

import numpy as np


def test_every_published_row_matches(tcsim, shared, tmp_path):
    sets = json.loads((shared / "dots/index.json").read_text())
    wrong = {}
    rows = 0
    for entry in sets:
        folder = shared / "dots" / entry["set"]
        operands = [f"--{file.stem}={file}" for file in folder.glob("*.npy") if file.stem != "d"]
        tcsim("dot", entry["instruction"], "--arch", entry["arch"], *operands, "--out", "d.npy")
        expected, actual = np.load(folder / "d.npy"), np.load(tmp_path / "d.npy")
        assert actual.dtype == expected.dtype
        if differing := np.flatnonzero(actual != expected).tolist():
            wrong[entry["set"]] = differing[:5]
        rows += len(expected)
    assert wrong == {}
    assert rows == sum(entry["rows"] for entry in sets) > 0

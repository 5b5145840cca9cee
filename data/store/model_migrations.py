"""From each earlier format of `model.zarr` to the next.

The numbers here are what that format's release used. They never follow today's defaults.
"""

from typing import Any

import numpy as np

_VERSIONS_1 = {"patches": 2, "sift": 2, "edges": 4, "edges3d": 4}

_NETWORK_1 = {
    "repository": "facebook/dinov2-with-registers-small",
    "revision": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    "digest": "a1869081771b0629787ef72cefc65a76",
}

_SEARCH_1 = {
    "candidate_tiles": 0,
    "mirror_cost": 0.02,
    "turn_cost": 0.03,
    "max_instances": 12,
    "max_overlap": 0.5,
    "regions": {
        "background_cost": 0.25,
        "min_relative_score": 0.65,
        "min_objectness": 0.55,
        "outline_level": 0.62,
        "core_level": 0.85,
        "parts_share": 0.3,
        "min_tiles": 9.0,
        "max_looks": 4,
        "look_tiles": 256,
        "look_context": 0.3,
        "turn_gain": 0.08,
        "part_softness": 0.1,
        "part_reach": 0.8,
    },
    "alignment": {
        "temperature": 0.025,
        "reaches": (0.4, 0.3, 0.25),
        "balance": 0.88,
        "bend": 0.55,
        "stiffness": 0.01,
        "start": 0.7,
        "shown_margin": 0.08,
        "min_shown": 0.7,
        "unseen_mass": 0.3,
    },
}

_CANDIDATES_2 = {"image_share": 0.0, "group_share": 0.0, "vote_power": 2.0, "vote_objectness": 0.0}


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    name = old["views"][0]["pattern"]["schema"]["front_end"]
    network = _NETWORK_1 if name == "patches" else None
    only = {key: old[key] for key in ("point_names", "objectness", "calibration", "history")} | {
        "name": old["category"],
        "prototypes": [_prototype_1(view) for view in old["views"]],
        "extra_examples": [_example_1(example) for example in old["further"]],
        "search": old["looking"] | _SEARCH_1,
        "converged": old["converged"],
    }
    return {
        "front_end": {"name": name, "version": _VERSIONS_1.get(name, 1), "network": network},
        "object_size": None,
        "proposer": None,
        "classifier": None,
        "threshold": old["threshold"],
        "classes": [only],
    }


def _prototype_1(view: dict[str, Any]) -> dict[str, Any]:
    pattern, schema = view["pattern"], view["pattern"]["schema"]
    return {
        **{key: pattern[key] for key in ("unary", "pairwise", "dummy_unary", "dummy_pairwise")},
        **{key: view[key] for key in ("tau", "nodes", "layout", "box", "surface")},
        "unary_attributes": schema["unary"],
        "pairwise_attributes": schema["pairwise"],
        "swap": schema["swap"],
        "example": _example_1(view["example"]),
        "growth_mask": view["room"],
        "box_padding": view["looseness"],
    }


def _example_1(example: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knows an image only by its place in the sample, and not who marked it."""
    marks = {key: example[key] for key in ("box", "points", "nodes")}
    return marks | {"image": str(example["scene"]), "source": "user"}


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    classes = [
        one | {"prototypes": [p | {"points": p["example"]["points"]} for p in one["prototypes"]]}
        for one in old["classes"]
    ]
    if classifier := old["classifier"]:
        settings = classifier["space"]["settings"] | _CANDIDATES_2
        added = {"trend": np.zeros((10, 1), np.float32), "settings": settings}
        classifier = classifier | {"space": classifier["space"] | added}
    return old | {"classes": classes, "classifier": classifier}


def _from_format_3(old: dict[str, Any]) -> dict[str, Any]:
    classifier = old["classifier"] and old["classifier"] | {"namer": None}
    classes = [one | {"point_model": None} for one in old["classes"]]
    return old | {"masks": None, "classifier": classifier, "classes": classes}


def _from_format_4(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"resolution": 1.0}


MIGRATIONS = [_from_format_1, _from_format_2, _from_format_3, _from_format_4]

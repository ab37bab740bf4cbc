"""Describes how a graph computes its features, so that a model can reject features that were computed otherwise."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from hemiflow.engine.status import NodeInfo

FeatureMethod = list[tuple[str, dict[str, Any]]]
"""The type name and settings of each node that affects the features, as stored in model.json."""


class FeatureOrigin:
    """Mixin for a node that measures the subject, at which the description of a method stops.

    Its settings and its upstream nodes describe the subject or the visit, so they may differ from those of the
    training. It applies only to classes that list it as a direct base, since a subclass may change the features.
    """

    @staticmethod
    def describe_origin(node: NodeInfo) -> dict[str, Any] | None:
        """Return the properties of `node` that must match between training and inference, or None if none must."""
        return None


def describe_method(nodes: Mapping[str, NodeInfo], feature_ports: Sequence[str]) -> FeatureMethod:
    """Describe the nodes upstream of the features, breadth first, up to each `FeatureOrigin` or source.

    Args:
        nodes: The graph's nodes, by name.
        feature_ports: The output ports that carry the features, as `node` or `node.port`.
    """
    method: FeatureMethod = []
    pending_ports, visited_names = deque(feature_ports), set()
    while pending_ports:
        name = pending_ports.popleft().partition(".")[0]
        node = nodes[name]
        if issubclass(node.node_class, FeatureOrigin) and FeatureOrigin in node.node_class.__bases__:
            if (properties := node.node_class.describe_origin(node)) is not None:
                method.append((node.type_name, properties))
        elif node.inputs and name not in visited_names:
            visited_names.add(name)
            method.append((node.type_name, _normalize_settings(node.settings)))
            pending_ports += node.inputs
    return method


def _normalize_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the unset settings, and remove spaces from the values, so that `10 s` equals `10s`."""
    return {
        name: json.loads(json.dumps(value, default=str).replace(" ", ""))
        for name, value in settings.items()
        if value is not None
    }

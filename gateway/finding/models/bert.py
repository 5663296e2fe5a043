"""An ONNX graph from the weights of a BERT, DistilBERT or RoBERTa model, with no need for torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Weights = Mapping[str, "np.typing.NDArray[Any]"]


class _Layer(NamedTuple):
    """What a family calls the parts of one layer."""

    prefix: str
    query: str
    key: str
    value: str
    attended: str
    attended_norm: str
    widened: str
    narrowed: str
    narrowed_norm: str


_BERT = _Layer(
    "encoder.layer",
    *"attention.self.query attention.self.key attention.self.value attention.output.dense"
    " attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm".split(),
)
_DISTILBERT = _Layer(
    "transformer.layer",
    *"attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm ffn.lin1"
    " ffn.lin2 output_layer_norm".split(),
)
_FAMILIES = {
    "bert": ("bert", _BERT),
    "distilbert": ("distilbert", _DISTILBERT),
    "roberta": ("roberta", _BERT),
    "xlm-roberta": ("roberta", _BERT),
    "camembert": ("roberta", _BERT),
}
_RUNTIME = "com.microsoft"
_RUNTIME_OPERATORS = ("Attention", "Gelu")


def can_build(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build(config: Mapping[str, Any], weights: Weights) -> ModelProto:
    """It reads one text at a time, so it needs no padding and no mask."""
    root, names = _FAMILIES[config["model_type"]]
    graph = _Graph(weights, config.get("layer_norm_eps", 1e-12))
    # RoBERTa counts positions from after its padding token.
    state = graph.embedded(root, config["pad_token_id"] + 1 if root == "roberta" else 0)
    heads = config.get("num_attention_heads") or config["n_heads"]
    for number in range(config.get("num_hidden_layers") or config["n_layers"]):
        layer = _Layer(*(f"{root}.{names.prefix}.{number}.{name}" for name in names))
        projections = graph.projections(layer.query, layer.key, layer.value)
        attended = graph.node("Attention", state, *projections, num_heads=heads)
        state = graph.normalized(state, graph.dense(attended, layer.attended), layer.attended_norm)
        widened = graph.node("Gelu", graph.dense(state, layer.widened))
        state = graph.normalized(state, graph.dense(widened, layer.narrowed), layer.narrowed_norm)
    return graph.model(graph.dense(state, "classifier"))


class _Graph:
    def __init__(self, weights: Weights, epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._nodes)}"
        domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(
            helper.make_node(operator, inputs, [name], name, domain=domain, **attributes)
        )
        return name

    def embedded(self, root: str, first_position: int) -> str:
        table = f"{root}.embeddings.{{}}_embeddings.weight".format
        positions = self._weights[table("position")][first_position:]
        if table("token_type") in self._weights:  # a single text is all of the first type
            positions = positions + self._weights[table("token_type")][0]
        length = self.node("Shape", "input_ids", start=1)
        placed = self.node(
            "Slice", self._constant(positions), self._constant([0], np.int64), length
        )
        words = self.node("Gather", self._constant(self._weights[table("word")]), "input_ids")
        return self.normalized(words, placed, f"{root}.embeddings.LayerNorm")

    def projections(self, *names: str) -> tuple[str, str]:
        """The weights and biases of several dense layers, side by side."""
        matrix = np.concatenate([self._weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([self._weights[f"{name}.bias"] for name in names])
        return self._constant(matrix), self._constant(bias)

    def dense(self, state: str, name: str) -> str:
        matrix, bias = self.projections(name)
        return self.node("Add", self.node("MatMul", state, matrix), bias)

    def normalized(self, one: str, other: str, name: str) -> str:
        is_old = f"{name}.gamma" in self._weights
        parts = ("gamma", "beta") if is_old else ("weight", "bias")
        scale, bias = (self._constant(self._weights[f"{name}.{part}"]) for part in parts)
        total = self.node("Add", one, other)
        return self.node("LayerNormalization", total, scale, bias, epsilon=self._epsilon)

    def model(self, output: str) -> ModelProto:
        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
        logits = helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, "tokens", "labels"])
        graph = helper.make_graph(self._nodes, "names", [ids], [logits], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _constant(self, array: Any, kind: type = np.float32) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array, dtype=kind), name))
        return name

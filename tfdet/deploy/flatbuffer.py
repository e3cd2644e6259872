"""A converted TFLite model, opened for reading and editing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

Op = schema.BuiltinOperator
Operator: TypeAlias = schema.OperatorT  # noqa: UP040  (a `type` alias could not be called)
LAYERS = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED, Op.BATCH_MATMUL, Op.TRANSPOSE_CONV)
ARITHMETIC_OPTIONS = {
    Op.MUL: (schema.BuiltinOptions.MulOptions, schema.MulOptionsT),
    Op.ADD: (schema.BuiltinOptions.AddOptions, schema.AddOptionsT),
}


class Graph:
    """An editable TFLite graph. Tensors are referred to by index, as in the file.

    `makers` maps a tensor to the op that produces it, and `users` to the ops that read it. Neither
    is updated when the graph is edited.
    """

    def __init__(self, content: bytes) -> None:
        self.model = flatbuffer_utils.read_model_from_bytearray(content)
        (self.main,) = self.model.subgraphs
        self.tensors: list[schema.TensorT] = self.main.tensors
        self.operators: list[Operator] = self.main.operators
        self.makers = {tensor: op for op in self.operators for tensor in op.outputs}
        self.users: dict[int, list[Operator]] = defaultdict(list)
        for op in self.operators:
            for tensor in op.inputs:
                self.users[tensor].append(op)

    def kind(self, op: Operator) -> int:
        return int(self.model.operatorCodes[op.opcodeIndex].builtinCode)

    def set_kind(self, op: Operator, kind: int, version: int = 1) -> None:
        op.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(schema.OperatorCodeT(kind, None, version, kind))
        op.builtinOptionsType, options = ARITHMETIC_OPTIONS.get(kind, (0, None))
        op.builtinOptions = options and options()

    def sources(self, op: Operator) -> list[int]:
        """Return the op's inputs that are not constants."""
        return [each for each in op.inputs if each in self.makers or each in self.main.inputs]

    def layers(self) -> list[Operator]:
        """Return the ops that have a kernel, which is their second input."""
        return [
            op for op in self.operators if self.kind(op) in LAYERS and len(self.sources(op)) == 1
        ]

    def constant(self, op: Operator, place: int) -> np.ndarray:
        """Return the op's constant float input at index `place`, or 0 if that input is omitted."""
        if op.inputs[place] < 0:
            return np.zeros((), "float32")
        tensor = self.tensors[op.inputs[place]]
        data = self.model.buffers[tensor.buffer].data
        return np.frombuffer(data, "float32").reshape(tensor.shape)

    def set_constant(self, op: Operator, place: int, values: np.ndarray) -> None:
        """Replace one of the op's constant inputs, without affecting other ops that share it."""
        op.inputs[place] = self.add_tensor(values.shape)
        self.tensors[-1].buffer = self.add_buffer(values.astype("float32").tobytes())

    def insert_affine(
        self, place: int, source: int, scale: np.ndarray, shift: np.ndarray, result: int
    ) -> Operator:
        """Put the two ops of `result = source * scale + shift` at `place`, and return the last."""
        scaled = self.add_tensor(self.tensors[source].shape)
        ops = [
            Operator(inputs=[a, -1], outputs=[b]) for a, b in ((source, scaled), (scaled, result))
        ]
        for op, kind, values in zip(ops, (Op.MUL, Op.ADD), (scale, shift), strict=True):
            self.set_kind(op, kind)
            self.set_constant(op, 1, values)
        self.operators[place:place] = ops
        return ops[-1]

    def add_tensor(self, shape: Sequence[int]) -> int:
        self.tensors.append(schema.TensorT(list(shape), name=f"added_{len(self.tensors)}"))
        return len(self.tensors) - 1

    def add_buffer(self, data: bytes) -> int:
        self.model.buffers.append(schema.BufferT(np.frombuffer(data, "uint8")))
        return len(self.model.buffers) - 1

    def to_bytes(self) -> bytes:
        """Return the file, without the constants that nothing reads any more."""
        read = {tensor for op in self.operators for tensor in op.inputs}
        for index in set(range(len(self.tensors))) - read:
            self.tensors[index].buffer = 0
        kept = {each.buffer for each in (*self.tensors, *(self.model.metadata or ()))}
        for index in set(range(len(self.model.buffers))) - kept:
            self.model.buffers[index] = schema.BufferT()
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))

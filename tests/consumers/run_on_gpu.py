"""Save what LiteRT gives on the CPU and on its GPU accelerator: run_on_gpu.py IMAGE.npy FILE..."""

import sys

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator

CPU, GPU = HardwareAccelerator.CPU, HardwareAccelerator.GPU

image, *files = sys.argv[1:]
for file in files:
    for name, accelerators in {"cpu": CPU, "gpu": GPU | CPU}.items():
        model = CompiledModel.from_file(file, accelerators)
        used = model.get_delegation_metrics()["accelerators"]
        on_gpu = sum(each["delegated_node_count"] for each in used if each["hardware_type"] & GPU)
        assert bool(on_gpu) == (name == "gpu"), used
        (pixels,), outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        pixels.write(np.load(image))
        model.run_by_index(0, [pixels], outputs)
        (key,) = model.get_signature_list()
        details = model.get_output_tensor_details(key).items()
        found = {
            output: buffer.read(int(np.prod(each["shape"])), np.float32).reshape(each["shape"])
            for (output, each), buffer in zip(details, outputs, strict=True)
        }
        np.savez(f"{file}.{name}.npz", **found)

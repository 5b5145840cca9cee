"""Pretrained networks, as ONNX graphs that are built from their publishers' tensors."""

"""Read the checkpoints of torchvision and timm, without PyTorch."""

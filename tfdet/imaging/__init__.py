"""Read, resize, draw on and write images and videos, without Keras or TensorFlow."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

setup(
    name="tfdet",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "tfdet/__init__.py").read_text("utf-8"))[0],
    description="Object detection for Keras 3 and TensorFlow",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    packages=find_packages(include=["tfdet", "tfdet.*"]),
    package_data={"tfdet": ["py.typed", "evaluation/report.html"]},
    python_requires=">=3.11",
    install_requires=[
        "ai-edge-litert>=2.4",
        "av>=15",
        "defusedxml>=0.7",
        "flatbuffers>=25.0",
        "hotcoco>=1.3",
        "huggingface-hub>=1.0",
        "jinja2>=3.1",
        "keras>=3.15",
        "matplotlib>=3.9",
        "msgspec>=0.19",
        "numpy>=2.0",
        "opencv-python-headless>=4.10",
        "pillow>=11.0",
        "pyyaml>=6.0",
        "rich>=14.0",
        "safetensors>=0.5",
        "tensorboard>=2.20",
        "tensorflow>=2.22",
        "tensorflow-serving-api>=2.21",
        "typer>=0.20",
        "wrapt>=1.17",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22"],
        "torch": ["torch>=2.6"],  # the first whose weights_only loading is safe
        "test": [
            "hypothesis",
            "mypy",
            "opencv-python-headless<5",  # version 5 no longer reads Darknet files
            "pycocotools",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["tfdet = tfdet.cli.main:main"]},
)

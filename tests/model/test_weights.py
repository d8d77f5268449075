import shutil

import pytest

from biofacenet import InputError, load_model
from model.torch_model import TorchModel
from model.weights import PAPER_MODEL, Model


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("config.json", Model),
        ("encode.onnx", Model),
        ("model.safetensors", lambda folder: TorchModel(folder, "cpu")),
    ],
)
def test_a_damaged_model_file_gets_a_message(tmp_path, name, load):
    folder = shutil.copytree(PAPER_MODEL, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:40])
    with pytest.raises(InputError, match=r"damaged|not a usable model"):
        load(folder)


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        load_model(device="gpu")

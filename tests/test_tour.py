"""Runs the notebook in a real Jupyter kernel."""

import base64
import io
import json
from pathlib import Path

from jupyter_client.manager import KernelManager
from matplotlib import pyplot as plt

NOTEBOOK = json.loads((Path(__file__).parents[1] / "examples" / "tour.ipynb").read_text())
CELLS = [cell for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"]


def test_the_tour_is_stored_without_outputs():
    assert not any(cell["outputs"] or cell["execution_count"] for cell in CELLS)


def test_the_tour_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    # Socket files, so that nothing listens on the network.
    manager, messages = KernelManager(transport="ipc", ip=str(tmp_path / "k")), []
    manager.start_kernel(cwd=str(tmp_path))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for cell in CELLS:
            code = "".join(cell["source"])
            reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

    contents = [message["content"] for message in messages]
    text = "".join(content.get("text", "") for content in contents)
    assert "granum 333333.833, NumPy 333333.833" in text
    assert "np.sqroot(values[i])" in text
    assert "index 5 is out of bounds" in text
    assert "__global const double" in text
    (picture,) = (content["data"]["image/png"] for content in contents if "data" in content)
    assert plt.imread(io.BytesIO(base64.b64decode(picture)))[..., :3].std() > 0.05

"""A visitor without a browser, who sends the requests that the page would. Twenty browsers would starve the server."""

import json
import re
import secrets
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
from gradio_client import Client

PATIENCE_S = 300


class RefusedError(Exception):
    """The server answered with an error."""


def _raise_any(refusals_html: str) -> None:
    if refusals_html.strip():
        raise RefusedError(" ".join(re.sub("<.*?>", "", refusals_html).split()))


class Visitor:
    def __init__(self, url: str, downloads: Path) -> None:
        self.http = httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False)
        self._downloads = downloads
        self._session = secrets.token_hex(6)
        self._config = self.get("config").json()
        (self._take,) = self._listeners(self._component("elem_id", "intake"), "upload")

    @cached_property
    def api(self) -> Client:
        """The HTTP API, as the same visitor."""
        cookies = {"cookies": dict(self.http.cookies)}
        url = str(self.http.base_url)
        return Client(url, verbose=False, analytics_enabled=False, download_files=self._downloads, httpx_kwargs=cookies)

    def send(self, method: str, path: str, **content: Any) -> httpx.Response:
        reply = self.http.request(method, path, **content)
        if reply.is_error:
            raise RefusedError(f"{reply.status_code} {reply.text}")
        return reply

    def get(self, path: str) -> httpx.Response:
        return self.send("GET", path)

    def drop(self, photos: Sequence[Path]) -> str:
        return self.decompose([self.upload(photo.name, photo) for photo in photos])

    def upload(self, name: str, photo: Path) -> dict[str, str]:
        with photo.open("rb") as file:
            reply = self.send("POST", "gradio_api/upload", files={"files": (name, file)})
        return {"name": name, "path": reply.json()[0]}

    def decompose(self, uploads: list[dict[str, str]], mode: str = "face") -> str:
        """With consent to keep the photos. Returns the id of the last one's result."""
        result, _, refusals, *_ = self._run(self._take, [mode, True], {"photos": uploads})
        _raise_any(refusals)
        return result

    def measure_stereo(self, photos: Sequence[Path]) -> None:
        """In the 3D tab, with the default method."""
        (take,) = self._listeners(self._component("elem_id", "head-intake"), "upload")
        uploads = [self.upload(photo.name, photo) for photo in photos]
        _, refusals = self._run(take, ["stereo", "fit", "sgbm", 0, 0, False], {"photos": uploads})
        _raise_any(refusals)

    def show(self, result: str) -> str:
        """Fills every part of the page that follows the open result, and fetches the maps. Returns the HTML."""
        (follower,) = self._listeners(self._take["outputs"][0], "change")
        html = "".join(part for part in self._run(follower, [result]) if isinstance(part, str))
        for picture in set(re.findall(r'src="(results/\w+/pictures/\w+)"', html)):
            self.get(picture)
        return html

    def slide(self, result: str, melanin: float) -> tuple[bytes, float]:
        """A preview, and the seconds that it took."""
        started = time.perf_counter()
        return self.get(f"results/{result}/preview?melanin={melanin}").content, time.perf_counter() - started

    def let_go(self, result: str, melanin: float) -> None:
        self.send("PUT", f"results/{result}/edit?melanin={melanin}")

    def open_tab(self, label: str) -> str:
        """Selects a tab, with any filters in it left blank. Returns its first part's HTML."""
        (listener,) = self._listeners(self._component("label", label), "select")
        return self._run(listener, [""] * len(listener["inputs"]))[0]

    def _component(self, key: str, value: str) -> int:
        return next(each["id"] for each in self._config["components"] if each["props"].get(key) == value)

    def _listeners(self, component: int, event: str) -> list[dict[str, Any]]:
        listeners = self._config["dependencies"]
        return [each for each in listeners if each["backend_fn"] and [component, event] in each["targets"]]

    def _run(self, listener: dict[str, Any], inputs: list[Any], event: Any = None) -> list[Any]:
        session = {"session_hash": self._session}
        body = {"fn_index": listener["id"], "data": inputs, "event_data": event, **session}
        if not listener["queue"]:
            return self.send("POST", "gradio_api/run/predict", json=body).json()["data"]
        self.send("POST", "gradio_api/queue/join", json=body)
        stream = self.send("GET", "gradio_api/queue/data", params=session).text
        messages = [json.loads(line.removeprefix("data:")) for line in stream.split("\n") if line]
        output: dict[str, Any] = next((each["output"] for each in messages if each["msg"] == "process_completed"), {})
        if "data" not in output:
            raise RefusedError(output.get("error", stream))
        return output["data"]

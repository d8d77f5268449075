"""What the tabs share: the open result, and the two ways to run a handler."""

import inspect
from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.events import Dependency

from app.library import Library
from app.problems import explained
from app.views import View
from app.visitors import visitor_of
from app.widgets import widget

Handler = Callable[..., Any]
JOBS = "jobs"  # the one queue of heavy work, for the page and the API


class Page:
    """The server holds no state for a page. The open result's id lives in the browser, and so outlasts a restart."""

    def __init__(self, blocks: gr.Blocks, library: Library) -> None:
        self.library = library
        self.settings = library.settings
        self.load = blocks.load
        self.result = gr.Textbox(visible="hidden", container=False)
        self.busy = widget("busy")
        self.tabs = gr.Tabs(elem_id="sections", render=False)

    def on(self, triggers: Any, handler: Handler, inputs: Any = None, outputs: Any = None, **more: Any) -> Dependency:
        """Run a quick handler at once, however long the queue is."""
        options = {"queue": False, "trigger_mode": "always_last", **more}
        return gr.on(
            triggers, explained()(handler), inputs, outputs, show_progress="hidden", api_visibility="private", **options
        )

    def job(self, trigger: Any, handler: Handler, inputs: Any, outputs: Any, **more: Any) -> Dependency:
        """Run a heavy handler in its turn, with a sign of life. A generator must explain its own errors."""
        self.in_browser(trigger, "() => '<p role=status>Working…</p>'", outputs=self.busy)
        done = gr.on(
            trigger,
            handler if inspect.isgeneratorfunction(handler) else explained()(handler),
            inputs,
            outputs,
            concurrency_id=JOBS,
            concurrency_limit=self.settings.workers,
            show_progress="hidden",
            api_visibility="private",
            **more,
        )
        self.in_browser(done.then, "() => ''", outputs=self.busy)
        return done

    def in_browser(self, trigger: Any, js: str, inputs: Any = None, outputs: Any = None) -> None:
        trigger(None, inputs, outputs, js=js, api_visibility="private", trigger_mode="multiple")

    def follow(self, show: Callable[[View], Any], outputs: Any) -> None:
        """Fill `outputs` with `show(view)` whenever another result is opened."""

        def refresh(result_id: str, request: gr.Request) -> Any:
            return show(self.library.view(visitor_of(request), result_id)) if result_id else gr.skip()

        self.on(self.result.change, refresh, self.result, outputs)

"""Where photos come in: upload, drop, paste, webcam and examples, with the mode and the consent to keep them."""

from functools import cache
from typing import Any

import gradio as gr

from app import labels
from app.library import options_for
from app.page import Page
from app.problems import EXPECTED, describe
from app.tabs.history import History
from app.tabs.welcome import examples
from app.views import thumbnail
from app.visitors import Visitor, visitor_of
from app.widgets import inline, occasional, render, widget
from db.tables import Result
from model.errors import InputError
from model.photo import PHOTO_SUFFIXES, load_photo

EXAMPLE_SIDE = 160
PROGRESS = gr.Progress()  # as a default argument, it asks Gradio for a progress bar
SCROLL_TO_RESULT = """() => {
    const refused = document.querySelector('#refusals li');
    if (!refused && innerWidth < 700) document.querySelector('#result')?.scrollIntoView({behavior: 'smooth'});
}"""


@cache
def example_pictures() -> dict[str, str]:
    return {name: inline(thumbnail(load_photo(path), EXAMPLE_SIDE)) for name, path in examples().items()}


class Intake:
    def __init__(self, page: Page) -> None:
        self.page, self.library = page, page.library
        settings, transfers = page.settings, page.library.transfers
        self.drop = widget(
            "intake",
            "intake",
            render("intake", examples=example_pictures(), accept=",".join(["image/*", *sorted(PHOTO_SUFFIXES)])),
            upload_bytes=transfers.upload_bytes,
            too_large=transfers.too_large,
            batch_photos=settings.batch_photos,
        )
        self.refusals = occasional("refusals")
        modes = [(title, mode) for mode, title in labels.MODES.items()]
        self.mode = gr.Radio(modes, value="face", label="The next photo shows", elem_id="mode")
        self.consent = gr.Checkbox(
            label=f"Keep my photos for {settings.keep_days} days",
            info=f"The open one and the next. Others are deleted after {settings.visit_minutes} minutes without use.",
            visible=settings.shared,
            container=False,
            elem_id="consent",
        )

    def connect(self, history: History) -> None:
        page = self.page
        self.history = history
        outputs = [page.result, page.tabs, self.refusals, *history.outputs]
        done = page.job(self.drop.upload, self.take, [self.mode, self.consent], outputs, trigger_mode="multiple")
        page.in_browser(done.success, SCROLL_TO_RESULT)
        page.fill(page.load, self.resume, None, [page.result, self.consent, self.refusals])
        page.job(
            self.consent.input, self.set_consent, [page.result, self.consent], page.result, trigger_mode="always_last"
        )
        page.follow(lambda view: view.row.folder.kept, self.consent)

    def resume(self, request: gr.Request) -> tuple[Any, ...]:
        """Open what the visitor last had open."""
        visitor = visitor_of(request)
        last = self.library.store.results.last_used(visitor.id)
        if last:
            self.library.store.results.use(visitor.id, last.id)
        notice = "" if visitor.has_cookie else render("no_cookie")
        return last.id if last else "", gr.Checkbox(visible=visitor.guest), notice

    def set_consent(self, result_id: str, consent: bool, request: gr.Request) -> str:
        return result_id and self.library.set_consent(visitor_of(request), result_id, consent).id

    def take(
        self, mode: str, consent: bool, request: gr.Request, event: gr.EventData, progress: gr.Progress = PROGRESS
    ) -> dict[Any, Any]:
        """Decompose each photo of an upload. A bad one costs only itself."""
        page, visitor = self.page, visitor_of(request)
        photos = event.photos
        if len(photos) > page.settings.batch_photos:
            raise InputError(f"give at most {page.settings.batch_photos} photos at a time")
        done, refused = [], []
        for photo in progress.tqdm(photos, unit="photos") if len(photos) > 1 else photos:
            try:
                done.append(self._add(visitor, photo, mode, consent))
            except EXPECTED as error:
                refused.append((photo.get("name") or photo.get("example"), describe(error)))

        refusals = render("refusals", refused=refused)
        updates: dict[Any, Any] = {self.refusals: refusals}
        if done:
            updates[page.result] = done[-1].id
        if done and len(photos) > 1:
            table = self.history.listing(visitor) | {self.history.refusals: refusals}
            return updates | table | {page.tabs: gr.Tabs(selected="history")}
        return updates | {page.tabs: gr.Tabs(selected="skin")}

    def _add(self, visitor: Visitor, photo: dict[str, str], mode: str, consent: bool) -> Result:
        if "error" in photo:
            raise InputError(photo["error"])
        consent = consent or not visitor.guest  # At one's own machine the page does not ask.
        if example := examples().get(photo.get("example", "")):
            return self.library.add(visitor, example, example.name, options_for("face"), consent)
        with self.library.transfers.taken(visitor, photo.get("path", "")) as path:
            return self.library.add(visitor, path, photo["name"], options_for(mode), consent)

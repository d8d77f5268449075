// Paints on a canvas over a picture. Strokes are opaque and the canvas as a whole is translucent, so that
// overlapping strokes cannot hide a gap.
const COLOUR = "#00e5ff";
let last = null; // the stroke's last point
let subject; // Strokes stay for as long as this does.

async function reset() {
  const canvas = find("canvas");
  if (!canvas) return;
  const context = canvas.getContext("2d");
  const start = canvas.dataset.start;
  context.reset();
  if (!start) return;
  // Until the mask is on it, an empty canvas would stand for "no skin at all".
  canvas.ariaBusy = "true";
  const image = await request(start)
    .then(async (response) => createImageBitmap(await response.blob()))
    .catch((error) => error);
  if (start !== canvas.dataset.start) return;
  find(".problem").textContent = image instanceof Error ? "The mask could not be loaded. Press Reset." : "";
  if (image instanceof Error) return;
  canvas.ariaBusy = null;
  context.drawImage(image, 0, 0);
  context.globalCompositeOperation = "source-in";
  context.fillStyle = COLOUR;
  context.fillRect(0, 0, canvas.width, canvas.height);
}

function paint(event) {
  const canvas = find("canvas");
  const [x, y] = placeOn(canvas, event);
  const point = [x * canvas.width, y * canvas.height];
  const context = Object.assign(canvas.getContext("2d"), {
    globalCompositeOperation: find(".tools :checked").value === "erase" ? "destination-out" : "source-over",
    strokeStyle: COLOUR,
    lineCap: "round",
    lineWidth: find("input[type=range]").value * (canvas.width / canvas.clientWidth),
  });
  context.beginPath();
  context.moveTo(...(last ?? point));
  context.lineTo(...point);
  context.stroke();
  last = point;
}

element.addEventListener("pointerdown", (event) => {
  if (!event.target.matches("canvas:not([aria-busy])") || event.button !== 0) return;
  event.target.setPointerCapture(event.pointerId);
  last = null;
  paint(event);
});
element.addEventListener("pointermove", (event) => {
  if (event.target.tagName === "CANVAS" && event.target.hasPointerCapture(event.pointerId)) paint(event);
});
element.addEventListener("click", ({ target }) => {
  if (target.name === "reset") reset();
});
element.addEventListener("change", ({ target }) => {
  if (target.tagName === "SELECT") find("img").src = target.value;
});

function refresh() {
  const [canvas, select] = [find("canvas"), find("select")];
  if (select) find("img").src = select.value;
  if (canvas?.dataset.subject !== subject) reset();
  subject = canvas?.dataset.subject;
}
watch("value", refresh);
refresh();

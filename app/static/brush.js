// Paints on a canvas over a picture. Strokes are opaque and the canvas as a whole is translucent, so that
// overlapping strokes cannot hide a gap.
const COLOUR = "#00e5ff";
const find = (selector) => element.querySelector(selector);
let last = null;
let subject; // Strokes stay for as long as this does.

async function reset() {
  const canvas = find("canvas");
  if (!canvas) return;
  const context = canvas.getContext("2d");
  const start = canvas.dataset.start;
  context.reset();
  if (!start) return;
  const image = Object.assign(new Image(), { src: start });
  await image.decode();
  if (start !== canvas.dataset.start) return;
  context.reset();
  context.drawImage(image, 0, 0);
  context.globalCompositeOperation = "source-in";
  context.fillStyle = COLOUR;
  context.fillRect(0, 0, canvas.width, canvas.height);
}

function paint(event) {
  const canvas = find("canvas");
  const box = canvas.getBoundingClientRect();
  const scale = canvas.width / box.width;
  const point = [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  const context = Object.assign(canvas.getContext("2d"), {
    globalCompositeOperation: find(".tools :checked").value === "erase" ? "destination-out" : "source-over",
    strokeStyle: COLOUR,
    lineCap: "round",
    lineWidth: find("input[type=range]").value * scale,
  });
  context.beginPath();
  context.moveTo(...(last ?? point));
  context.lineTo(...point);
  context.stroke();
  last = point;
}

element.addEventListener("pointerdown", (event) => {
  if (event.target.tagName !== "CANVAS") return;
  event.target.setPointerCapture(event.pointerId);
  last = null;
  paint(event);
});
element.addEventListener("pointermove", (event) => {
  if (event.target.tagName === "CANVAS" && event.target.hasPointerCapture(event.pointerId)) paint(event);
});
element.addEventListener("click", ({ target }) => target.name === "reset" && reset());
element.addEventListener("change", ({ target }) => target.tagName === "SELECT" && (find("img").src = target.value));

function refresh() {
  const [canvas, select] = [find("canvas"), find("select")];
  if (select) find("img").src = select.value;
  if (canvas?.dataset.subject !== subject) reset();
  subject = canvas?.dataset.subject;
}
watch("value", refresh);
refresh();

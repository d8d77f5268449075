// Joins the 3D tab's form to the viewer and the pins. One drawing is under way at a time, and the newest is always next.
const find = (selector) => element.querySelector(selector);
const all = (selector, within = element) => [...within.querySelectorAll(selector)];
const millimetres = (value) => (value == null ? "–" : value.toFixed(2));
let viewer, pins, comparison, opened;
let shown = {}; // the addresses of the mesh and the texture in the viewer
let fits = 0; // how often pins have changed the head

function wanted() {
  const { map, pose = "photographed", view, compared, ...sliders } = Object.fromEntries(new FormData(find("form")));
  const [base, query] = [find("form").dataset.base, new URLSearchParams(sliders)];
  const mesh = `${base}/mesh/${pose}?fit=${fits}`;
  const texture = ["shape", "photo"].includes(map) ? shown.texture : `${base}/textures/${map}?${query}&pose=${pose}&fit=${fits}`;
  const real = ["albedo", "shape"].includes(map);
  const gloss = real ? Number(map === "shape" || (sliders.specular ?? 1)) : 0;
  return { map, query, mesh, texture, look: { lit: real ? 1 : 0.3, clay: Number(map === "shape"), gloss, whole: map === "albedo" } };
}

async function draw() {
  const { map, query } = wanted();
  all(".scale").forEach((scale) => (scale.hidden = scale.dataset.for !== map));
  all(".slider").forEach((slider) => (slider.lastChild.value = Number(slider.control.value).toFixed(2)));
  all("a.download").forEach((link) => (link.search = query));
  const own = viewer;
  if (!own || own.canvas.ariaBusy) return;
  own.canvas.ariaBusy = "true";
  try {
    while (own === viewer && find("form")) {
      const { mesh, texture, look } = wanted();
      if (mesh === shown.mesh && texture === shown.texture) {
        Object.assign(own, { look }).redraw();
        break;
      }
      const scene = mesh !== shown.mesh && (await readGlb(await (await biofacenet.request(mesh)).arrayBuffer()));
      const picture = texture && (await decodePicture(await (await biofacenet.request(texture)).blob()));
      if (own !== viewer) break;
      if (scene) own.show(scene);
      if (picture) own.paint(picture);
      Object.assign(own, { look }).canvas.dataset.shown = texture ?? mesh;
      shown = { mesh, texture };
    }
    say(".drawing", "");
  } catch (error) {
    say(".drawing", error.message);
  }
  own.canvas.ariaBusy = null;
}

function say(where, text) {
  if (find(`.problem${where}`)) find(`.problem${where}`).textContent = text;
}

function report({ hint, errors, warnings }) {
  if (!find(".hint")) return;
  find(".hint").textContent = hint;
  all(".errors").forEach((pair, at) => all(".error", pair).forEach((cell, which) => (cell.textContent = millimetres(errors[at]?.[which]))));
  const lines = warnings.map((textContent) => Object.assign(document.createElement("p"), { className: "warning", textContent }));
  find(".warnings").replaceChildren(...lines);
}

const viewAddress = () => `${find("form").dataset.base}/views/${find("[name=view]:checked").value}`;

function openView() {
  const [{ dataset }, address] = [find("[name=view]:checked"), viewAddress()];
  find("[name=compare]").hidden = dataset.face !== "1";
  find(".pinning").style.setProperty("--aspect", dataset.aspect);
  find(".pinning img").src = `${address}/photo`;
  all(".faceless").forEach((button) => (button.hidden = dataset.face === "1"));
  pins.open(`${address}/pins`);
}

// Gradio reuses elements when the HTML changes, so each result gets canvases that nothing else has drawn on.
function open() {
  const form = find("form");
  if (props.value === opened) return;
  [viewer, comparison].forEach((each) => each?.close());
  [opened, shown, viewer, comparison] = [props.value, {}, null, null];
  if (!form) return;
  form.reset();
  all("canvas").forEach((canvas) => canvas.replaceWith(Object.assign(canvas.cloneNode(), { ariaBusy: null })));
  if (find(".pinning")) {
    pins = new Pins(find(".pinning canvas"), { reply: report, problem: (text) => say(".pins", text), rest: () => (fits++, draw()) });
    comparison = new Comparison(Object.assign(find(".compared"), { hidden: true }));
    openView();
  }
  try {
    viewer = new Viewer(find(".viewer"));
  } catch (error) {
    say(".drawing", error.message);
  }
  draw();
}

element.addEventListener("input", ({ target }) => {
  if (target.name === "view") openView();
  else if (target.name === "compared") comparison.restyle();
  else draw();
});
element.addEventListener("click", ({ target }) => {
  if (target.dataset.change) pins.send(JSON.parse(target.dataset.change));
  if (target.name === "compare") comparison.open(viewAddress());
  if (target.name === "delete") trigger("click");
});
watch("value", open);
open();

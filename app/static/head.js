// Joins the 3D tab's form to the viewer and the pins. One drawing is under way at a time, and the newest is always next.
let viewer, pins, comparison;
let shown = {}; // the addresses of the mesh and the texture in the viewer
let fits = 0; // how often pins have changed the head

const millimetres = (value) => value?.toFixed(2) ?? "–";
const viewAddress = () => `${find("form").dataset.base}/views/${find("[name=view]:checked").value}`;

// What the form asks for. The bare shape, and a stereo pair's photo, need no texture but the mesh's own.
function wanted() {
  const form = find("form");
  const { map, pose = "photographed", view, compared, ...sliders } = Object.fromEntries(new FormData(form));
  const { base } = form.dataset;
  const query = new URLSearchParams(sliders);
  const isPainted = map !== "shape" && map !== "photo";
  return {
    map,
    query,
    mesh: `${base}/mesh/${pose}?fit=${fits}`,
    texture: isPainted ? `${base}/textures/${map}?${query}&pose=${pose}&fit=${fits}` : null,
    look: map === "albedo" ? { ...LOOKS.albedo, gloss: Number(sliders.specular ?? 1) } : (LOOKS[map] ?? LOOKS.flat),
  };
}

async function draw() {
  const { map, query } = wanted();
  findAll(".scale").forEach((scale) => (scale.hidden = scale.dataset.for !== map));
  findAll(".slider").forEach((slider) => (slider.lastChild.value = Number(slider.control.value).toFixed(2)));
  findAll("a.download").forEach((link) => (link.search = query));
  if (!viewer || viewer.canvas.ariaBusy) return;
  const own = viewer; // Another result may be opened meanwhile.
  own.canvas.ariaBusy = "true";
  const problem = await catchUp(own).then(
    () => "",
    (error) => error.message,
  );
  if (own !== viewer) return;
  find(".problem.drawing").textContent = problem;
  own.canvas.ariaBusy = null;
}

async function catchUp(own) {
  while (own === viewer) {
    const { mesh, texture, look } = wanted();
    const needsMesh = mesh !== shown.mesh;
    const needsTexture = texture && (needsMesh || texture !== shown.texture);
    if (!needsMesh && !needsTexture) return own.restyle(look);
    const scene = needsMesh && (await readGlb(await (await request(mesh)).arrayBuffer()));
    const picture = needsTexture && (await decodePicture(await (await request(texture)).blob()));
    if (own !== viewer) return;
    if (scene) own.show(scene);
    if (picture) own.paint(picture);
    own.restyle(look);
    own.canvas.dataset.shown = texture ?? mesh;
    shown = { mesh, texture };
  }
}

// `errors` has a pair for the whole head, then one for each view, as the page has.
function showFit({ hint, errors, warnings }) {
  find(".hint").textContent = hint;
  for (const [index, pair] of findAll(".errors").entries()) {
    findAll(".error", pair).forEach((cell, which) => (cell.textContent = millimetres(errors[index]?.[which])));
  }
  const line = (textContent) => Object.assign(document.createElement("p"), { className: "warning", textContent });
  find(".warnings").replaceChildren(...warnings.map(line));
}

function openView() {
  const { face, aspect } = find("[name=view]:checked").dataset;
  find("[name=compare]").hidden = face !== "1";
  findAll(".faceless").forEach((button) => (button.hidden = face === "1"));
  find(".pinning").style.setProperty("--aspect", aspect);
  find(".pinning img").src = `${viewAddress()}/photo`;
  pins.open(`${viewAddress()}/pins`);
}

function openPins() {
  pins = new Pins(find(".pinning canvas"), {
    onReply: showFit,
    onProblem: (text) => (find(".problem.pins").textContent = text),
    onRest: () => {
      fits += 1;
      draw();
    },
  });
  comparison = new Comparison(find(".compared"));
  openView();
}

// Gradio reuses elements when the HTML changes, so each result gets canvases that nothing else has drawn on.
function openResult() {
  [viewer, pins, comparison].forEach((part) => part?.close());
  viewer = pins = comparison = null;
  shown = {};
  if (!find("form")) return;
  find("form").reset();
  findAll("canvas").forEach((canvas) => canvas.replaceWith(canvas.cloneNode()));
  if (find(".pinning")) openPins();
  try {
    viewer = new Viewer(find(".viewer"));
  } catch (error) {
    find(".problem.drawing").textContent = error.message;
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
element.addEventListener("submit", (event) => event.preventDefault());
watch("value", openResult);
openResult();

// Shows the edit as the sliders move. One request is under way at a time, and the newest position is always next.
const SAVE_DELAY_MS = 300;
let wanted = null; // the address of the next preview
let drawing = false;
let unsaved = null; // the address that saves the sliders
let timer;

async function draw() {
  if (drawing) return;
  drawing = true;
  while (wanted) {
    const url = wanted;
    wanted = null;
    try {
      const picture = await (await request(url)).blob();
      const image = find(".after");
      if (!url.includes(image.dataset.result)) continue; // Another result was opened meanwhile.
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(picture);
      await image.decode();
      image.dataset.shown = url;
      find(".problem").textContent = "";
    } catch (error) {
      if (error.name !== "EncodingError") find(".problem").textContent = error.message;
    }
  }
  drawing = false;
}

function save() {
  const complain = (error) => (find(".problem").textContent = `The sliders were not saved. ${error.message}`);
  if (unsaved) request(unsaved, { method: "PUT", keepalive: true }).catch(complain);
  unsaved = null;
}

document.addEventListener("sliders", ({ detail: { result, values } }) => {
  if (!result || !find(".after")) return;
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
  for (const link of document.querySelectorAll("#edited a")) link.search = query;
  wanted = `results/${result}/preview?${query}`;
  draw();
  if (!unsaved?.includes(result)) save();
  unsaved = `results/${result}/edit?${query}`;
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_DELAY_MS);
});
addEventListener("pagehide", save);

element.addEventListener("input", ({ target }) =>
  target.parentElement.style.setProperty("--split", `${target.value}%`),
);

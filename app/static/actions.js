// Buttons with a name and a value, and clicks on a picture marked "pick", become events for Python.
element.addEventListener("click", (event) => {
  const button = event.target.closest("button[name]");
  if (button && (!button.dataset.confirm || confirm(button.dataset.confirm))) {
    const ticked = findAll("input:checked").map((box) => box.value);
    trigger("click", { name: button.name, value: button.value, ticked });
  }
  const picture = event.target.closest(".pick");
  if (picture) {
    const [x, y] = placeOn(picture, event);
    picture.style.setProperty("--x", `${100 * x}%`);
    picture.style.setProperty("--y", `${100 * y}%`);
    picture.classList.add("picked");
    trigger("select", { x, y });
  }
});

// Gradio reuses elements when the HTML changes, and with them what was ticked.
watch("value", () => findAll("input").forEach((box) => (box.checked = false)));

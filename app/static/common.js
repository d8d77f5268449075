// What every widget's script can use. `element` is the widget.
const find = (selector) => element.querySelector(selector);
const findAll = (selector, within = element) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Where a pointer is on a target, as fractions of its width and height.
function placeOn(target, { clientX, clientY }) {
  const box = target.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
}

// Like `fetch`, but any failure is thrown, in the server's own words where it gave some.
async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (response?.ok) return response;
  const detail = (await response?.json().catch(() => null))?.detail;
  throw new Error(typeof detail === "string" ? detail : "The server did not answer. Try again.");
}

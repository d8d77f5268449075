// What the whole page shares: requests that fail with the server's words, and downloads that show progress.
window.biofacenet = {
  async request(url, options) {
    const response = await fetch(url, options).catch(() => null);
    if (response?.ok) return response;
    const detail = (await response?.json().catch(() => null))?.detail;
    throw new Error(typeof detail === "string" ? detail : "The server did not answer. Try again.");
  },
};

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.download");
  if (!link) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  const problem = link.parentElement.querySelector(".problem");
  problem.textContent = "";
  link.ariaBusy = "true";
  try {
    const href = URL.createObjectURL(await (await biofacenet.request(link.href)).blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    problem.textContent = error.message;
  }
  link.ariaBusy = null;
});

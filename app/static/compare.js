// Every method's head from one photo, side by side. They turn together.
class Comparison {
  viewers = new Map(); // by figure

  constructor(section) {
    this.section = section;
  }

  // One request at a time, so that the quick methods are shown first and the server is not crowded.
  async open(address) {
    const { section } = this;
    const figures = [...section.querySelectorAll("figure[data-method]")];
    const run = (this.run = Symbol());
    section.hidden = false;
    section.querySelector("img").src = `${address}/photo`;
    for (const figure of figures) {
      Object.assign(figure, { ariaBusy: "true" }).querySelector(".note").textContent = "Working…";
      this.viewers.get(figure)?.show({ meshes: [] });
    }
    for (const figure of figures) {
      let scene, caption;
      try {
        const reply = await biofacenet.request(`${address}/methods/${figure.dataset.method}`);
        const [own, mean] = JSON.parse(reply.headers.get("X-Errors-Mm")).map(millimetres);
        [scene, caption] = [await readGlb(await reply.arrayBuffer()), `Landmarks ${own} mm; mean face ${mean}`];
        if (run === this.run) this.viewerOf(figure).show(scene);
      } catch (error) {
        caption = error.message;
      }
      if (run !== this.run) return;
      Object.assign(figure, { ariaBusy: null }).querySelector(".note").textContent = caption;
    }
  }

  viewerOf(figure) {
    if (!this.viewers.has(figure)) {
      const [first] = this.viewers.values();
      const viewer = new Viewer(figure.querySelector("canvas"));
      if (first) Object.assign(viewer, { turn: first.turn, zoom: first.zoom, group: first.group }).group.push(viewer);
      this.viewers.set(figure, viewer);
      this.restyle();
    }
    return this.viewers.get(figure);
  }

  restyle() {
    const clay = this.section.querySelector(":checked").value === "shape";
    this.viewers.forEach((viewer) => Object.assign(viewer, { look: { lit: 1, clay: Number(clay), gloss: 1, whole: !clay } }).redraw());
  }

  close() {
    this.run = null;
    this.viewers.forEach((viewer) => viewer.close());
  }
}

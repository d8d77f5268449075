// The mesh over a photo, and its pins. Changes go to the server in order, and only a drag's newest place is sent.
const PIN_REACH_PX = 12;
const NUDGE = 0.003;

class Pins {
  queue = [];
  drawing = { lines: [], pins: [] };

  // `listener` is told of each reply, of each problem, and when the pins have come to rest.
  constructor(canvas, listener) {
    Object.assign(this, { canvas, listener });
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.held && this.moveTo(this.placeOf(event));
    canvas.onpointerup = canvas.onpointercancel = () => ((this.held = false), this.work());
    canvas.ondblclick = canvas.oncontextmenu = (event) => (event.preventDefault(), this.remove(this.pinAt(event)));
    canvas.onkeydown = (event) => {
      const [pin, step] = [this.drawing.pins[this.chosen], KEY_STEPS[event.key]];
      if (pin && step) (event.preventDefault(), this.moveTo(pin.map((at, axis) => at + NUDGE * Math.sign(step[axis]))));
      if (pin && ["Delete", "Backspace"].includes(event.key)) this.remove(this.chosen);
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  open(url) {
    Object.assign(this, { url, chosen: -1, drawing: { lines: [], pins: [] } }).draw();
    this.send(null);
  }

  placeOf({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  pinAt(event) {
    const [x, y] = this.placeOf(event);
    const { clientWidth, clientHeight } = this.canvas;
    return this.drawing.pins.findLastIndex((pin) => Math.hypot((pin[0] - x) * clientWidth, (pin[1] - y) * clientHeight) < PIN_REACH_PX);
  }

  press(event) {
    if (event.button !== 0) return;
    this.canvas.setPointerCapture(event.pointerId);
    Object.assign(this, { held: true, chosen: this.pinAt(event) });
    if (this.chosen < 0) {
      const [x, y] = this.placeOf(event).map((at) => clamp(at, 0, 1));
      this.chosen = this.drawing.pins.push([x, y]) - 1;
      this.send({ action: "add", x, y });
    }
    this.draw();
  }

  moveTo(place) {
    const [x, y] = (this.drawing.pins[this.chosen] = place.map((at) => clamp(at, 0, 1)));
    const last = this.queue.at(-1);
    if (last?.url === this.url && last.change?.action === "move" && last.change.pin === this.chosen) this.queue.pop();
    this.send({ action: "move", pin: this.chosen, x, y });
    this.draw();
  }

  remove(pin) {
    if (pin < 0) return;
    this.drawing.pins.splice(pin, 1);
    this.chosen = -1;
    this.send({ action: "remove", pin });
  }

  send(change) {
    this.queue.push({ url: this.url, change });
    if (change) this.listener.problem("");
    this.work();
  }

  async work() {
    if (this.canvas.ariaBusy) return;
    this.canvas.ariaBusy = "true";
    while (this.queue.length) {
      const { url, change } = this.queue.shift();
      const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
      try {
        const reply = await (await biofacenet.request(url, change ? post : {})).json();
        this.changed ||= Boolean(change);
        if (url !== this.url) continue;
        this.drawing = this.queue.length ? { ...reply, pins: this.drawing.pins } : reply; // Ours are ahead of the server's.
        this.listener.reply(reply);
      } catch (error) {
        Object.assign(this, { held: false, queue: change ? [{ url: this.url }] : [] });
        this.listener.problem(error.message);
      }
      this.draw();
    }
    this.canvas.ariaBusy = null;
    if (this.changed && !this.held) ((this.changed = false), this.listener.rest());
  }

  draw() {
    const { canvas, drawing: { lines, grid, pins } } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const context = Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }).getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    for (let at = 0; at < lines.length; at += 4) {
      context.moveTo((lines[at] * width) / grid, (lines[at + 1] * height) / grid);
      context.lineTo((lines[at + 2] * width) / grid, (lines[at + 3] * height) / grid);
    }
    Object.assign(context, { strokeStyle: "#00e5ff70", lineWidth: 0.6 }).stroke();
    pins.forEach(([x, y], index) => {
      context.beginPath();
      context.arc(x * width, y * height, 5, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: index === this.chosen ? "#fde047" : "#f43f5e", strokeStyle: "black", lineWidth: 1.5 }).fill();
      context.stroke();
    });
  }
}

// The mesh over a photo, and its pins. Changes go to the server in order, and only a drag's newest place is sent.
// Places are fractions of the picture's width and height.
const PIN_REACH_PX = 12;
const PIN_RADIUS_PX = 5;
const NUDGE = 0.003;
const COLOURS = { mesh: "#00e5ff70", pin: "#f43f5e", chosen: "#fde047" };

class Pins {
  queue = [];
  drawing = { lines: [], pins: [] };
  chosen = -1;

  // `listener` is told of each reply, of each problem, and when the pins have come to rest.
  constructor(canvas, listener) {
    this.canvas = canvas;
    this.listener = listener;
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => {
      if (this.held) this.moveTo(placeOn(canvas, event));
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      this.held = false;
      this.work();
    };
    canvas.ondblclick = canvas.oncontextmenu = (event) => {
      event.preventDefault();
      this.remove(this.pinAt(event));
    };
    canvas.onkeydown = (event) => this.pressKey(event);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  open(url) {
    this.url = url;
    this.chosen = -1;
    this.drawing = { lines: [], pins: [] };
    this.draw();
    this.send(null);
  }

  // Replies that are still on their way must not reach the next result's page.
  close() {
    this.closed = true;
  }

  pinAt(event) {
    const [x, y] = placeOn(this.canvas, event);
    const { clientWidth, clientHeight } = this.canvas;
    const isNear = (pin) => Math.hypot((pin[0] - x) * clientWidth, (pin[1] - y) * clientHeight) < PIN_REACH_PX;
    return this.drawing.pins.findLastIndex(isNear);
  }

  press(event) {
    if (event.button !== 0) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.held = true;
    this.chosen = this.pinAt(event);
    if (this.chosen < 0) {
      const [x, y] = placeOn(this.canvas, event).map((at) => clamp(at, 0, 1));
      this.chosen = this.drawing.pins.push([x, y]) - 1;
      this.send({ action: "add", x, y });
    }
    this.draw();
  }

  pressKey(event) {
    const [pin, arrow] = [this.drawing.pins[this.chosen], ARROWS[event.key]];
    if (!pin) return;
    if (arrow) {
      event.preventDefault();
      this.moveTo(pin.map((at, axis) => at + NUDGE * arrow[axis]));
    } else if (["Delete", "Backspace"].includes(event.key)) {
      this.remove(this.chosen);
    }
  }

  moveTo(place) {
    const [x, y] = place.map((at) => clamp(at, 0, 1));
    this.drawing.pins[this.chosen] = [x, y];
    const last = this.queue.at(-1);
    if (last?.url === this.url && last.change?.action === "move" && last.change.pin === this.chosen) this.queue.pop();
    this.send({ action: "move", pin: this.chosen, x, y });
    this.draw();
  }

  remove(pin) {
    if (pin < 0) return;
    this.drawing.pins.splice(pin, 1);
    this.chosen = -1;
    this.held = false;
    this.send({ action: "remove", pin });
    this.draw();
  }

  // Without a change, the drawing is only fetched.
  send(change) {
    this.queue.push({ url: this.url, change });
    if (change) this.listener.onProblem("");
    this.work();
  }

  async work() {
    if (this.canvas.ariaBusy || this.closed) return;
    this.canvas.ariaBusy = "true";
    while (this.queue.length) {
      const { url, change } = this.queue.shift();
      const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
      const reply = await request(url, change ? post : {})
        .then((response) => response.json())
        .catch((error) => error);
      if (this.closed) return;
      if (reply instanceof Error) this.fail(reply, change);
      else this.accept(reply, change, url);
      this.draw();
    }
    this.canvas.ariaBusy = null;
    if (this.changed && !this.held) {
      this.changed = false;
      this.listener.onRest();
    }
  }

  accept(reply, change, url) {
    if (change) this.changed = true;
    if (url !== this.url) return;
    // While changes wait, our pins are ahead of the server's.
    this.drawing = this.queue.length ? { ...reply, pins: this.drawing.pins } : reply;
    this.listener.onReply(reply);
  }

  // Later changes built on the refused one, so they are dropped and the server's pins are fetched again.
  fail(error, change) {
    this.held = false;
    this.queue = change ? [{ url: this.url }] : [];
    this.listener.onProblem(error.message);
  }

  draw() {
    const { canvas } = this;
    const { lines, grid, pins } = this.drawing;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    for (let at = 0; at < lines.length; at += 4) {
      context.moveTo((lines[at] * width) / grid, (lines[at + 1] * height) / grid);
      context.lineTo((lines[at + 2] * width) / grid, (lines[at + 3] * height) / grid);
    }
    context.strokeStyle = COLOURS.mesh;
    context.lineWidth = 0.6;
    context.stroke();

    context.strokeStyle = "black";
    context.lineWidth = 1.5;
    for (const [index, [x, y]] of pins.entries()) {
      context.fillStyle = index === this.chosen ? COLOURS.chosen : COLOURS.pin;
      context.beginPath();
      context.arc(x * width, y * height, PIN_RADIUS_PX, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
  }
}

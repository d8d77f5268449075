// Draws what glb.js has read. Gradio's own viewer would load the whole file anew, and lose its place, at each slider move.
const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec3 shade;
layout(location = 4) in vec4 tangent;
uniform vec4 rotation, frame;
uniform vec3 translation;
uniform vec2 turn, zoom;
out vec3 vNormal, vTangent, vShade;
out vec2 vUv;
vec3 posed(vec3 v) { vec4 q = normalize(rotation); return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v); }
vec3 turned(vec3 v) {
  vec2 c = cos(turn), s = sin(turn);
  v.xz = vec2(c.x * v.x + s.x * v.z, c.x * v.z - s.x * v.x);
  return vec3(v.x, c.y * v.y - s.y * v.z, c.y * v.z + s.y * v.y);
}
void main() {
  vec3 place = turned(posed(position) + translation - frame.xyz) / frame.w;
  float distance = 5.0 - place.z;
  gl_Position = vec4(5.0 * zoom * place.xy, distance - 1.0, distance);
  vNormal = turned(posed(normal));
  vTangent = turned(posed(tangent.xyz));
  vShade = shade;
  vUv = uv;
}`;
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform sampler2D colour, bumps;
uniform float lit, clay, gloss, bumpy;
in vec3 vNormal, vTangent, vShade;
in vec2 vUv;
out vec4 pixel;
const vec3 KEY = normalize(vec3(-0.35, 0.45, 1.0)), FILL = normalize(vec3(0.8, 0.0, 0.5));
void main() {
  vec3 n = normalize(vNormal), t = normalize(vTangent - n * dot(n, vTangent) + 1e-6);
  if (bumpy > 0.0) n = normalize(mat3(t, cross(n, t), n) * (texture(bumps, vUv).xyz * 2.0 - 1.0));
  if (!gl_FrontFacing) n = -n;
  float key = max(dot(n, KEY), 0.0), light = 0.25 + 0.75 * key + 0.2 * max(dot(n, FILL), 0.0);
  vec3 albedo = mix(pow(texture(colour, vUv).rgb, vec3(2.2)) * vShade, vec3(0.06 + 0.36 * key), clay);
  float shine = gloss * vShade.g * (0.008 + 0.05 * pow(max(dot(n, normalize(KEY + vec3(0, 0, 1))), 0.0), 28.0));
  pixel = vec4(pow(albedo * mix(1.0, light, lit) + shine, vec3(1.0 / 2.2)), 1.0);
}`;
const ATTRIBUTES = { POSITION: [0, 0, 0], NORMAL: [0, 0, 1], TEXCOORD_0: [0, 0, 0], COLOR_0: [1, 1, 1], TANGENT: [1, 0, 0] };
const STILL = { rotation: [0, 0, 0, 1], translation: [0, 0, 0] };
const KEY_STEPS = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Viewer {
  parts = [];
  group = [this]; // the viewers that turn together
  look = { lit: 1, clay: 0, gloss: 1, whole: true }; // `whole` draws the hair too.

  constructor(canvas) {
    const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
    if (!gl) throw new Error("This browser cannot draw in 3D. The downloads still work.");
    Object.assign(this, { canvas, gl, program: gl.createProgram() });
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.uniform1i(gl.getUniformLocation(this.program, "bumps"), 1);
    Object.values(ATTRIBUTES).forEach((absent, slot) => gl.vertexAttrib3f(slot, ...absent));
    this.listen();
    this.reset();
  }

  listen() {
    const { canvas } = this;
    let last;
    canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId) || event.pointerId !== last.pointerId) return;
      this.move([(event.clientX - last.clientX) / 150, (event.clientY - last.clientY) / 150]);
      last = event;
    };
    canvas.onwheel = (event) => (event.preventDefault(), this.move([0, 0], 1.15 ** -Math.sign(event.deltaY)));
    canvas.ondblclick = () => this.reset();
    canvas.onkeydown = (event) => {
      const [step, zoom] = [KEY_STEPS[event.key], { "+": 1.15, "-": 1 / 1.15 }[event.key]];
      if (step || zoom) (event.preventDefault(), this.move(step ?? [0, 0], zoom));
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  reset() {
    this.aim([0, 0], 1);
  }

  move([across, down], zoom = 1) {
    this.aim([this.turn[0] + across, clamp(this.turn[1] + down, -1.4, 1.4)], clamp(this.zoom * zoom, 0.4, 5));
  }

  aim(turn, zoom) {
    this.group.forEach((viewer) => Object.assign(viewer, { turn, zoom }).redraw());
  }

  close() {
    this.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }

  show({ meshes, motion }) {
    const { gl } = this;
    for (const { array, buffers, textures } of this.parts) {
      gl.deleteVertexArray(array);
      buffers.forEach((buffer) => gl.deleteBuffer(buffer));
      textures.forEach((texture) => gl.deleteTexture(texture));
    }
    this.parts = meshes.map((mesh) => this.upload(mesh));
    Object.assign(this, { motion, startedMs: performance.now() }).redraw();
  }

  upload(mesh) {
    const { gl } = this;
    const part = { mesh, array: gl.createVertexArray(), buffers: [], textures: [gl.createTexture(), gl.createTexture()] };
    const fill = (kind, values) => {
      part.buffers.push(gl.createBuffer());
      gl.bindBuffer(kind, part.buffers.at(-1));
      gl.bufferData(kind, values, gl.DYNAMIC_DRAW);
    };
    gl.bindVertexArray(part.array);
    Object.keys(ATTRIBUTES).forEach((name, slot) => {
      if (!mesh.attributes[name]) return;
      fill(gl.ARRAY_BUFFER, mesh.attributes[name].values);
      gl.vertexAttribPointer(slot, mesh.attributes[name].width, gl.FLOAT, false, 0, 0);
      gl.enableVertexAttribArray(slot);
    });
    fill(gl.ELEMENT_ARRAY_BUFFER, mesh.indices);
    [mesh.colour, mesh.bumps].forEach((picture, unit) => picture && this.paint(picture, part, unit));
    return part;
  }

  paint(picture, part = this.parts[0], unit = 0) {
    const { gl } = this;
    gl.bindTexture(gl.TEXTURE_2D, part.textures[unit]);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, gl.RGB, gl.UNSIGNED_BYTE, picture);
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    for (const edge of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, edge, gl.CLAMP_TO_EDGE);
    this.redraw();
  }

  redraw() {
    this.pending ??= requestAnimationFrame((nowMs) => {
      this.pending = null;
      if (this.canvas.clientWidth) this.draw(nowMs);
    });
  }

  draw(nowMs) {
    const { gl, canvas, look, motion } = this;
    const set = (name, ...values) => gl[`uniform${values.length}f`](gl.getUniformLocation(this.program, name), ...values);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    const pose = motion ? poseAt(motion, Math.max(0, nowMs - this.startedMs) / 1000) : STILL;
    set("rotation", ...pose.rotation);
    set("translation", ...pose.translation);
    set("frame", ...canvas.dataset.frame.split(" ").map(Number));
    set("turn", ...this.turn);
    set("zoom", (this.zoom * height) / width, this.zoom);
    set("clay", look.clay);
    for (const [index, { mesh, array, buffers, textures }] of this.parts.slice(0, look.whole ? undefined : 1).entries()) {
      const photographed = index > 0 && !look.clay; // The hair's texture still has its light in it.
      set("lit", photographed ? 0.3 : look.lit);
      set("gloss", photographed ? 0 : look.gloss);
      set("bumpy", mesh.bumps ? 1 : 0);
      gl.bindVertexArray(array);
      for (const [slot, name] of pose.weights ? ["POSITION", "NORMAL"].entries() : []) {
        gl.bindBuffer(gl.ARRAY_BUFFER, buffers[slot]);
        gl.bufferSubData(gl.ARRAY_BUFFER, 0, morphed(mesh, name, pose.weights));
      }
      for (const unit of [1, 0]) {
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.bindTexture(gl.TEXTURE_2D, textures[unit]);
      }
      gl.drawElements(gl.TRIANGLES, mesh.indices.length, gl.UNSIGNED_INT, 0);
    }
    if (motion) this.redraw();
  }
}

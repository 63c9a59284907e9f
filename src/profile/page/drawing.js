// Text, colours, canvases and the tooltip. Names reach the page only as text nodes or on a canvas.

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const formatCount = (count) => count.toLocaleString("en");
const formatPercent = (share) => `${(share * 100).toFixed(share < 0.0995 ? 1 : 0)}%`;
const formatFigure = (value) => formatCount(Number(value.toPrecision(3)));

function unitFor(value, step, names) {
  const power = clamp(Math.floor(Math.log(Math.abs(value)) / Math.log(step) + 1e-9), 0, 3);
  return { size: step ** power, name: names[power] };
}

const timeUnit = (time) => unitFor(time, 1000, ["ns", "\u00b5s", "ms", "s"]);
const byteUnit = (bytes) => unitFor(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const formatIn = (unit, value) => `${formatFigure(value / unit.size)} ${unit.name}`;
const formatTime = (time) => formatIn(timeUnit(time), time);
const formatBytes = (bytes) => formatIn(byteUnit(bytes), bytes);
const shortSource = (source) => source.split("/").slice(-2).join("/");

// 1, 2 or 5 times a power of ten.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

const HUES = {
  activity: 275, compile: 38, call: 315, program: 222, fragment: 250,
  transfer: 18, kernel: 152, loop: 205, collective: 350, foreign: 85,
};

// Kernels of one line have one shade, and fragments of one origin too.
function colorOf(label) {
  if (label.color) return label.color;
  let hash = 0;
  for (const letter of label.source || label.name) hash = (hash * 31 + letter.charCodeAt(0)) % 997;
  const spread = { kernel: 80, foreign: 70, fragment: 40 }[label.category] ?? 10;
  const hue = HUES[label.category] + (((hash * 37) % 100) / 100 - 0.5) * spread;
  return (label.color = `hsl(${hue} 58% ${66 + (hash % 5) * 3}%)`);
}

const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function legendItem(color, text) {
  const swatch = element("i");
  swatch.style.background = color;
  return element("li", swatch, text);
}

// Clears a canvas, and returns a pen that counts in CSS pixels.
function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  const scale = Math.min(devicePixelRatio, 16000 / height);
  canvas.width = canvas.clientWidth * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "11px Inter, system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

function fillBox(pen, color, x, y, width, height) {
  pen.fillStyle = color;
  pen.fillRect(x, y, width, height);
}

function drawText(pen, color, text, x, y, align = "left") {
  pen.fillStyle = color;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function drawLine(pen, color, points, dashes = []) {
  pen.strokeStyle = color;
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function fitText(pen, text, width) {
  let fitted = text.slice(0, width / 4);
  if (fitted === text && pen.measureText(text).width <= width) return text;
  while (fitted && pen.measureText(`${fitted}\u2026`).width > width) fitted = fitted.slice(0, -2);
  return fitted && `${fitted}\u2026`;
}

// `describe` gives a title and pairs of texts for a point of the canvas, or nothing.
function attachTip(canvas, describe) {
  const tip = byId("tip");
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const [title, ...facts] = (!event.buttons && describe(event.offsetX, event.offsetY)) || [];
    tip.hidden = title === undefined;
    if (tip.hidden) return;
    const terms = facts
      .filter(([, value]) => value)
      .flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
    tip.replaceChildren(element("b", title), element("dl", ...terms));
    tip.style.left = "0";
    tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 20)}px`;
    const fitsBelow = event.clientY + tip.offsetHeight + 20 < innerHeight;
    tip.style.top = `${event.clientY + (fitsBelow ? 16 : -tip.offsetHeight - 12)}px`;
  });
}

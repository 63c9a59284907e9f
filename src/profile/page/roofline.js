// The table's rows against the peak rates of the machine, on logarithmic axes.

const ROOFLINE_HEIGHT = 400, MOST_DOTS = 40, NAMED_DOTS = 6, LEAST_SHARE = 0.003;
const machine = planes.find((plane) => plane.peakFlops > 0 && plane.peakBytes > 0);
let dots = [];

// Spans the values, within reason.
function logAxis(values, from, to) {
  const high = Math.log10(Math.max(...values)) + 0.3;
  const low = Math.max(Math.log10(Math.min(...values)) - 0.3, high - 6);
  const place = (value) =>
    from + ((Math.max(Math.log10(value), low) - low) / (high - low)) * (to - from);
  const ticks = [];
  for (let power = Math.floor(low); power < high; power++) {
    ticks.push(...(high - low < 3 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power));
  }
  const [least, most] = [10 ** low, 10 ** high];
  return { place, ticks: ticks.filter((t) => t >= least && t <= most), least, most, from, to };
}

function drawRooflineAxes(pen, x, y) {
  const faint = themeColor("faint");
  const format = (tick) => String(Number(tick.toPrecision(1)));
  for (const tick of x.ticks) {
    fillBox(pen, themeColor("rule"), Math.round(x.place(tick)), y.to, 1, y.from - y.to);
    drawText(pen, faint, format(tick), x.place(tick), y.from + 12, "center");
  }
  for (const tick of y.ticks) {
    fillBox(pen, themeColor("rule"), x.from, Math.round(y.place(tick)), x.to - x.from, 1);
    drawText(pen, faint, format(tick), x.from - 6, y.place(tick), "right");
  }
  drawText(pen, faint, "flops for each byte", (x.from + x.to) / 2, y.from + 29, "center");
  drawText(pen, faint, "GFLOP/s", 0, 7);
}

function drawRoof(pen, x, y, peak, name, dashes) {
  const first = Math.max(x.least, y.least / machine.peakBytes);
  const ridge = peak / machine.peakBytes;
  const corners = [[first, first * machine.peakBytes], [ridge, peak], [x.most, peak]];
  const points = corners.map(([intensity, rate]) => [x.place(intensity), y.place(rate)]);
  drawLine(pen, themeColor("text"), points, dashes);
  const top = y.place(peak) + (dashes.length ? 10 : -9);
  drawText(pen, themeColor("text"), `${name} ${formatFigure(peak)}`, x.to - 4, top, "right");
}

function drawDots(pen) {
  for (const { group, x, y, radius } of dots) {
    pen.globalAlpha = !focus.labels || group.members.some((l) => focus.labels.has(l)) ? 0.9 : 0.15;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = colorOf(group.members[0]);
    pen.strokeStyle = themeColor("card");
    pen.fill();
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

// A name goes under its dot, unless another is there already.
function nameDots(pen, width) {
  const taken = [];
  const named = dots.filter((dot, i) => (focus.group ? dot.group === focus.group : i < NAMED_DOTS));
  for (const { group, x, y, radius } of named) {
    const text = fitText(pen, group.title.split("/").at(-1), 130);
    const half = pen.measureText(text).width / 2;
    const box = { x: clamp(x, half, width - half), y: y + radius + 8, half };
    const meets = (other) =>
      Math.abs(other.y - box.y) < 13 && Math.abs(other.x - box.x) < other.half + half;
    if (taken.some(meets)) continue;
    taken.push(box);
    fillBox(pen, `${themeColor("card")}c0`, box.x - half - 2, box.y - 7, 2 * half + 4, 13);
    drawText(pen, themeColor("text"), text, box.x, box.y, "center");
  }
}

function drawRoofline() {
  if (!machine) return;
  const canvas = byId("roofline");
  const pen = penFor(canvas, ROOFLINE_HEIGHT);
  const shown = groups
    .filter((group) => group.flops && group.bytes && group.time >= costedTime * LEAST_SHARE)
    .slice(0, MOST_DOTS);
  const intensity = (group) => group.flops / group.bytes;
  const rate = (group) => group.flops / group.time;
  const ridge = machine.peakFlops / machine.peakBytes;
  const x = logAxis([ridge / 4, ridge * 4, ...shown.map(intensity)], 44, canvas.clientWidth - 14);
  const rates = [machine.peakFlops / 4, machine.peakFlops, ...shown.map(rate)];
  const y = logAxis(rates, ROOFLINE_HEIGHT - 38, 24);
  drawRooflineAxes(pen, x, y);
  pen.lineWidth = 1.5;
  if (costedLabels.some((label) => label.type.startsWith("f64"))) {
    drawRoof(pen, x, y, machine.peakFlops / 2, "f64", [4, 4]);
  }
  drawRoof(pen, x, y, machine.peakFlops, "f32", []);
  dots = shown.map((group) => ({
    group,
    x: x.place(intensity(group)),
    y: y.place(rate(group)),
    radius: 3 + 16 * Math.sqrt(group.time / Math.max(costedTime, 1)),
  }));
  drawDots(pen);
  nameDots(pen, canvas.clientWidth);
}

const groupAt = (x, y) =>
  dots.findLast((dot) => Math.hypot(dot.x - x, dot.y - y) <= dot.radius + 2)?.group;

function describeGroup(group) {
  return [
    group.title,
    ["time", formatTime(group.time)],
    ["GFLOP/s", formatRate(group.flops, group.time)],
    ["GB/s", formatRate(group.bytes, group.time)],
    ["of the roof", describeRoof(group)],
  ];
}

function startRoofline() {
  byId("roofline-part").hidden = !machine;
  if (!machine) return;
  attachTip(byId("roofline"), (x, y) => groupAt(x, y) && describeGroup(groupAt(x, y)));
  byId("roofline").onclick = ({ offsetX, offsetY }) => {
    if (groupAt(offsetX, offsetY)) toggleGroup(groupAt(offsetX, offsetY));
  };
  byId("roofline-note").textContent =
    `Measured on ${machine.threads} thread${machine.threads === 1 ? "" : "s"}: ` +
    `${formatFigure(machine.peakFlops)} GFLOP/s in f32 products, and ` +
    `${formatFigure(machine.peakBytes)} GB/s from main memory. A dot's area shows its time. ` +
    "One above the slope has its data in cache.";
}

// The tracks over the range in view, and the overview above them.

const GUTTER = 132, AXIS_HEIGHT = 24, ROW_HEIGHT = 20, TITLE_HEIGHT = 22, OVERVIEW_HEIGHT = 34;
const SHORTEST_VIEW = 50;

const plotWidth = () => Math.max(byId("timeline").clientWidth - GUTTER, 1);
const xOf = (time, range, width) =>
  GUTTER + ((time - range.start) / (range.end - range.start)) * width;
const timeAt = (x, range = view) =>
  range.start + ((x - GUTTER) / plotWidth()) * (range.end - range.start);

// Each is the title of a plane, or a row of spans.
const bands = [];
let timelineHeight = AXIS_HEIGHT;
for (const plane of planes.filter((plane) => plane.tracks.some((track) => track.rows.length))) {
  bands.push({ top: timelineHeight, title: plane.name });
  timelineHeight += TITLE_HEIGHT + 4;
  for (const track of plane.tracks.filter((track) => track.rows.length)) {
    track.rows.forEach((row, depth) => {
      bands.push({ top: timelineHeight, row, name: depth ? "" : track.name });
      timelineHeight += ROW_HEIGHT;
    });
    timelineHeight += 5;
  }
}

function setView(start, length) {
  length = clamp(length, SHORTEST_VIEW, whole.end - whole.start);
  view.start = clamp(start, whole.start, whole.end - length);
  view.end = view.start + length;
  redrawSoon();
}

function fitView(start, end) {
  const margin = (end - start) * 0.02;
  setView(start - margin, end - start + 2 * margin);
}

function zoomView(factor, time = (view.start + view.end) / 2) {
  const length = view.end - view.start;
  factor = Math.max(factor, SHORTEST_VIEW / length);
  setView(time - (time - view.start) * factor, length * factor);
}

function drawTimeGrid(pen, height, withTexts) {
  const width = plotWidth();
  const step = Math.max(roundStep(((view.end - view.start) * 110) / width), 1);
  const unit = timeUnit(view.end);
  const digits = Math.max(0, -Math.floor(Math.log10(step / unit.size) + 1e-9));
  for (let time = Math.ceil(view.start / step) * step; time < view.end; time += step) {
    const x = Math.round(xOf(time, view, width));
    fillBox(pen, themeColor("rule"), x, withTexts ? 6 : 0, 1, height);
    const text = `${(time / unit.size).toFixed(digits)} ${unit.name}`;
    if (withTexts && x < GUTTER + width - 50) drawText(pen, themeColor("faint"), text, x + 5, 13);
  }
}

// Of the spans that share a pixel only one is drawn, which is a picked one if there is any.
function drawRow(pen, row, range, top, height) {
  const width = plotWidth();
  let drawnTo = -Infinity;
  let wasPicked = true;
  for (let i = firstWhere(row, (span) => span.end >= range.start); i < row.length; i++) {
    const { label, start, end } = row[i];
    if (start > range.end) break;
    const isPicked = !focus.labels || focus.labels.has(label);
    const left = Math.max(xOf(start, range, width), GUTTER);
    const right = Math.min(xOf(end, range, width), GUTTER + width);
    if (right < drawnTo && (wasPicked || !isPicked)) continue;
    const size = Math.max(right - left - (right - left > 3 ? 1 : 0), 1);
    pen.globalAlpha = isPicked ? 1 : 0.2;
    fillBox(pen, colorOf(label), left, top, size, height);
    if (size > 28 && height > 12) {
      drawText(pen, "#14202b", fitText(pen, label.name, size - 8), left + 4, top + height / 2 + 1);
    }
    drawnTo = left + size;
    wasPicked = isPicked;
  }
  pen.globalAlpha = 1;
}

function drawTimeline() {
  const pen = penFor(byId("timeline"), timelineHeight);
  drawTimeGrid(pen, timelineHeight, true);
  for (const { top, title, row, name } of bands) {
    if (row) {
      drawText(pen, themeColor("faint"), fitText(pen, name, GUTTER - 16), 8, top + ROW_HEIGHT / 2);
      drawRow(pen, row, view, top, ROW_HEIGHT - 1);
      continue;
    }
    fillBox(pen, themeColor("band"), 0, top, GUTTER + plotWidth(), TITLE_HEIGHT);
    pen.save();
    pen.font = "600 12px Inter, system-ui, sans-serif";
    drawText(pen, themeColor("text"), title, 8, top + TITLE_HEIGHT / 2 + 1);
    pen.restore();
  }
}

function drawOverview() {
  const pen = penFor(byId("overview"), OVERVIEW_HEIGHT);
  const width = plotWidth();
  const rows = planes.flatMap((plane) => plane.tracks.flatMap((track) => track.rows.slice(0, 1)));
  const height = Math.min((OVERVIEW_HEIGHT - 8) / rows.length, 10);
  fillBox(pen, themeColor("band"), GUTTER, 0, width, OVERVIEW_HEIGHT);
  const top = (OVERVIEW_HEIGHT - height * rows.length) / 2;
  rows.forEach((row, i) => drawRow(pen, row, whole, top + i * height, height * 0.85));
  const left = xOf(view.start, whole, width);
  const size = Math.max(xOf(view.end, whole, width) - left - 1, 1);
  fillBox(pen, themeColor("chosen"), left, 0, size, OVERVIEW_HEIGHT);
  pen.strokeStyle = themeColor("accent");
  pen.strokeRect(left + 0.5, 0.5, size, OVERVIEW_HEIGHT - 1);
  const text = `${formatTime(view.end - view.start)} in view`;
  drawText(pen, themeColor("faint"), text, 8, OVERVIEW_HEIGHT / 2);
}

function spanAt(x, y) {
  const row = bands.find((band) => y >= band.top && y < band.top + ROW_HEIGHT)?.row;
  if (!row || x < GUTTER) return undefined;
  const find = (slack) => {
    const [from, to] = [timeAt(x - slack), timeAt(x + slack)];
    const span = row[firstWhere(row, (span) => span.end >= from)];
    return span?.start <= to ? span : undefined;
  };
  return find(0) ?? find(2);
}

function describeSpan({ label, start, end, bytes }) {
  const duration = Math.max(end - start, 1);
  const moved = bytes || label.bytes;
  return [
    label.name,
    [label.category, formatTime(end - start)],
    ["source", label.source],
    ["scope", label.scope],
    ["result", label.type],
    ["arithmetic", label.flops && `${formatFigure(label.flops / duration)} GFLOP/s`],
    ["data", moved && `${formatBytes(moved)}, ${formatFigure(moved / duration)} GB/s`],
    ["in all", label.count > 1 && `${formatCount(label.count)} times, ${formatTime(label.time)}`],
  ];
}

// `begin` gets the first x of a drag, and returns the function that gets the later ones.
function onDrag(canvas, begin) {
  let move = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    move = begin(event.offsetX);
  });
  canvas.addEventListener("pointermove", (event) => move?.(event.offsetX));
  canvas.addEventListener("lostpointercapture", () => (move = null));
}

function steerWith(canvas) {
  const pan = (pixels) => setView(timeAt(GUTTER + pixels), view.end - view.start);
  onDrag(canvas, (last) => (x) => {
    pan(last - x);
    last = x;
  });
  const onWheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) zoomView(Math.exp(clamp(event.deltaY, -40, 40) / 100), timeAt(event.offsetX));
    else pan(event.deltaX);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const zoom = { w: 0.7, s: 1 / 0.7 }[event.key];
    const pixels = { a: -100, d: 100, ArrowLeft: -100, ArrowRight: 100 }[event.key];
    if (zoom) zoomView(zoom);
    if (pixels) pan(pixels);
  });
}

function showRuns() {
  const runs = spans.filter((span) => isRun(span.label));
  if (runs.length) fitView(runs[0].start, greatest(runs, (span) => span.end));
}

function startTimeline() {
  const canvas = byId("timeline");
  steerWith(canvas);
  attachTip(canvas, (x, y) => spanAt(x, y) && describeSpan(spanAt(x, y)));
  canvas.addEventListener("dblclick", (event) => {
    const span = spanAt(event.offsetX, event.offsetY);
    if (span) fitView(span.start, span.end);
  });
  onDrag(byId("overview"), (first) => (x) => {
    const [from, to] = [timeAt(first, whole), timeAt(x, whole)];
    if (Math.abs(x - first) > 2) setView(Math.min(from, to), Math.abs(to - from));
  });
  byId("zoom-in").onclick = () => zoomView(0.5);
  byId("zoom-out").onclick = () => zoomView(2);
  byId("show-runs").onclick = showRuns;
  byId("show-all").onclick = () => fitView(whole.start, whole.end);
  for (const [category, hue] of Object.entries(HUES)) {
    if (!spans.some((span) => span.label.category === category)) continue;
    byId("legend").append(legendItem(`hsl(${hue} 58% 68%)`, category));
  }
  showRuns();
}

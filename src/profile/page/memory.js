// The bytes in use, over the range in view.

const MEMORY_HEIGHT = 150, MEMORY_MARGIN = 8;

// A program takes room for all its temporary values at once. This is how much of it they fill.
function liveSamples(plane) {
  const samples = plane.steps.map(({ start, label }) => ({ start, bytes: label.liveBytes }));
  for (const { label, end } of plane.tracks.flatMap((track) => track.rows[0] ?? [])) {
    if (isRun(label)) samples.push({ start: end, bytes: 0 });
  }
  return samples.sort((a, b) => a.start - b.start);
}

// A device has one hue. Its own memory is a line, what it uses of the host's a paler one, and its
// temporaries an area.
function seriesOf(plane, number) {
  const series = plane.tracks
    .filter((track) => track.samples.length)
    .map(({ name, samples }) => ({ name, samples, opacity: name.includes("host") ? 0.45 : 1 }));
  if (plane.steps.some((span) => span.label.liveBytes)) {
    const samples = liveSamples(plane);
    series.push({ name: "live temporaries", samples, opacity: 0.28, isArea: true });
  }
  return series.map(({ name, samples, opacity, isArea }) => ({
    name: `${plane.name} ${name}`,
    samples,
    isArea,
    color: `hsl(${222 + number * 137.5} 62% 56% / ${opacity})`,
    peak: greatest(samples, (sample) => sample.bytes),
  }));
}

const memorySeries = planes.filter((plane) => !plane.isHost).flatMap(seriesOf);

const bytesAt = (samples, time) =>
  samples[firstWhere(samples, (sample) => sample.start > time) - 1]?.bytes;

// The most that is in use within each pixel, so that no peak is too short to see.
function outline(samples, width, yOf) {
  const points = [];
  let next = firstWhere(samples, (sample) => sample.start > view.start);
  for (let x = 0; x < width; x++) {
    const end = view.start + ((x + 1) / width) * (view.end - view.start);
    let bytes = samples[next - 1]?.bytes ?? -1;
    for (; samples[next]?.start <= end; next++) bytes = Math.max(bytes, samples[next].bytes);
    if (bytes >= 0) points.push([GUTTER + x, yOf(bytes)], [GUTTER + x + 1, yOf(bytes)]);
  }
  return points;
}

function drawMemory() {
  if (!memorySeries.length) return;
  const pen = penFor(byId("memory"), MEMORY_HEIGHT);
  const width = plotWidth();
  const peak = Math.max(greatest(memorySeries, (series) => series.peak), 4);
  const step = roundStep(peak / byteUnit(peak).size / 4) * byteUnit(peak).size;
  const top = Math.ceil(peak / step) * step;
  const yOf = (bytes) => MEMORY_MARGIN + (1 - bytes / top) * (MEMORY_HEIGHT - 2 * MEMORY_MARGIN);
  drawTimeGrid(pen, MEMORY_HEIGHT, false);
  for (let bytes = 0; bytes <= top * 1.001; bytes += step) {
    const text = formatIn(byteUnit(peak), bytes);
    fillBox(pen, themeColor("rule"), GUTTER, Math.round(yOf(bytes)), width, 1);
    drawText(pen, themeColor("faint"), text, GUTTER - 8, yOf(bytes), "right");
  }
  pen.lineWidth = 1.5;
  for (const { samples, color, isArea } of memorySeries) {
    const points = outline(samples, width, yOf);
    if (!points.length) continue;
    if (isArea) points.push([points.at(-1)[0], yOf(0)], [points[0][0], yOf(0)]);
    drawLine(pen, isArea ? "transparent" : color, points);
    pen.fillStyle = color;
    if (isArea) pen.fill();
  }
}

function startMemory() {
  byId("memory-part").hidden = !memorySeries.length;
  for (const { color, name } of memorySeries) byId("memory-legend").append(legendItem(color, name));
  steerWith(byId("memory"));
  attachTip(byId("memory"), (x) => {
    const facts = memorySeries.map(({ name, samples }) => {
      const bytes = bytesAt(samples, timeAt(x));
      return [name, bytes !== undefined && formatBytes(bytes)];
    });
    return x >= GUTTER && [`At ${formatTime(timeAt(x))}`, ...facts];
  });
}

// The profile as objects, and what the views share. Times are in nanoseconds.

const data = JSON.parse(document.getElementById("data").textContent);

const planes = data.planes.map(([name, details]) => ({
  name: name.replace("/host:CPU", "host").replace(/^\/(device:CUSTOM:|device:|host:)/, ""),
  isHost: name.startsWith("/host:"),
  threads: details.threads,
  peakFlops: details.peak_teraflops_per_second * 1000,
  peakBytes: details.peak_hbm_bw_gigabytes_per_second,
  tracks: [],
  steps: [],
}));

const labels = data.labels.map(([plane, category, name, source, scope, type, ...figures]) => {
  const [flops, bytes, liveBytes, count, time, ownTime] = figures;
  return {
    plane: planes[plane],
    isStep: ["kernel", "loop", "collective"].includes(category),
    category, name, source, scope, type, flops, bytes, liveBytes, count, time, ownTime,
  };
});

// A track has a row of spans for each depth, or else samples of memory.
const tracks = data.tracks.map(([plane, name]) => {
  const track = { plane: planes[plane], name, rows: [], samples: [] };
  track.plane.tracks.push(track);
  return track;
});

const spans = [];
for (let i = 0, start = 0; i < data.spans.length; i += 6) {
  const [number, label, depth, gap, duration, bytes] = data.spans.slice(i, i + 6);
  start += gap;
  const span = { label: labels[label], start, end: start + duration, bytes };
  const track = tracks[number];
  if (span.label.category === "memory") {
    track.samples.push(span);
    continue;
  }
  (track.rows[depth] ??= []).push(span);
  if (span.label.isStep && span.label.category !== "loop") track.plane.steps.push(span);
  spans.push(span);
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const greatest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const isRun = (label) => label.category === "program" || label.category === "fragment";

// The index of the first item that passes a test which all later ones pass too.
function firstWhere(items, test) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const whole = { start: Math.min(0, spans[0]?.start ?? 0), end: Math.max(data.duration, 1) };
const view = { ...whole };
const focus = { labels: null, group: null }; // What a search or a click has picked out.

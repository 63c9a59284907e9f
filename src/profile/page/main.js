// The page's head, and the start of its views.

let isRedrawDue = false;

function redraw() {
  isRedrawDue = false;
  drawOverview();
  drawTimeline();
  drawMemory();
  drawRoofline();
}

function redrawSoon() {
  if (!isRedrawDue) requestAnimationFrame(redraw);
  isRedrawDue = true;
}

function fillSummary() {
  const total = (test, measure) => sum(labels.filter(test), measure);
  const timeOf = (category) => total((label) => label.category === category, (label) => label.time);
  const isCompilation = ({ category, name }) => category === "compile" && /^compile /.test(name);
  const kernelCount = total((label) => label.category === "kernel", (label) => label.count);
  const flops = total((label) => label.isStep, (label) => label.count * label.flops);
  const facts = [
    ["Recorded", data.duration, formatTime],
    ["Compiling", total(isCompilation, (label) => label.time), formatTime],
    ["Running, all devices", total(isRun, (label) => label.time), formatTime],
    ["In collectives", timeOf("collective"), formatTime],
    ["In transfers", timeOf("transfer"), formatTime],
    ["Kernels run", kernelCount, formatCount],
    ["GFLOP/s of a device", flops / costedTime, formatFigure],
    ["Peak memory", greatest(memorySeries, (series) => series.peak), formatBytes],
  ];
  for (const [name, value, format] of facts) {
    if (!value) continue;
    byId("summary").append(element("div", element("dt", name), element("dd", format(value))));
  }
}

const started = data.origin ? new Date(data.origin / 1e6).toLocaleString() : "";
const eventCount = `${formatCount(data.spans.length / 6)} events`;
byId("subtitle").textContent = [data.host, started, eventCount].filter(Boolean).join(" \u00b7 ");
for (const warning of data.warnings) byId("warnings").append(element("li", warning));
fillSummary();
startTimeline();
startMemory();
startCosts();
startRoofline();
addEventListener("resize", redrawSoon);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawSoon);
redraw();

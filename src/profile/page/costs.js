// The table of where the time went, and picking labels out.

const MOST_COST_ROWS = 200;

// Each gives the key of a label's group. A scope ends with the op's name, which is left off.
const GROUPINGS = {
  Lines: (label) => label.source,
  Scopes: (label) => label.scope.replace(/\/[^/]*$/, ""),
  Kernels: (label) => [label.name, label.type, shortSource(label.source)].join(" ").trim(),
};

const stepLabels = labels.filter((label) => label.isStep && label.count);
const costedLabels = stepLabels.length ? stepLabels : labels.filter((label) => label.time);
const costedTime = sum(costedLabels, (label) => label.ownTime);
let groups = [];

// The nanoseconds that a label's runs would take at the peak rates. NaN where those are not known.
function roofTimes({ plane, type, count, flops, bytes }) {
  const peakFlops = /^(f64|c128)/.test(type) ? plane.peakFlops / 2 : plane.peakFlops;
  return { arithmetic: (count * flops) / peakFlops, memory: (count * bytes) / plane.peakBytes };
}

function makeGroup(key, members, grouping) {
  members.sort((a, b) => b.ownTime - a.ownTime);
  const roofs = members.map(roofTimes);
  const names = [...new Set(members.map((label) => label.name))].slice(0, 5).join(", ");
  return {
    key,
    members,
    title: (grouping === "Lines" ? shortSource(key) : key) || "(not known)",
    subtitle: grouping === "Kernels" ? members[0].scope : names,
    time: Math.max(sum(members, (label) => label.ownTime), 1),
    count: sum(members, (label) => label.count),
    flops: sum(members, (label) => label.count * label.flops),
    bytes: sum(members, (label) => label.count * label.bytes),
    roofTime: sum(roofs, (roof) => Math.max(roof.arithmetic, roof.memory)),
    needsMemory: sum(roofs, (roof) => roof.memory - roof.arithmetic) > 0,
  };
}

function describeRoof({ roofTime, time, needsMemory }) {
  if (!(roofTime > 0)) return "";
  if (needsMemory && roofTime > time) return "in cache";
  return `${formatPercent(roofTime / time)} ${needsMemory ? "memory" : "compute"}`;
}

const formatRate = (amount, time) =>
  amount ? formatFigure(Number((amount / time).toFixed(2))) : "";

function costRow(group) {
  const share = group.time / Math.max(costedTime, 1);
  const bar = element("span");
  bar.className = "bar";
  bar.style.setProperty("--share", `${share * 100}%`);
  const cells = [
    [element("b", group.title), element("small", group.subtitle)],
    [formatTime(group.time)],
    [formatPercent(share), bar],
    [formatCount(group.count)],
    [formatRate(group.flops, group.time)],
    [formatRate(group.bytes, group.time)],
    [describeRoof(group)],
  ];
  const row = element("tr", ...cells.map((parts) => element("td", ...parts)));
  row.title = group.key;
  row.tabIndex = 0;
  row.onclick = () => toggleGroup(group);
  row.onkeydown = (event) => event.key === "Enter" && toggleGroup(group);
  return row;
}

function setFocus(members, group) {
  focus.labels = members && new Set(members);
  focus.group = group;
  for (const other of groups) other.row.classList.toggle("chosen", other === group);
  redrawSoon();
}

function toggleGroup(group) {
  byId("search").value = "";
  if (focus.group === group) setFocus(null, null);
  else setFocus(group.members, group);
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const matches = ({ name, source, scope }) =>
    `${name}\n${source}\n${scope}`.toLowerCase().includes(wanted);
  setFocus(wanted ? labels.filter(matches) : null, null);
}

function groupBy(grouping) {
  const members = new Map();
  for (const label of costedLabels) {
    const key = GROUPINGS[grouping](label);
    if (!members.has(key)) members.set(key, []);
    members.get(key).push(label);
  }
  groups = [...members].map(([key, list]) => makeGroup(key, list, grouping));
  groups = groups.sort((a, b) => b.time - a.time).slice(0, MOST_COST_ROWS);
  for (const group of groups) group.row = costRow(group);
  byId("costs").replaceChildren(...groups.map((group) => group.row));
  for (const button of byId("groupings").children) {
    button.setAttribute("aria-pressed", button.textContent === grouping);
  }
  search();
}

function startCosts() {
  for (const grouping of Object.keys(GROUPINGS)) {
    const button = element("button", grouping);
    button.onclick = () => groupBy(grouping);
    byId("groupings").append(button);
  }
  byId("search").oninput = search;
  byId("costs-note").textContent = stepLabels.length
    ? "Over the whole profile and all devices. A fused kernel counts for its dearest op, and a " +
      "loop for what its kernels leave. Click a row to find it in the timeline."
    : "No CPU kernels were recorded, so these are all the events, each with those inside it.";
  groupBy(costedLabels.some((label) => label.source) ? "Lines" : "Kernels");
}

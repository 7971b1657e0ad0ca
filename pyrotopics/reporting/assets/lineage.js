// Each topic's sources and descendants in one period. What is shown follows from the address alone.
const graph = data("graph");
const { periods, numTopics, words, documents } = graph;
const AT_FIRST = 4;
const into = words.map(() => []);
const outOf = words.map(() => []);
for (const [source, target, attention, lift, influence, numCitations, citations] of graph.edges) {
  const edge = { source, target, attention, lift, influence, numCitations, citations };
  into[target].push(edge);
  outOf[source].push(edge);
}

const topicOf = (node) => node % numTopics;
const placeOf = (node) => Math.floor(node / numTopics);
const periodOf = (node) => periods[placeOf(node)];
const addressOf = (node) => `#topic-${topicOf(node)}/${encodeURIComponent(periodOf(node))}`;
const nodesOf = (topic) => periods.map((_, period) => period * numTopics + topic);
const sectionOf = (node) => document.getElementById(`topic-${topicOf(node)}`);
const labelOf = (node) => element("bdi", {}, sectionOf(node).querySelector("h2 bdi").textContent);
const percent = (part) => (part < 0.0005 ? "<0.1%" : `${(100 * part).toFixed(1)}%`);
const caption = (text) => element("p", { className: "caption" }, text);

function card(node, heading, ...more) {
  const text = element("p", { dir: "auto" }, words[node]);
  const made = element("div", { className: "node" }, heading, text, ...more);
  made.style.setProperty("--topic", sectionOf(node).style.getPropertyValue("--topic"));
  return made;
}

function work(role, place) {
  const [title, year, doi] = documents[place];
  const href = `https://doi.org/${doi.split("/").map(encodeURIComponent).join("/")}`;
  const link = doi ? [" ", element("a", { href, rel: "noreferrer" }, `doi:${doi}`)] : [];
  return element("p", {}, `${role}: `, element("cite", { dir: "auto" }, title), ` (${year})`, ...link);
}

function citationsOf({ numCitations, citations }) {
  if (!numCitations) return graph.hasCitations ? element("small", {}, "no citation behind it") : "";
  const list = element("ol");
  const summary = element("summary", {}, counted(numCitations, "citation"));
  const details = element("details", {}, summary, list);
  if (citations.length < 2 * numCitations) {
    const held = `This page has room for the ${citations.length / 2} most typical.`;
    details.append(caption(`${held} Fit.edge_citations and citations.csv list them all.`));
  }
  const fill = () => {
    for (let at = 0; at < citations.length; at += 2) {
      list.append(element("li", {}, work("Citing", citations[at]), work("Cited", citations[at + 1])));
    }
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function neighbour(edge, end, measure) {
  const node = edge[end];
  const name = [`Topic ${topicOf(node)}, ${periodOf(node)}`, element("small", {}, labelOf(node))];
  const figures = `${measure} ${percent(edge[measure])} · lift ${edge.lift.toFixed(2)}`;
  const bySize = edge.lift < graph.minLift ? " · the source's size explains it" : "";
  const link = element("a", { href: addressOf(node) }, ...name);
  return card(node, link, element("small", {}, figures + bySize), citationsOf(edge));
}

// Why a side is empty, or how much of it is hidden.
function note(node, list, end, measure) {
  const isBack = end === "source";
  const numEdges = numTopics * graph[isBack ? "earlier" : "later"][placeOf(node)];
  if (placeOf(node) === (isBack ? 0 : periods.length - 1)) {
    return `This is the ${isBack ? "first" : "last"} period, so nothing ${isBack ? "precedes" : "follows"} it.`;
  }
  if (!numEdges) {
    return `No document lies within the ${counted(graph.window, "period")} ${isBack ? "before" : "after"} it.`;
  }
  if (!list.length) return "In this period the topic has no documents, or the fit gives it no link.";
  if (list.length === numEdges) return "These are all of its links.";
  const rest = 1 - list.reduce((sum, edge) => sum + edge[measure], 0);
  const hidden = counted(numEdges - list.length, "other link");
  return `Not shown: ${hidden}, with ${percent(rest)} of the ${measure} in all. None has more than the first above.`;
}

function side(name, node, list, end, measure) {
  const cards = list.sort((a, b) => b[measure] - a[measure]).map((e) => neighbour(e, end, measure));
  const later = cards.splice(AT_FIRST);
  if (later.length) {
    cards.push(element("details", {}, element("summary", {}, `and ${later.length} more`), ...later));
  }
  const last = caption(note(node, list, end, measure));
  return element("div", { className: end }, element("h4", {}, name), ...cards, last);
}

function busiest(topic) {
  const weight = (list) => list.reduce((sum, edge) => sum + 1 + edge.numCitations, 0.1);
  const merit = (node) => weight(into[node]) * weight(outOf[node]);
  return nodesOf(topic).reduce((best, node) => (merit(node) >= merit(best) ? node : best));
}

// The list of periods is made once, so that it keeps the focus while it is stepped through.
function makeExplorer(box) {
  const topic = +box.dataset.topic;
  const options = nodesOf(topic).map((node) => new Option(periodOf(node), node));
  const select = element("select", { ariaLabel: `Period of topic ${topic}` }, ...options);
  const link = () => new URL(addressOf(+select.value), location.href).href;
  const spelled = element("small");
  const copy = copyButton("Copy link", link, () => Object.assign(spelled, { textContent: link() }));
  const heading = element("b", {}, `Topic ${topic}: `, labelOf(topic));
  const here = card(topic, element("div", {}, heading, " ", select, " ", copy), spelled);
  const self = element("div", { className: "self", tabIndex: -1 }, element("h4", {}, "This topic"), here);
  const columns = element("div", {}, self);
  box.append(element("h3", {}, "Lineage"), columns);

  let shown = null;
  const show = (node = busiest(topic)) => {
    if (node === shown) return;
    select.value = shown = node;
    here.querySelector("p").textContent = words[node];
    spelled.textContent = "";
    while (self.nextSibling) self.nextSibling.remove();
    columns.append(
      side("Came from", node, into[node], "source", "attention"),
      side("Led to", node, outOf[node], "target", "influence"),
    );
  };
  select.addEventListener("change", () => {
    picked = select;
    location.hash = addressOf(+select.value);
  });
  return { topic, box, select, show };
}

// The period with this label, or that of several years which holds this year.
function find(period) {
  const holds = (label) => {
    const [, first, last] = label.match(/^(\d{3,4})-(\d{3,4})$/) ?? [];
    return +first <= +period && +period <= +last;
  };
  return periods.includes(period) ? periods.indexOf(period) : periods.findIndex(holds);
}

const explorers = [...document.querySelectorAll(".explorer")].map(makeExplorer);
let picked = null;

showPeriod = (topic, period) => {
  const own = period && explorers.find((explorer) => explorer.topic === topic);
  const place = own ? find(period) : -1;
  for (const other of explorers) other.show(other === own && place >= 0 ? place * numTopics + topic : undefined);
  const focus = own && picked === own.select ? picked : own?.box?.querySelector(".self");
  picked = null;
  if (!own) return null;
  if (place < 0) {
    const text = `There is no period “${period}” with documents, so this is ${periodOf(+own.select.value)}.`;
    own.box.firstChild.after(element("p", { className: "alert notice" }, text));
  }
  if (location.hash !== addressOf(+own.select.value)) replaceAddress(addressOf(+own.select.value));
  return [own.box, focus];
};
showPeriod(null, null);

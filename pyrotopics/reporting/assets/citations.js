// The citations behind each flow, which are listed when they are asked for. If a period is chosen,
// they are those in which this topic's own document lies in that period.
const { documents, edges } = data("citations");

function work(role, [title, period, doi]) {
  const href = `https://doi.org/${doi.split("/").map(encodeURIComponent).join("/")}`;
  const link = doi ? [" ", element("a", { href, rel: "noreferrer" }, `doi:${doi}`)] : [];
  return element("p", {}, `${role}: `, element("cite", { dir: "auto" }, title), ` (${period})`, ...link);
}

for (const details of document.querySelectorAll("details[data-edge]")) {
  const section = details.closest("section");
  const all = (edges[details.dataset.edge] ?? []).map((pair) => pair.map((place) => documents[place]));
  const own = details.closest("[data-end=source_topic]") ? 0 : 1;
  const [summary, total] = [details.firstElementChild, +details.dataset.count];

  const show = () => {
    const { period } = section.dataset;
    const pairs = all.filter((pair) => !period || pair[own][1] === period);
    summary.textContent = counted(total, "citation") + (period ? `, ${pairs.length} of them listed for ${period}` : "");
    details.replaceChildren(summary);
    if (!details.open) return;
    const items = pairs.map(([citing, cited]) => element("li", {}, work("Citing", citing), work("Cited", cited)));
    const held = `This page has room for the ${all.length} most typical. Fit.edge_citations and citations.csv list them all.`;
    details.append(element("ol", {}, ...items), all.length < total ? held : "");
  };
  details.addEventListener("toggle", show);
  section.addEventListener("period", show);
}

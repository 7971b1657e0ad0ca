// A topic's period. One that is pointed at shows its values beneath the curve. One that is chosen,
// by a click, the list or the address, also shows its words and goes into the topic's link.
const { periods, readouts } = data("curves");
const labels = periods.map(([, label]) => label);

// The period with this label, or that of several years which holds this year.
function find(period) {
  const holds = (label) => {
    const [, first, last] = label.match(/^(\d{3,4})-(\d{3,4})$/) ?? [];
    return +first <= +period && +period <= +last;
  };
  return labels.includes(period) ? period : labels.find(holds);
}

for (const figure of document.querySelectorAll("figure[data-topic]")) {
  const section = sections[figure.dataset.topic];
  const options = labels.map((label) => new Option(label));
  const select = element("select", { ariaLabel: "Period" }, new Option("All periods", ""), ...options);

  const read = (period) => {
    const place = labels.indexOf(period || figure.dataset.peak);
    const [share, rest] = readouts[figure.dataset.topic][place];
    figure.querySelector(".readout").replaceChildren(element("b", {}, `${labels[place]}: ${share}`), rest);
    const cursor = figure.querySelector(".cursor");
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${periods[place][0]}%`);
    cursor.removeAttribute("visibility");
  };

  const choose = (period) => {
    section.dataset.period = select.value = period;
    for (const row of section.querySelectorAll("tr[data-period]")) {
      row.classList.toggle("chosen", row.dataset.period === period);
    }
    read(period);
    replaceAddress(addressOf(section, period));
    section.dispatchEvent(new Event("period"));
  };

  const under = (event) => {
    const { left, width } = figure.querySelector(".plot").getBoundingClientRect();
    const distances = periods.map(([x]) => Math.abs(x - (100 * (event.clientX - left)) / width));
    return labels[distances.indexOf(Math.min(...distances))];
  };

  const plot = figure.querySelector(".plot");
  plot.addEventListener("pointermove", (event) => read(under(event)));
  plot.addEventListener("pointerleave", () => read(select.value));
  plot.addEventListener("click", (event) => choose(under(event)));
  plot.tabIndex = 0;
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = labels[labels.indexOf(select.value || figure.dataset.peak) + step];
    if (next && !event.altKey && !event.metaKey) choose(next);
  });
  select.addEventListener("change", () => choose(select.value));
  section.addEventListener("visit", ({ detail: period }) => {
    choose(find(period) ?? "");
    if (period && !find(period)) notify(section.firstElementChild, `There is no period “${period}” with documents.`);
  });
  section.querySelector(".tools").prepend(select);
  read();
}

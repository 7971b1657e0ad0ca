// The values of a curve, for the period that is touched, pointed at or reached by the arrow keys.
const { periods, unit, values } = data("curves");
const percent = (hundredths) => (hundredths < 5 ? "<0.1%" : `${(hundredths / 100).toFixed(1)}%`);

for (const figure of document.querySelectorAll("figure[data-topic]")) {
  const chart = figure.querySelector(".chart");
  const curve = values[figure.dataset.topic];
  let shown = curve.reduce((best, [share], place) => (share > curve[best][0] ? place : best), 0);

  const show = (place) => {
    shown = Math.max(0, Math.min(place, periods.length - 1));
    const [x, label, size, isPartial] = periods[shown];
    const [share, low, high] = curve[shown];
    const interval = low === null ? "no interval" : `${percent(low)} to ${percent(high)}`;
    figure.querySelector(".readout").replaceChildren(
      element("b", {}, `${label}: ${percent(share)}`),
      ` (${interval}) of ${counted(size, unit)}${isPartial ? ", a partial period" : ""}`,
    );
    const cursor = chart.querySelector(".cursor");
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${x}%`);
    cursor.removeAttribute("visibility");
  };

  const point = (event) => {
    const { left, width } = figure.querySelector(".plot").getBoundingClientRect();
    const x = (100 * (event.clientX - left)) / width;
    const distances = periods.map(([own]) => Math.abs(own - x));
    show(distances.indexOf(Math.min(...distances)));
  };

  figure.tabIndex = 0;
  figure.addEventListener("pointerdown", point);
  figure.addEventListener("pointermove", point);
  figure.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.altKey && !event.metaKey) show(shown + step);
  });
  figure.querySelector("figcaption").append(" Touch or point at the curve for a period's values.");
  show(shown);
}

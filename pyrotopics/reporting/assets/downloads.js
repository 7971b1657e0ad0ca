// A topic's curve as PNG, SVG and CSV. The picture is the page's own, at a fixed size and with
// plain coordinates, since programs for slides draw neither nested pictures nor percentages.
const { tables } = data("curves");
const [WIDTH, LEFT, INNER, PNG_SCALE] = [720, 56, 640, 3];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The shapes of a chart whose coordinates are per cent, moved into this strip of the picture.
function placed(chart, top, height) {
  const x = (part) => +(LEFT + (INNER * parseFloat(part)) / 100).toFixed(1);
  const y = (part) => +(top + (height * parseFloat(part)) / 100).toFixed(1);
  const group = shape("g", { fill: "#5c6670", "font-size": 13 }, ...chart.cloneNode(true).children);
  group.querySelector(".cursor")?.remove();
  group.querySelectorAll("svg").forEach((inner) => inner.replaceWith(...inner.children));
  for (const part of group.querySelectorAll("*")) {
    part.removeAttribute("vector-effect");
    for (const attribute of part.attributes) {
      const { name, value } = attribute;
      if (name === "d") attribute.value = value.replace(/([-\d.]+),([-\d.]+)/g, (_, a, b) => `${x(a)},${y(b)}`);
      else if (value.endsWith("%")) attribute.value = (name.includes("x") ? x : y)(value);
    }
  }
  return group;
}

// The verdict as the opening of a sentence, such as "▲ rose, robust".
function finding(course) {
  const [claim, tag, why] = [".claim", ".tag", ".why"].map((part) => course.querySelector(part)?.textContent);
  if (!claim) return tag === "unclear" ? "No clear change" : "Not tested";
  return `${claim}, ${tag}${why ? ` ${why}` : ""}`;
}

function picture(section) {
  const text = (selector) => section.querySelector(selector).textContent.replace(/\s+/g, " ").trim();
  const lines = (words, most) => words.match(new RegExp(`\\S.{0,${most}}(?= |$)|\\S{1,${most}}`, "gu"));
  const written = (rows, top, size, fill) =>
    rows.map((row, n) => shape("text", { x: 16, y: top + 1.3 * size * n, "font-size": size, fill }, row));
  const title = lines(`Topic ${text(".badge")}: ${text("h2 bdi")}`, 60);
  const claim = lines(`${finding(section.querySelector("p.course"))}. ${text(".account")}`, 92);
  const caption = section.querySelector("figcaption").cloneNode(true);
  caption.querySelector(".why")?.remove();
  const notes = lines(`${text("figure h3")}. ${caption.textContent.replace(/\s+/g, " ").trim()}`, 108);
  const top = 28 + 24 * title.length + 17 * claim.length;
  const height = Math.ceil(top + 335 + 14.3 * notes.length);
  const size = { width: WIDTH, height, viewBox: `0 0 ${WIDTH} ${height}` };
  return shape(
    "svg",
    { ...size, "font-family": "Helvetica, Arial, sans-serif" },
    shape("rect", { width: WIDTH, height, fill: "white" }),
    ...written(title, 28, 18, "#1d2228"),
    ...written(claim, 26 + 24 * title.length, 13, "#1d2228"),
    placed(section.querySelector(".chart"), top, 250),
    placed(section.querySelector(".counts"), top + 260, 30),
    ...written(notes, top + 332, 11, "#5c6670"),
  );
}

const svg = (section) => new XMLSerializer().serializeToString(picture(section));

async function png(section) {
  const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svg(section))}` });
  await image.decode();
  const canvas = element("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

for (const figure of document.querySelectorAll("figure[data-topic]")) {
  const section = sections[figure.dataset.topic];
  const csv = () => `\ufeff${tables[figure.dataset.topic]}`;
  const buttons = Object.entries({ png, svg, csv }).map(([suffix, make]) =>
    button(suffix.toUpperCase(), async () => {
      const href = URL.createObjectURL(new Blob([await make(section)]));
      element("a", { href, download: `${section.id}.${suffix}` }).click();
    }),
  );
  figure.append(element("p", { className: "tools" }, "Download", ...buttons));
}

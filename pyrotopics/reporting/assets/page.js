// What the other scripts share, and the addresses of topics: "#topic-3" or "#topic-3/2015".
// Text from the corpus only ever enters the page as text nodes.
const data = (id) => JSON.parse(document.getElementById(id).textContent);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const sections = [...document.querySelectorAll("section.topic")];
// A link names its report, since another report has other topics under the same numbers.
const { report } = document.body.dataset;
const isOfAnother = (query) => (new URLSearchParams(query).get("report") ?? report) !== report;
const ANOTHER = "That link is from another report, whose topics are numbered differently.";
// A link in a sentence takes the punctuation after it along.
const trimmed = (link) => link.replace(/[.,;:!?)\]>"'”’]+$/, "");
const addressOf = (section, period) => `#${section.id}${period ? `/${encodeURIComponent(period)}` : ""}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(name, onclick) {
  return element("button", { type: "button", className: "tool", ariaLive: "polite", onclick }, name);
}

function replaceAddress(address, state = history.state) {
  try {
    history.replaceState(state, "", address);
  } catch {
    // A preview in a mail program may have no address of its own.
  }
}

// `shown` returns an element with the text, which is selected if the browser will not copy.
function copyButton(name, shown) {
  const made = button(name, async () => {
    const source = shown();
    const isCopied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
    if (!isCopied) getSelection().selectAllChildren(source);
    made.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected; now copy it";
    setTimeout(() => (made.textContent = name), 3000);
  });
  return made;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function notify(place, ...text) {
  document.querySelector(".notice")?.remove();
  place.after(element("p", { className: "notice" }, ...text));
}

// The path of a file on disk is of no use to a colleague, so its link starts at the file's name.
function showLink(section) {
  const isOnline = location.protocol.startsWith("http");
  const start = isOnline ? location.origin + location.pathname : location.pathname.split("/").pop();
  const link = element("code", {}, `${start}?report=${report}${addressOf(section, section.dataset.period)}`);
  const advice = isOnline ? "" : " A colleague who has this file can paste that into its search box.";
  notify(section.firstElementChild, link, advice);
  return link;
}

// The address's topic gets the event "visit", with the period that the address names.
function followAddress() {
  document.querySelector(".notice")?.remove();
  const [, topic, period] = trimmed(decoded(location.hash)).match(/^#topic-(\d+)(?:\/(.*))?$/s) ?? [];
  if (!topic) return;
  const isForeign = isOfAnother(location.search);
  const section = isForeign ? undefined : sections[+topic];
  if (isForeign) remember("report", "");
  if (section) section.dispatchEvent(new CustomEvent("visit", { detail: period, bubbles: !isReturn }));
  else notify(document.getElementById("matches"), isForeign ? ANOTHER : `There is no topic ${topic}.`);
  if (isReturn) return;
  (section ?? document.getElementById("topics")).scrollIntoView();
  section?.querySelector("h2").focus({ preventScroll: true });
}

function remember(name, value) {
  const address = new URL(location.href);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  replaceAddress(address);
}

// Each entry of the history keeps the place that was being read. The browser's own memory of it
// would not do, since a search or an order comes back with the entry and moves everything.
let isReturn = Boolean(history.state);
let scrolling;
const keepPlace = () => replaceAddress(location.href, { top: scrollY });
const returnToPlace = () => history.state && scrollTo({ top: history.state.top, behavior: "instant" });
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepPlace, 200);
});
addEventListener("popstate", (event) => {
  clearTimeout(scrolling);
  isReturn = Boolean(event.state);
  if (isReturn) setTimeout(returnToPlace);
});
for (const name of ["hashchange", "load"]) {
  addEventListener(name, () => {
    followAddress();
    if (isReturn) returnToPlace();
    isReturn = false;
  });
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link) return;
  keepPlace();
  isReturn = false;
  // No hashchange fires for a link to the present address.
  if (link.href === location.href) followAddress();
});

for (const section of sections) {
  section.querySelector(".tools").append(copyButton("Copy link", () => showLink(section)));
}
const methods = document.getElementById("methods-text");
methods.after(copyButton("Copy this paragraph", () => methods));

// Paper has nothing to click, so every folded finding is opened for it.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not(.minor, [open])");
  closed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});

// What the other scripts share, and the addresses of topics: "#topic-3" or "#topic-3/2015".
// Text from the corpus only ever enters the page as text nodes.
const data = (id) => JSON.parse(document.getElementById(id).textContent);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const sections = [...document.querySelectorAll("section.topic")];
const addressOf = (section, period) => `#${section.id}${period ? `/${encodeURIComponent(period)}` : ""}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(name, onclick) {
  return element("button", { type: "button", className: "tool", ariaLive: "polite", onclick }, name);
}

function replaceAddress(address) {
  try {
    history.replaceState(null, "", address);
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
  const link = element("code", {}, start + addressOf(section, section.dataset.period));
  const advice = isOnline ? "" : " A colleague who has this file can paste that into its search box.";
  notify(section.firstElementChild, link, advice);
  return link;
}

// The address's topic gets the event "visit", with the period that the address names.
function followAddress() {
  document.querySelector(".notice")?.remove();
  const [, topic, period] = decoded(location.hash).match(/^#topic-(\d+)(?:\/(.*))?$/s) ?? [];
  if (!topic) return;
  const section = sections[+topic];
  if (section) section.dispatchEvent(new CustomEvent("visit", { detail: period, bubbles: true }));
  else notify(document.getElementById("matches"), `There is no topic ${topic}.`);
  (section ?? document.getElementById("topics")).scrollIntoView();
  section?.querySelector("h2").focus({ preventScroll: true });
}

addEventListener("hashchange", followAddress);
addEventListener("load", followAddress);
document.addEventListener("click", (event) => {
  // No hashchange fires for a link to the present address.
  if (event.target.closest("a")?.href === location.href) followAddress();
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

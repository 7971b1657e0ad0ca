// What the other scripts share, and the addresses of topics: "#topic-3" or "#topic-3/2015".
// Text from the corpus only ever enters the page as text nodes.
const data = (id) => JSON.parse(document.getElementById(id).textContent);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function replaceAddress(address) {
  try {
    history.replaceState(null, "", address);
  } catch {
    // A preview in a mail program may have no address of its own.
  }
}

function copyButton(name, text, shown) {
  const button = element("button", { type: "button", className: "copy", ariaLive: "polite" }, name);
  button.addEventListener("click", async () => {
    const isCopied = await navigator.clipboard?.writeText(text()).then(() => true, () => false);
    if (!isCopied) getSelection().selectAllChildren(shown());
    button.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected; now copy it";
    setTimeout(() => (button.textContent = name), 3000);
  });
  return button;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// A script that can show a topic in one period replaces this. It is told of every new address,
// and returns the elements to scroll to and to focus, if it has any.
let showPeriod = () => null;

function goTo(target, heading = target) {
  target.scrollIntoView();
  heading.focus({ preventScroll: true });
}

function followAddress() {
  document.querySelector(".notice")?.remove();
  const [, topic, period] = decoded(location.hash).match(/^#topic-(\d+)(?:\/(.*))?$/s) ?? [];
  const section = topic && document.getElementById(`topic-${+topic}`);
  const place = showPeriod(section ? +topic : null, period || null);
  if (place) goTo(...place);
  else if (section) goTo(section, section.querySelector("h2"));
  else if (topic) {
    const notice = element("p", { className: "alert notice" }, `There is no topic ${topic}.`);
    document.getElementById("topics").prepend(notice);
    goTo(notice);
  }
}

addEventListener("hashchange", followAddress);
addEventListener("load", followAddress);
document.addEventListener("click", (event) => {
  // No hashchange fires for a link to the present address.
  if (event.target.closest("a")?.href === location.href) followAddress();
});

const methods = document.getElementById("methods-text");
methods.after(copyButton("Copy this paragraph", () => methods.textContent, () => methods));

// On a phone the bar of sections may take two lines, and what sticks beneath it must know.
const nav = document.querySelector("nav");
new ResizeObserver(() => document.body.style.setProperty("--nav", `${nav.offsetHeight}px`)).observe(nav);

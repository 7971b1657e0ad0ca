// Search and sort for the table of topics. Both are kept in the address, as "?sort=-change&q=war".
const table = document.getElementById("topic-table");
const search = document.getElementById("search");
const rows = [...table.tBodies[0].rows];
const headers = [...table.querySelectorAll("th[data-name]")];

const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const wordsOf = (text) => fold(text).match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const stem = (word) => word.replace(/(?<=..)(ies|y)$/, "i").replace(/(?<=...)(es|e|(?<!s)s)$/, "");
const STANDING = /^(.*?)\b(not\W+robust|not\W+tested|robust|unclear)\b(.*)$/s;
const isUnspaced = (word) => /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u.test(word);

// A row is found by its label, by its course and its standing, and by its topic's words in any period.
const entries = rows.map((row) => {
  const section = sections[row.dataset.topic];
  const parts = [...row.querySelectorAll("a, .course .claim"), ...section.querySelectorAll(".words, .periods td")];
  const text = parts.map((part) => part.textContent).join(" ");
  const words = [...new Set(wordsOf(text))];
  const standing = row.querySelector(".course .tag")?.textContent;
  return { row, section, standing, text: fold(text), words, stems: new Set(words.map(stem)) };
});

function has({ row, text, words, stems }, term) {
  if (isUnspaced(term)) return text.includes(term);
  if (/^\d+$/.test(term)) return term === row.dataset.topic || words.includes(term);
  return stems.has(stem(term)) || words.some((word) => word.startsWith(term));
}

function filter() {
  const query = fold(search.value).trim();
  const number = query.match(/^["'“]?(?:topic|#)[\s#:-]*(\d+)["'”]?$/)?.[1];
  const [, before, standing, after] = query.match(STANDING) ?? [];
  const isStanding = standing && entries.some((entry) => entry.standing);
  const terms = wordsOf(isStanding ? `${before} ${after}` : query);
  const matches = (entry) => {
    if (number) return +entry.row.dataset.topic === +number;
    if (isStanding) return entry.standing === standing.replace(/\W+/, " ") && terms.every((term) => has(entry, term));
    return terms.length ? terms.every((term) => has(entry, term)) : entry.text.includes(query);
  };
  let found = entries.filter(matches);
  let message = `The table and the sections beneath it show ${found.length} of ${rows.length} topics.`;
  if (!found.length && number) {
    message = `There is no topic ${number}. The topics are 0 to ${rows.length - 1}.`;
  } else if (!found.length && !isStanding) {
    found = entries.filter((entry) => terms.some((term) => has(entry, term)));
    message = `No topic has “${search.value.trim()}” in its label or among the words listed here.`;
    if (found.length) message += " These have a part of it.";
  }
  for (const entry of entries) {
    for (const part of [entry.row, entry.section]) part.classList.toggle("missed", !found.includes(entry));
  }
  const all = button("Show all", () => searchFor(""));
  document.getElementById("matches").replaceChildren(...(query ? [message, " ", all] : []));
}

function searchFor(text) {
  if (search.value !== text) search.value = text;
  filter();
  remember("q", text);
}

function compare(first, second) {
  if ("value" in first.dataset) return first.dataset.value - second.dataset.value;
  return first.textContent.localeCompare(second.textContent);
}

function sort(order) {
  const header = headers.find((own) => own.dataset.name === order.replace(/^-/, "")) ?? headers[0];
  const sign = order.startsWith("-") ? -1 : 1;
  const column = header.cellIndex;
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const sorted = [...rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
  table.tBodies[0].append(...sorted);
}

function restore() {
  const parameters = new URLSearchParams(location.search);
  search.value = parameters.get("q") ?? "";
  sort(parameters.get("sort") ?? "");
  filter();
}

for (const header of headers) {
  header.addEventListener("click", () => {
    const reversed = { ascending: "descending", descending: "ascending" };
    const direction = reversed[header.getAttribute("aria-sort")] ?? header.dataset.first;
    const order = (direction === "ascending" ? "" : "-") + header.dataset.name;
    sort(order);
    remember("sort", order);
  });
}
search.hidden = false;
search.addEventListener("input", () => {
  const [, query, hash] = search.value.match(/(?:\.html?|\/)(\?[^#\s]*)?(#topic-\d+\S*)/i) ?? [];
  document.querySelector(".notice")?.remove();
  searchFor(hash ? "" : search.value);
  if (!hash) return;
  keepPlace();
  isReturn = false;
  if (isOfAnother(query)) notify(document.getElementById("matches"), ANOTHER);
  else if (trimmed(hash) === location.hash) followAddress();
  else location.hash = trimmed(hash);
});
addEventListener("visit", (event) => event.target.matches(".missed") && searchFor(""));
addEventListener("popstate", restore);
restore();

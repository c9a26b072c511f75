"use strict";
// Search and sorting. Rows are only moved, never built from text, so labels stay text.
const STEP = 100;
const collator = new Intl.Collator(undefined, { numeric: true });
const count = (n) => n.toLocaleString("en");
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function figureIn(text) {
  const value = parseFloat(text.replace(/[,<>]/g, "").replace("inf", "Infinity"));
  return value + (text[0] === ">" ? 0.01 : text[0] === "<" ? -0.01 : 0);
}

// Blank and undefined cells come last, either way.
function sorted(rows, column, isText, sign) {
  const keyed = rows.map((row) => {
    const text = row.cells[column].textContent;
    const key = isText ? text : figureIn(text);
    return { row, key, blank: key === "" || Number.isNaN(key) };
  });
  const compare = isText ? collator.compare : (a, b) => (a > b) - (a < b);
  keyed.sort((a, b) => a.blank - b.blank || sign * compare(a.key, b.key));
  return keyed.map(({ row }) => row);
}

// The row of that very name, then rows with the words in their name, then those that mention them.
// A word that is an image's name, as 12 is in 12/11, keeps to that image.
function matching(rows, query, textColumns) {
  const texts = rows.map((row) => textColumns.map((at) => row.cells[at].textContent.toLowerCase()));
  const tests = query.split(/\s+/).map((word) => {
    const image = word.replace(/\/?$/, "/");
    const isImage = texts.some(([name]) => name.startsWith(image));
    return (cells) => (isImage ? cells[0].startsWith(image) : cells.some((c) => c.includes(word)));
  });
  const holds = (cells) => tests.every((test) => test(cells));
  const tiers = [[], [], []];
  texts.forEach((cells, place) => {
    const tier = [cells[0] === query, holds(cells.slice(0, 1)), holds(cells)].indexOf(true);
    tiers[tier]?.push(rows[place]);
  });
  return tiers.flat();
}

function enliven(section) {
  const [table, others] = section.querySelectorAll("table");
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const textColumns = headers.filter((th) => th.matches(".dm-text")).map((th) => th.cellIndex);
  const listed = [...body.rows, ...(others?.tBodies[0].rows ?? [])];
  const atFirst = body.rows.length;
  let ordered = listed;
  let limit = atFirst;

  const search = make("input", { type: "search", placeholder: "Search" });
  search.setAttribute("aria-label", `Search ${section.querySelector("h2").textContent}`);
  const status = make("output");
  const more = make("button", { className: "more" });

  function show() {
    const query = search.value.trim().toLowerCase();
    const found = query ? matching(ordered, query, textColumns) : ordered;
    body.replaceChildren(...found.slice(0, limit));
    const shown = `Showing ${count(body.rows.length)} of ${count(found.length)}`;
    status.value = found.length ? shown + (query ? " that match" : "") : "Nothing matches";
    more.hidden = found.length <= limit;
    more.textContent = `Show ${count(Math.min(STEP, found.length - limit))} more`;
  }

  search.addEventListener("input", () => {
    limit = atFirst;
    show();
  });
  more.addEventListener("click", () => {
    limit += STEP;
    show();
  });
  for (const header of headers) {
    const button = make("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const before = header.getAttribute("aria-sort");
      const sign = { null: 1, ascending: -1, descending: 0 }[before];
      for (const other of headers) other.removeAttribute("aria-sort");
      if (sign) header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      ordered = sign ? sorted(listed, header.cellIndex, header.matches(".dm-text"), sign) : listed;
      show();
    });
  }
  if (others) {
    const tools = make("div", { className: "tools" });
    tools.append(search, status);
    table.parentElement.before(tools);
    section.querySelector(".others").replaceWith(more);
    section.querySelector(".shown").remove();
    show();
  }
}

function hintAtScrolling(frame) {
  const hint = make("p", { className: "scroll-hint", textContent: "Scroll for more columns →" });
  frame.before(hint);
  const update = () => (hint.hidden = frame.scrollWidth <= frame.clientWidth + 1);
  const observer = new ResizeObserver(update);
  observer.observe(frame);
  observer.observe(frame.firstChild);
}

document.querySelectorAll("section.listing").forEach(enliven);
document.querySelectorAll(".dm-scroll").forEach(hintAtScrolling);

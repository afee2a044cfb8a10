// Long lists: reading their rows, searching them, and drawing only what is looked at.

/** The rows of a table that `packed` in pages.py wrote. What is missing is undefined. */
function rowsOf(table) {
  const columns = Object.entries(table);
  const [, firstPlaces] = columns[0][1];
  return firstPlaces.map((_, at) => {
    const row = {};
    for (const [name, [values, places]] of columns) row[name] = values[places[at]];
    return row;
  });
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** A pattern for the text as it is written, whatever white space parts its words. */
const literal = (text) =>
  text
    .trim()
    .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
    .replace(/\s+/g, "\\s+");

/** One pattern for each word of a query, which must begin a word, and for each "quoted phrase", which must be whole. */
function patternsOf(query) {
  return [...query.matchAll(/["“]([^"“”]+)["”]|[^\s"“”]+/g)].flatMap(([word, phrase]) => {
    const wanted = (phrase ?? word).trim();
    const opening = /^\w/.test(wanted) ? "\\b" : "";
    const closing = phrase && /\w$/.test(wanted) ? "\\b" : "";
    return wanted ? new RegExp(opening + literal(wanted) + closing, "gi") : [];
  });
}

const hasAll = (patterns, ...texts) => patterns.every((pattern) => texts.some((text) => text?.search(pattern) >= 0));

function hitsIn(text, patterns) {
  const hits = patterns.flatMap((pattern) => [...text.matchAll(pattern)]);
  return hits.map((hit) => ({ start: hit.index, end: hit.index + hit[0].length, kind: "hit" }));
}

/** Draws `step` items, and a button that draws as many more. */
function showList(box, items, draw, step, whenEmpty) {
  let shown = 0;
  const more = element("button.more", { onclick: grow });
  function grow() {
    more.before(...items.slice(shown, shown + step).map(draw));
    shown += step;
    more.hidden = shown >= items.length;
    fill(more, `Show more (${(items.length - shown).toLocaleString("en")} left)`);
  }
  fill(box, !items.length && muted(whenEmpty), more);
  grow();
}

/** A row that draws its body when it is first opened. */
function foldingRow(className, summary, drawBody, isOpen) {
  const row = element("details.entry", { className }, element("summary", summary));
  function drawOnce() {
    if (row.childElementCount > 1) return;
    row.append(drawBody());
    // A note can be scrolled only once it is laid out.
    requestAnimationFrame(() => {
      const first = row.querySelector(".note mark.hit, .note mark.chosen");
      if (first) first.parentElement.scrollTop = first.offsetTop - first.parentElement.clientHeight / 3;
    });
  }
  row.ontoggle = row.firstChild.onclick = drawOnce;
  if (isOpen) {
    row.open = true;
    drawOnce();
  }
  return row;
}

/** Redraws, and gives the keyboard's focus back to the control that has the same id. */
function keepingFocus(redraw) {
  const { id } = document.activeElement;
  redraw();
  if (id) $(id)?.focus({ preventScroll: true });
}

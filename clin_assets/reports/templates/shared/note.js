// A note with its evidence marked, and links to that evidence. A span is { start, end, kind, title }.

/** Python counts an emoji as one character and JavaScript as two, so offsets from Python pass through here. */
function spanMaker(text) {
  const offsets = [0];
  for (const letter of text) offsets.push(offsets.at(-1) + letter.length);
  return ({ start, end, kind, name }) =>
    start == null || end == null ? null : { start: offsets[start], end: offsets[end], kind, title: name };
}

/** Fills `box` with the text. Where spans overlap, the shortest gives the colour, and of equals the first. */
function showNote(box, text, spans) {
  const waiting = spans
    .filter(Boolean)
    .sort((a, b) => a.start - b.start)
    .reverse();
  const ends = waiting.flatMap(({ start, end }) => [start, end]);
  const cuts = [...new Set([0, ...ends, text.length])].sort((a, b) => a - b);
  const pieces = new DocumentFragment();
  let covering = [];
  for (const [at, start] of cuts.slice(0, -1).entries()) {
    while (waiting.at(-1)?.start <= start) covering.push(waiting.pop());
    covering = covering.filter(({ end }) => end > start).sort((a, b) => a.end - a.start - (b.end - b.start));
    const piece = text.slice(start, cuts[at + 1]);
    const title = [...new Set(covering.map((span) => span.title).filter(Boolean))].join("; ");
    pieces.append(covering.length ? element("mark", { className: covering[0].kind, title, start }, piece) : piece);
  }
  return fill(box, pieces);
}

const noteBox = (text) => element("div.note", { tabIndex: 0 }, text);

/** Outlines the span, and scrolls the note, but not the page, to it. */
function choose(box, span) {
  const marks = [...box.querySelectorAll("mark")];
  for (const mark of marks) mark.classList.toggle("chosen", span.start <= mark.start && mark.start < span.end);
  const first = box.querySelector(".chosen");
  if (first) box.scrollTop = first.offsetTop - box.clientHeight / 2;
}

function evidenceLink(box, span, text) {
  const onclick = (event) => {
    event.preventDefault();
    choose(box, span);
    box.scrollIntoView({ block: "nearest" });
  };
  return element("a", { href: "#", onclick }, text);
}

// The filters, and the two lists that follow them.

const NOTES_AT_A_TIME = 25;
const CONCEPTS_AT_A_TIME = 50;

const chosen = new Set();
let shown = notes;

const conceptsOf = (note) => ($("principal").checked ? note.principals : note.concepts);
const isUnread = (note) => note.status !== "done";

function showNotes() {
  const patterns = patternsOf($("search").value);
  const hasChosen = (note) =>
    [...chosen].every((concept) => (concept.kind === "diagnosis" ? conceptsOf(note) : note.concepts).has(concept));
  shown = notes.filter(
    (note) => hasChosen(note) && (!$("unread").checked || isUnread(note)) && hasAll(patterns, note.keywords, note.text),
  );
  const all = counted(notes.length, "note");
  fill($("count"), shown.length === notes.length ? all : `${shown.length.toLocaleString("en")} of ${all}`);
  const chip = (concept) =>
    element(
      "button",
      { title: "Remove this filter", onclick: () => toggle(concept) },
      `${concept.code ?? ""} ${concept.name} ✕`,
    );
  fill($("chosen"), [...chosen].map(chip));
  const row = (note) => noteRow(note, patterns, chosen, note === shown[0] && shown.length <= NOTES_AT_A_TIME);
  showList($("notes"), shown, row, NOTES_AT_A_TIME, "No note matches.");
  showConcepts();
}

function showConcepts() {
  const patterns = patternsOf($("narrow").value);
  const wanted = $("kinds").elements.kind.value;
  const counts = countConcepts(shown, conceptsOf).filter(
    ([{ kind, name, code }]) => (!wanted || kind === wanted) && hasAll(patterns, name, code, code?.replace(".", "")),
  );
  showList($("concepts"), counts, conceptButton, CONCEPTS_AT_A_TIME, "None in these notes.");
  $("concepts").scrollTop = 0;
}

function conceptButton([concept, count]) {
  const { id, kind, system, code, name } = concept;
  const mark = (text) => element("mark", { className: kind, title: system ?? kind }, text);
  return element(
    "button",
    { id: `concept-${id}`, className: "choice", ariaPressed: chosen.has(concept), onclick: () => toggle(concept) },
    element("span", code ? [mark(element("code", code)), " ", name] : mark(name)),
    element("b", { title: counted(count, "note") }, count.toLocaleString("en")),
  );
}

function toggle(concept) {
  if (!chosen.delete(concept)) chosen.add(concept);
  keepingFocus(showNotes);
}

const unread = notes.filter(isUnread).length;
$("unread-label").hidden = !unread;
fill($("unread-count"), `${unread} not fully read`);
$("principal").parentElement.hidden = !notes.some((note) => note.principals.size);
$("search").oninput = $("principal").onchange = $("unread").onchange = showNotes;
$("narrow").oninput = $("kinds").onchange = showConcepts;
showNotes();

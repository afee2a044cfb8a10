// If a local file opens its storage before Chromium's main process has seen it load, the storage reads as empty and
// silently keeps nothing. Any reply from that process shows that it has.
await Promise.allSettled([navigator.storage?.persisted()]);

const { review, tasks, suggestions } = JSON.parse(document.getElementById("content").textContent);
const STORE = `clin-assets-review-${review}`;
const HEADINGS = { diagnosis: "Diagnoses", procedure: "Procedures", medication: "Medications" };
const QUESTIONS = {
  completeness: "Did the program find all that matters in the note?",
  normalization: "Are its names and codes the right standard ones?",
  plausibility: "Does what it found make clinical sense for this patient?",
};
const SCALE = ["very poor", "poor", "fair", "good", "excellent"];

const $ = (id) => document.getElementById(id);
const form = $("add").elements;
const words = (text) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Each reviewer's answers are stored apart, so that two who share a computer do not see each other's.
let everyone = stored() ?? [];
let reviewer = everyone.length === 1 ? everyone[0].reviewer : null;
let place = mine()?.place ?? 0;

function stored() {
  try {
    return JSON.parse(localStorage.getItem(STORE));
  } catch {
    return null;
  }
}

function save() {
  try {
    localStorage.setItem(STORE, JSON.stringify(everyone));
    $("unsaved").hidden = true;
  } catch {
    $("unsaved").hidden = false;
  }
}

function mine() {
  return everyone.find((one) => one.reviewer.toLowerCase() === reviewer?.toLowerCase());
}

function answer() {
  const items = tasks[place].findings.map(({ tied }, finding) => ({ finding, verdict: null, tied }));
  return (mine().notes[place] ??= { finished: false, ratings: {}, items });
}

const ranks = () => tasks[place].kinds[0] === "term";
const isAdded = (item) => typeof item.finding !== "number";
const findingOf = (item) => (isAdded(item) ? item.finding : tasks[place].findings[item.finding]);

function change(edit) {
  edit(answer());
  answer().finished &&= !missing();
  save();
  showAnswer();
}

function missing() {
  const undecided = answer().items.filter((item) => !item.verdict).length;
  const unrated = tasks[place].dimensions.filter((name) => !answer().ratings[name]);
  return [undecided && `accept or reject ${undecided} more`, unrated.length && `rate ${unrated.join(", ")}`]
    .filter(Boolean)
    .join("; ");
}

function go(to) {
  place = mine().place = to;
  save();
  show();
  if ($("work").getBoundingClientRect().top < 0) $("work").scrollIntoView();
}

function signIn(name) {
  reviewer = name;
  if (!mine()) everyone.push({ reviewer, place: 0, notes: {} });
  go(mine().place);
}

function show() {
  $("welcome").hidden = Boolean(mine());
  $("work").hidden = !mine();
  $("reviewers").replaceChildren(
    ...everyone.map((one) => element("button", { onclick: () => signIn(one.reviewer) }, `Continue as ${one.reviewer}`)),
  );
  if (!mine()) return;
  $("reviewer").textContent = mine().reviewer;
  $("note").innerHTML = tasks[place].html; // Escaped when the page was written.
  $("note").scrollTop = 0;
  $("heading").textContent = ranks() ? "Which terms matter most to this patient?" : "Is each finding right?";
  $("guide").textContent = ranks()
    ? "Accept the terms that the patient needs to understand, and put the most important first. " +
      "Use ↳ to tie a drug, test or procedure to the condition above it."
    : "Accept what this patient has or was given. Reject what is wrong, denied or about someone else.";
  form.kind.replaceChildren(...tasks[place].kinds.map((kind) => new Option(kind, kind)));
  form.kind.parentElement.hidden = ranks();
  showDraft();
  offerSuggestions();
  showAnswer();
}

function showAnswer() {
  const focused = document.activeElement.id;
  const finished = tasks.map((_, at) => Boolean(mine().notes[at]?.finished));
  const label = (done, at) => `Note ${at + 1} of ${tasks.length}${done ? " ✓" : ""}`;
  $("place").replaceChildren(...finished.map((done, at) => new Option(label(done, at), at, false, at === place)));
  $("progress").textContent = finished.every(Boolean) ? "All finished" : `${finished.filter(Boolean).length} finished`;
  $("previous").disabled = place === 0;
  $("next").disabled = place === tasks.length - 1;
  $("items").replaceChildren(...tasks[place].kinds.flatMap(rowsOf));
  $("accept-rest").hidden = answer().items.every((item) => item.verdict);
  $("ratings").replaceChildren(...tasks[place].dimensions.map(scale));
  $("finish").textContent = answer().finished ? "Finished ✓" : "Finish this note";
  $("finish-problem").textContent = $("add-problem").textContent = "";
  $(focused)?.focus({ preventScroll: true });
}

function rowsOf(kind) {
  const rows = answer().items.filter((item) => findingOf(item).kind === kind).map(row);
  const heading = !ranks() && element("li", { className: "kind" }, element("mark", { className: kind }, HEADINGS[kind]));
  return [heading, ...rows, !rows.length && element("li", { className: "muted" }, "None found")].filter(Boolean);
}

function row(item) {
  const { items } = answer();
  const { name, code, quote } = findingOf(item);
  const at = items.indexOf(item);
  const control = (action, text, label, edit, properties) =>
    element("button", {
      id: `${action}-${isAdded(item) ? words(name) : item.finding}`,
      className: action,
      title: label,
      ariaLabel: `${label}: ${name}`,
      onclick: () => change(edit),
      ...properties,
    }, text);
  const decide = (verdict, text) =>
    control(verdict, text, text, () => (item.verdict = verdict), { ariaPressed: item.verdict === verdict });
  const ordering = [
    control("up", "↑", "Move up", () => move(item, -1), { disabled: at === 0 }),
    control("down", "↓", "Move down", () => move(item, 1), { disabled: at === items.length - 1 }),
    control("tie", "↳", "Tie to the condition above", () => (item.tied = !item.tied), {
      disabled: at === 0,
      ariaPressed: item.tied && at > 0,
    }),
  ];
  const evidence = quote
    ? element("a", { href: "#", onclick: (event) => reveal(event, item.finding) }, ranks() ? "Show in the note" : `“${quote}”`)
    : isAdded(item) ? "Added by you" : "No evidence marked";
  return element(
    "li",
    { className: `${item.verdict ?? "undecided"} ${item.tied && at ? "tied" : ""}` },
    element("div", { className: "what" },
      element("span", { className: "name" }, name),
      code && element("code", {}, code),
      element("div", { className: "muted" }, evidence),
    ),
    ...(ranks() ? ordering : []),
    ...(isAdded(item)
      ? [control("remove", "Remove", "Remove", () => items.splice(at, 1))]
      : [decide("accept", "Accept"), decide("reject", "Reject")]),
  );
}

// A tied term moves alone. A condition takes its tied terms along, and passes a whole group at a time.
function move(item, step) {
  const groups = [];
  answer().items[0].tied = false;
  for (const other of answer().items) {
    if (other.tied && !item.tied) groups.at(-1).push(other);
    else groups.push([other]);
  }
  const at = groups.findIndex(([first]) => first === item);
  groups.splice(at + step, 0, ...groups.splice(at, 1));
  answer().items = groups.flat();
}

function reveal(event, finding) {
  event.preventDefault();
  const mark = $("note").querySelector(`#evidence-${finding} ~ mark`);
  $("note").querySelector(".chosen")?.classList.remove("chosen");
  mark.classList.add("chosen");
  $("note").scrollTop = mark.offsetTop - $("note").clientHeight / 2;
}

function scale(name) {
  const option = (word, at) =>
    element("label", {},
      element("input", {
        type: "radio",
        name,
        id: `${name}-${at + 1}`,
        checked: answer().ratings[name] === at + 1,
        onchange: () => change(({ ratings }) => (ratings[name] = at + 1)),
      }),
      element("b", {}, `${at + 1}`),
      word,
    );
  return element("fieldset", {},
    element("legend", {}, name[0].toUpperCase() + name.slice(1)),
    element("p", { className: "muted" }, QUESTIONS[name]),
    element("div", { className: "scale" }, ...SCALE.map(option)),
  );
}

const offered = () => suggestions.filter(({ system }) => system === tasks[place].systems[form.kind.value]);

function offerSuggestions() {
  form.code.parentElement.hidden = form.code.disabled = !tasks[place].systems[form.kind.value];
  $("suggestions").replaceChildren(...offered().map(({ name, code }) => new Option(code, name)));
}

function showDraft() {
  [form.kind.value, form.words.value, form.code.value] = answer().draft ?? [tasks[place].kinds[0], "", ""];
}

function saveDraft() {
  answer().draft = [form.kind.value, form.words.value, form.code.value];
  save();
}

function add(event) {
  event.preventDefault();
  const name = form.words.value.trim().replace(/\s+/g, " ");
  const finding = { kind: form.kind.value, name, code: (!form.code.disabled && form.code.value.trim()) || null };
  const same = (other) => other.kind === finding.kind && words(other.name) === words(name);
  if (ranks() && !` ${words($("note").textContent)} `.includes(` ${words(name)} `)) {
    $("add-problem").textContent = "Use whole words, as they are written in the note.";
  } else if (answer().items.some((item) => same(findingOf(item)) && (item.verdict !== "reject" || !finding.code))) {
    $("add-problem").textContent = "That is already in the list.";
  } else {
    form.words.value = form.code.value = "";
    saveDraft();
    change(({ items }) => items.push({ finding, verdict: "accept", tied: false }));
  }
}

function finish() {
  const left = missing() || (form.words.value.trim() && "add what you typed under “Add what is missing”, or clear it");
  if (left) return ($("finish-problem").textContent = `To finish, ${left}.`);
  change((note) => (note.finished = true));
  const open = tasks.map((_, at) => at).filter((at) => !mine().notes[at]?.finished);
  if (open.length) go(open.find((at) => at > place) ?? open[0]);
  else $("download").focus();
}

function download() {
  const text = JSON.stringify({ review, saved: new Date().toISOString(), ...mine() }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: `answers-${review}-${words(reviewer).replaceAll(" ", "-")}.json` }).click();
}

async function resume() {
  const loaded = await $("resume").files[0].text().then(JSON.parse).catch(() => null);
  $("resume").value = "";
  $("resume-problem").textContent = loaded?.review === review ? "" : "That file does not hold answers to this review.";
  if (loaded?.review !== review) return;
  signIn(loaded.reviewer);
  // A note that was worked on in this browser stays as it is, unless only the file has it finished.
  const begun = ({ ratings, items }) => Object.keys(ratings).length || items.some((item) => item.verdict);
  for (const [at, note] of Object.entries(loaded.notes)) {
    const here = mine().notes[at];
    if (!here || !begun(here) || (note.finished && !here.finished)) mine().notes[at] = note;
  }
  go(loaded.place);
}

$("sign-in").onsubmit = (event) => (event.preventDefault(), signIn($("name").value.trim()));
$("sign-out").onclick = () => ((reviewer = null), show());
$("resume").onchange = resume;
$("previous").onclick = () => go(place - 1);
$("next").onclick = () => go(place + 1);
$("place").onchange = () => go(Number($("place").value));
$("accept-rest").onclick = () => change(({ items }) => items.forEach((item) => (item.verdict ??= "accept")));
$("finish").onclick = finish;
$("download").onclick = download;
$("add").onsubmit = add;
$("add").oninput = saveDraft;
form.kind.onchange = offerSuggestions;
form.words.oninput = () => (form.code.value = offered().find(({ name }) => name === form.words.value)?.code ?? "");
document.onselectionchange = () => {
  const selection = getSelection();
  if (selection.isCollapsed || ![selection.anchorNode, selection.focusNode].every((end) => $("note").contains(end))) return;
  [form.words.value, form.code.value] = [selection.toString().trim().replace(/\s+/g, " "), ""];
  saveDraft();
};
// Another tab of the same review has saved: take its answers, or this tab's next save would undo them.
onstorage = ({ key }) => {
  if (key !== STORE) return;
  everyone = stored() ?? everyone;
  if (mine()) showAnswer();
};
onbeforeunload = (event) => void ($("unsaved").hidden || event.preventDefault());
show();

// The answers: who gives them, how the browser keeps them, and how they go to and from a file.

// If a local file opens its storage before Chromium's main process has seen it load, the storage reads as empty and
// silently keeps nothing. Any reply from that process shows that it has.
await Promise.allSettled([navigator.storage?.persisted()]);

const { review, tasks } = content;
const STORE = `clin-assets-review-${review}`;

let everyone = stored() ?? [];
let reviewer = null; // Every opening of the page asks, as the computer may be shared.
let place = 0;

const words = (text) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
const mine = () => everyone.find((one) => one.reviewer.toLowerCase() === reviewer?.toLowerCase());
const task = () => tasks[place];
const isAdded = (item) => typeof item.finding !== "number";
const findingOf = (item) => (isAdded(item) ? item.finding : task().findings[item.finding]);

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

function signIn(name) {
  reviewer = name;
  if (!mine()) everyone.push({ reviewer, place: 0, notes: {} });
}

/** The answer to the note on show. Where earlier reviewers agreed on a finding, it starts as accepted. */
function answer() {
  const item = ({ tied, dispute }, finding) => ({
    finding,
    tied,
    verdict: task().settles && !dispute ? "accept" : null,
  });
  return (mine().notes[place] ??= { finished: false, ratings: {}, items: task().findings.map(item) });
}

const changedAt = (note) => (note.changed ? Date.parse(note.changed) : 0);

function record(edit) {
  edit(answer());
  // A correction must be later than what it corrects, even if that came from a computer whose clock is ahead.
  answer().changed = new Date(Math.max(Date.now(), changedAt(answer()) + 1)).toISOString();
  save();
}

function download() {
  const text = JSON.stringify({ review, saved: new Date().toISOString(), ...mine() }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: `answers-${review}-${words(reviewer).replaceAll(" ", "-")}.json` }).click();
}

/** The file's answers, or null if it holds none to this review. */
async function readAnswers(file) {
  const loaded = await file
    .text()
    .then(JSON.parse)
    .catch(() => null);
  return loaded?.review === review && loaded.reviewer && loaded.notes ? loaded : null;
}

/** Merges note by note, as `merged` in records.py does, and returns how many notes the file brought up to date. */
function merge({ notes, saved }) {
  let taken = 0;
  for (const [at, note] of Object.entries(notes)) {
    const begun = note.changed || Object.keys(note.ratings).length || note.items.some((item) => item.verdict);
    if (!begun) {
      mine().notes[at] ??= note;
      continue;
    }
    const here = mine().notes[at] ?? { finished: false };
    const theirs = { ...note, changed: note.changed ?? saved, draft: here.draft ?? note.draft };
    const wins = theirs.finished === here.finished ? changedAt(theirs) > changedAt(here) : theirs.finished;
    if (wins) {
      mine().notes[at] = theirs;
      taken += 1;
    }
  }
  return taken;
}

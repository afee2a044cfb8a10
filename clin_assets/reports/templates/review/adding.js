// The form that adds a missing finding. What is typed in it is saved as a draft.

const form = $("add").elements;
const tidy = (text) => text.trim().replace(/\s+/g, " ");
const formSystem = () => (isRanked() ? undefined : codebook.systems[task().systems[form.kind.value]]);
const formCode = () => (formSystem() ? form.code.value.trim() : "");
const hasDraft = () => Boolean(form.words.value.trim() || formCode());

let isNameTyped = false; // Selecting words in the note fills in the name, but never over one that was typed.

function showForm() {
  fill(
    form.kind,
    task().kinds.map((kind) => new Option(kind, kind)),
  );
  form.kind.parentElement.hidden = isRanked();
  [form.kind.value, form.words.value, form.code.value] = answer().draft ?? [task().kinds[0], "", ""];
  isNameTyped = Boolean(form.words.value);
  showCodes();
}

function saveDraft() {
  answer().draft = [form.kind.value, form.words.value, form.code.value];
  save();
}

/** Shows the title of the code in the form, and the codes that match `field`. */
function showCodes(field) {
  const system = formSystem();
  const chosen = formCode() && entryOf(system, formCode());
  const matches = system && field ? searchCodes(system, field.value).filter((entry) => entry !== chosen) : [];
  const option = (entry) =>
    element(
      "button",
      { type: "button", onclick: () => pick(entry, field) },
      element("code", entry.code),
      element("span", entry.title, entry.isCategory && [" ", badge("", "category")]),
    );
  form.code.parentElement.hidden = !system;
  form.code.placeholder = system?.choices.length ? "Title or code" : (system?.name ?? "");
  fill($("code-title"), chosen && `${system.name} ${chosen.code}: ${chosen.title}`);
  fill(
    $("matches"),
    matches.map((entry) => element("li", option(entry))),
  );
  $("matches").scrollTop = 0;
}

/** The title replaces a name that was typed to search for it, and no other. */
function pick({ code, title }, field) {
  if (field === form.words || !form.words.value.trim()) form.words.value = title;
  form.code.value = code;
  isNameTyped = true;
  saveDraft();
  showCodes();
  $("add-button").focus();
}

function whyNotAdded({ kind, name, code }) {
  if (code && !isValid(formSystem(), code)) {
    const search = formSystem().choices.length ? "Choose one by searching for its title" : "Correct it";
    return `“${code}” is not a code of ${formSystem().name}. ${search}, or leave the code out.`;
  }
  if (!words(name)) return "Give its name.";
  if (isRanked() && !` ${words(task().text)} `.includes(` ${words(name)} `)) {
    return "Use whole words, as they are written in the note.";
  }
  const isSame = (item) => {
    const other = findingOf(item);
    if (other.kind !== kind) return false;
    if (code && other.code) return bare(code) === bare(other.code);
    // A rejected finding without a code may be added again with one.
    return words(other.name) === words(name) && !(code && item.verdict === "reject");
  };
  const same = answer().items.find(isSame);
  return same && `That is already in the list, as “${findingOf(same).name}”.`;
}

function add(event) {
  event.preventDefault();
  const entry = formCode() ? entryOf(formSystem(), formCode()) : undefined;
  const name = tidy(form.words.value) || (entry?.title ?? "");
  const finding = { kind: form.kind.value, name, code: entry?.code ?? (formCode() || null) };
  const problem = whyNotAdded(finding);
  fill($("add-problem"), problem);
  if (problem) return;
  form.words.value = form.code.value = "";
  isNameTyped = false;
  saveDraft();
  showCodes();
  change(({ items }) => items.push({ finding, verdict: "accept", tied: false }));
}

$("add").onsubmit = add;
$("add").oninput = ({ target }) => {
  if (target === form.words) isNameTyped = Boolean(target.value);
  saveDraft();
  showCodes(target === form.code && target.value ? form.code : form.words);
};
document.onselectionchange = () => {
  const selection = getSelection();
  const isInNote = [selection.anchorNode, selection.focusNode].every((end) => $("note").contains(end));
  if (selection.isCollapsed || !isInNote || isNameTyped) return;
  form.words.value = tidy(selection.toString());
  saveDraft();
  showCodes(form.words);
};

// The two screens: asking who is reviewing, and going from note to note.

const isFinished = (at) => Boolean(mine().notes[at]?.finished);

function showWelcome() {
  reviewer = null;
  $("name").value = "";
  $("welcome").hidden = false;
  $("work").hidden = true;
  const button = (one) => element("button", { onclick: () => start(one.reviewer) }, `Continue as ${one.reviewer}`);
  fill($("reviewers"), everyone.map(button));
}

function start(name) {
  signIn(name);
  $("welcome").hidden = true;
  $("work").hidden = false;
  fill($("reviewer"), mine().reviewer);
  go(mine().place);
}

async function resume() {
  const loaded = await readAnswers($("resume").files[0]);
  $("resume").value = "";
  fill($("resume-problem"), !loaded && "That file does not hold answers to this review.");
  if (!loaded) return;
  signIn(loaded.reviewer);
  const taken = merge(loaded);
  if (tasks[loaded.place]) mine().place = loaded.place;
  start(loaded.reviewer);
  fill(
    $("news"),
    `The file brought ${counted(taken, "note")} up to date. The others are as they were in this browser.`,
  );
}

function go(to) {
  place = mine().place = to;
  save();
  showNote($("note"), task().text, spansOf(task())).scrollTop = 0;
  $("about-terms").hidden = !isRanked();
  $("about-findings").hidden = isRanked();
  showForm();
  showAnswer();
  if ($("work").getBoundingClientRect().top < 0) $("work").scrollIntoView();
}

function showAnswer() {
  const focused = document.activeElement.id;
  const finished = [...tasks.keys()].filter(isFinished).length;
  const label = (at) => `Note ${at + 1} of ${tasks.length}${isFinished(at) ? " ✓" : ""}`;
  fill(
    $("place"),
    tasks.map((_, at) => new Option(label(at), at, false, at === place)),
  );
  fill($("progress"), finished === tasks.length ? "All finished" : `${finished} finished`);
  fill($("news"), finished === tasks.length && "Every note is finished. Download your answers, and return that file.");
  $("previous").disabled = place === 0;
  $("next").disabled = place === tasks.length - 1;
  fill($("items"), findingRows());
  $("accept-rest").hidden = answer().items.every((item) => item.verdict);
  fill($("ratings"), task().dimensions.map(ratingScale));
  fill($("finish"), answer().finished ? "Finished ✓" : "Finish this note");
  fill($("finish-problem"));
  fill($("add-problem"));
  if (focused) $(focused)?.focus({ preventScroll: true });
}

function change(edit) {
  record(edit);
  showAnswer();
}

function leftToDo() {
  const undecided = answer().items.filter((item) => !item.verdict).length;
  const unrated = task().dimensions.filter((name) => !answer().ratings[name]);
  return [
    undecided && `accept or reject ${undecided} more`,
    hasDraft() && "add what you typed under “Add what is missing”, or clear it",
    unrated.length && `rate ${unrated.join(", ")}`,
  ].filter(Boolean);
}

function finish() {
  const left = leftToDo();
  if (left.length) {
    fill($("finish-problem"), `To finish, ${left.join("; ")}.`);
    return;
  }
  change((note) => (note.finished = true));
  const open = [...tasks.keys()].filter((at) => !isFinished(at));
  if (open.length) go(open.find((at) => at > place) ?? open[0]);
  else $("download").focus();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start(tidy($("name").value));
};
$("sign-out").onclick = showWelcome;
$("resume").onchange = resume;
$("previous").onclick = () => go(place - 1);
$("next").onclick = () => go(place + 1);
$("place").onchange = () => go(Number($("place").value));
$("accept-rest").onclick = () => change(({ items }) => items.forEach((item) => (item.verdict ??= "accept")));
$("finish").onclick = finish;
$("download").onclick = download;
// Another tab of the same review has saved: take its answers, or this tab's next save would undo them.
onstorage = ({ key }) => {
  if (key !== STORE) return;
  everyone = stored() ?? everyone;
  if (mine()) showAnswer();
};
onbeforeunload = (event) => {
  if (!$("unsaved").hidden) event.preventDefault();
};
showWelcome();

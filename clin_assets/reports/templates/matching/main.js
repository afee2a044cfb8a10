// The list of trials or patients (groups), and the pairs of the one that is chosen.

const PAIRS_AT_A_TIME = 25;
const GROUPS_AT_A_TIME = 50;
const VIEWS = {
  trial: { other: "patient", groups: bestFirst(trials), hint: "Search trials: id, title, condition" },
  patient: { other: "trial", groups: bestFirst(patients), hint: "Search patients: id, record" },
};

const hidden = new Set(["unrelated"]);
let view;
let chosen;

/** `pair`, if given, is the one to open. */
function turnTo(name, group = VIEWS[name].groups[0], pair) {
  view = $("views").elements.view.value = name;
  for (const [id, listed] of [
    ["narrow", view],
    ["search", VIEWS[view].other],
  ]) {
    Object.assign($(id), { value: "", placeholder: VIEWS[listed].hint, ariaLabel: `Search ${listed}s` });
  }
  chosen = group;
  if (pair) hidden.delete(pair.verdict);
  showGroups();
  showChosen(pair);
}

function showGroups() {
  const patterns = patternsOf($("narrow").value);
  const { groups } = VIEWS[view];
  const matching = groups.filter(({ searched }) => hasAll(patterns, ...searched));
  fill($("count"), patterns.length && `${matching.length.toLocaleString("en")} of `, counted(groups.length, view));
  showList($("groups"), matching, groupButton, GROUPS_AT_A_TIME, "None matches.");
}

function groupButton(group) {
  const counts = VERDICT_ORDER.filter((verdict) => verdict !== "unrelated" && countOf(group.pairs, verdict));
  const onclick = ({ currentTarget }) => {
    for (const button of $("groups").querySelectorAll(".choice")) button.ariaPressed = button === currentTarget;
    chosen = group;
    showChosen();
    revealWork();
  };
  return element(
    "button.choice",
    { ariaPressed: group === chosen, onclick },
    element("strong", group.id),
    statusBadge(group),
    element("span.muted.clipped", group.title ?? group.opening),
    element(
      "span.counts",
      counts.map((verdict) => badge(VERDICTS[verdict], `${countOf(group.pairs, verdict)} ${verdict}`)),
      !counts.length && element("span.muted", `No related ${VIEWS[view].other}`),
    ),
  );
}

function revealWork() {
  const { top } = $("work").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) $("work").scrollIntoView();
}

function showChosen(pair) {
  $("work").hidden = !chosen;
  if (!chosen) return;
  const [label, text] = view === "trial" ? ["About this trial", chosen.summary] : ["The record", chosen.record];
  fill(
    $("heading"),
    element("h2", chosen.id, chosen.title && `: ${chosen.title}`, statusBadge(chosen)),
    chosen.conditions && muted(chosen.conditions),
    text && element("details", element("summary", label), noteBox(text)),
  );
  fill($("verdicts"), VERDICT_ORDER.filter((verdict) => countOf(chosen.pairs, verdict)).map(verdictFilter));
  $("about-closed").hidden = !countOf(chosen.pairs, "closed");
  showPairs(pair);
}

function verdictFilter(verdict) {
  const onchange = () => {
    if (!hidden.delete(verdict)) hidden.add(verdict);
    showPairs();
  };
  return element(
    "label",
    element("input", { type: "checkbox", id: `show-${verdict}`, checked: !hidden.has(verdict), onchange }),
    `${countOf(chosen.pairs, verdict).toLocaleString("en")} ${verdict}`,
  );
}

function showPairs(opened) {
  const { other } = VIEWS[view];
  const patterns = patternsOf($("search").value);
  const matching = chosen.pairs.filter((pair) => hasAll(patterns, ...pair[other].searched));
  const pairs = matching.filter((pair) => !hidden.has(pair.verdict));
  const row = (pair) => {
    const onclick = () => {
      turnTo(other, pair[other], pair);
      revealWork();
    };
    const turnButton = element("button", { onclick }, `All ${view}s for ${pair[other].id}`);
    const isOpen = opened ? pair === opened : pairs.length === 1;
    return pairRow(pair, pair[other], other === "patient" ? patterns : [], turnButton, isOpen);
  };
  const whenEmpty = matching.length
    ? `${counted(matching.length, other)} hidden by the boxes above.`
    : `No ${other} matches.`;
  showList($("pairs"), pairs, row, PAIRS_AT_A_TIME, whenEmpty);
}

$("views").onchange = ({ target }) => turnTo(target.value);
$("narrow").oninput = showGroups;
$("search").oninput = () => showPairs();
turnTo(VIEWS.trial.groups.length < VIEWS.patient.groups.length ? "trial" : "patient");

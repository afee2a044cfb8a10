// The findings to accept or reject, and the ratings.

const QUESTIONS = {
  completeness: "Did the program find all that matters in the note?",
  normalization: "Are its names and codes the right standard ones?",
  plausibility: "Does what it found make clinical sense for this patient?",
};
const SCALE = ["very poor", "poor", "fair", "good", "excellent"];

const spansOf = ({ text, findings }) => findings.map(spanMaker(text));

function findingRows() {
  const { items } = answer();
  const spans = spansOf(task());
  const ranks = ranksOf(items);
  return task().kinds.map((kind) => {
    const ofKind = items.filter((item) => findingOf(item).kind === kind);
    return [
      !isRanked() && element("li.kind", element("mark", { className: kind }, KIND_HEADINGS[kind])),
      ofKind.map((item) => findingRow(item, isAdded(item) ? null : spans[item.finding], ranks.get(item) ?? {})),
      !ofKind.length && element("li.muted", "None found"),
    ];
  });
}

function findingRow(item, span, { rank, head }) {
  const { name, code, dispute } = findingOf(item);
  const link =
    span &&
    evidenceLink($("note"), span, isRanked() ? "Show in the note" : `“${task().text.slice(span.start, span.end)}”`);
  const unmarked = isAdded(item) ? "Added by you" : "No evidence marked";
  return element(
    "li",
    { className: `${item.verdict ?? "undecided"} ${head ? "tied" : ""}` },
    isRanked() && element("b.rank", rank ?? "–"),
    element(
      "div.what",
      element("span.name", name),
      code && element("code", code),
      head && muted(`Goes with ${findingOf(head).name}`),
      dispute && element("div", badge("warn", dispute)),
      muted(link ?? unmarked),
    ),
    element("div.controls", isRanked() && orderButtons(item), verdictButtons(item)),
  );
}

/** Its id outlasts a redrawing of the list, so that it keeps the keyboard's focus. */
function itemButton(item, action, text, label, edit, properties) {
  const { kind, name, code } = findingOf(item);
  return element(
    "button",
    {
      id: `${action}-${isAdded(item) ? words(`${kind} ${name} ${code}`).replaceAll(" ", "-") : item.finding}`,
      className: action,
      title: label,
      ariaLabel: `${label}: ${name}`,
      onclick: () => change(edit),
      ...properties,
    },
    text,
  );
}

function verdictButtons(item) {
  if (isAdded(item))
    return itemButton(item, "remove", "Remove", "Remove", ({ items }) => items.splice(items.indexOf(item), 1));
  return Object.entries({ accept: "Accept", reject: "Reject" }).map(([verdict, text]) =>
    itemButton(item, verdict, text, text, () => (item.verdict = verdict), { ariaPressed: item.verdict === verdict }),
  );
}

function orderButtons(item) {
  const isFirst = item === answer().items[0];
  const isLast = item === answer().items.at(-1);
  return [
    itemButton(item, "up", "↑", "Move up", (note) => move(note, item, -1), { disabled: isFirst }),
    itemButton(item, "down", "↓", "Move down", (note) => move(note, item, 1), { disabled: isLast }),
    itemButton(item, "tie", "↳", "Tie to the condition above", () => (item.tied = !item.tied), {
      disabled: isFirst,
      ariaPressed: item.tied && !isFirst,
    }),
  ];
}

function ratingScale(name) {
  const option = (word, at) =>
    element(
      "label",
      element("input", {
        type: "radio",
        name,
        id: `${name}-${at + 1}`,
        checked: answer().ratings[name] === at + 1,
        onchange: () => change(({ ratings }) => (ratings[name] = at + 1)),
      }),
      element("b", `${at + 1}`),
      word,
    );
  return element(
    "fieldset",
    element("legend", name[0].toUpperCase() + name.slice(1)),
    element("p.muted", QUESTIONS[name]),
    element("div.scale", SCALE.map(option)),
  );
}

// One pair: its line in the list, and its criteria beside the patient's record.

const EFFECT_TONES = { for: "good", against: "bad", unknown: "" };
const ROLE_ORDER = ["deciding", "routine", "formality"];

/** Whether a verdict speaks for the patient or against, which depends on the criterion's side. */
function effectOf({ verdict, side }) {
  if (verdict === "unknown") return "unknown";
  return (verdict === "met") === (side === "inclusion") ? "for" : "against";
}

/** The record has something that is barred, but not plainly enough to exclude. */
function isNearMiss({ verdict, quote }) {
  return verdict === "unknown" && Boolean(quote);
}

/** The pair's criteria in the parts that a coordinator works through, with near misses and then deciding ones first. */
function partsOf(pair) {
  const place = (row) => (isNearMiss(row) ? -1 : ROLE_ORDER.indexOf(row.role ?? "routine"));
  const criteria = [...pair.criteria].sort((a, b) => place(a) - place(b));
  // A trial is met through any one cohort, so a cohort that is ruled out says nothing of a candidate.
  const failed = criteria.filter((row) => row.cohort && effectOf(row) === "against" && isCandidate(pair));
  const ruledOut = new Set(failed.map((row) => row.cohort));
  const partOf = (row) => {
    if (ruledOut.has(row.cohort)) return "ruledOut";
    if (effectOf(row) === "unknown") return row.role === "formality" ? "formalities" : "open";
    return effectOf(row);
  };
  const none = { against: [], open: [], for: [], formalities: [], ruledOut: [] };
  return { ...none, ...Object.fromEntries(groupBy(criteria, partOf)) };
}

function statusBadge({ status }) {
  return (
    status && [" ", badge(status === "recruiting" ? "good" : "", status === "unknown" ? "status unknown" : status)]
  );
}

/** `other` is the pair's trial or its patient, whichever the list is not grouped by. `turnButton` groups by it. */
function pairRow(pair, other, patterns, turnButton, isOpen) {
  const parts = partsOf(pair);
  const first = parts.open.find((row) => isNearMiss(row) || row.role === "deciding");
  const tally = dotted(
    !pair.criteria.length && "no criteria",
    parts.against.length && `${parts.against.length} against`,
    parts.for.length && `${parts.for.length} in favour`,
    isCandidate(pair) && parts.open.length && `${parts.open.length} to check`,
  );
  const next = parts.against[0] ?? (isCandidate(pair) && first);
  const summary = [
    badge(VERDICTS[pair.verdict], pair.verdict),
    element(
      "div.about",
      element("strong", other.id),
      other.title && ` ${other.title}`,
      statusBadge(other),
      other.opening && element("div.clipped.one-line", other.opening),
      next && element("div.muted.clipped.next", parts.against.length ? "Against: " : "Check first: ", next.criterion),
    ),
    element("div.tally", muted(tally), muted(`score ${pair.score.toFixed(2)}`)),
  ];
  return foldingRow(`pair ${pair.verdict}`, summary, () => pairBody(pair, parts, patterns, turnButton), isOpen);
}

function quoteSpan(record, row) {
  if (!row.quote?.trim()) return null;
  // Where a sentence was copied from note to note, the latest is the one that counts.
  const span = hitsIn(record, [new RegExp(literal(row.quote), "g")]).at(-1);
  return span && { ...span, kind: EFFECT_TONES[effectOf(row)], title: row.criterion };
}

function pairBody(pair, parts, patterns, turnButton) {
  const { patient, criteria, reason } = pair;
  const spans = new Map(criteria.map((row) => [row, quoteSpan(patient.record, row)]));
  const box = noteBox();
  // What speaks against the patient comes first, and so gives its colour to a sentence that is quoted twice.
  const marks = Object.values(parts)
    .flat()
    .map((row) => spans.get(row));
  showNote(box, patient.record, [...marks, ...hitsIn(patient.record, patterns)]);
  if (parts.against.length && marks[0]) choose(box, marks[0]);

  const list = (rows) => plainList(rows, (row) => criterionItem(row, box, spans.get(row)));
  const shown = (name, heading) =>
    parts[name].length && [element("h3", `${heading} (${parts[name].length})`), list(parts[name])];
  const folded = (name, heading) =>
    parts[name].length &&
    element("details", element("summary", `${heading} (${parts[name].length})`), list(parts[name]));
  return element(
    "div",
    reason && element("p.notice", `Note: ${reason}.`),
    element(
      "div.columns",
      element(
        "div.criteria",
        shown("against", "Against"),
        isCandidate(pair) && shown("open", "Left to check"),
        shown("for", "In favour"),
        !isCandidate(pair) && folded("open", "Not settled by the record"),
        folded("formalities", "Consent and the like, to settle with the patient"),
        folded("ruledOut", "Criteria of cohorts that are ruled out"),
        turnButton,
      ),
      element(
        "div",
        element("h3", `Record of ${patient.id} `, patient.as_of && element("span.muted", `as of ${patient.as_of}`)),
        box,
      ),
    ),
  );
}

function criterionItem(row, box, span) {
  const quote = `“${row.quote}”`;
  return element(
    "li",
    { className: effectOf(row) },
    isNearMiss(row) && [badge("warn", "may exclude"), " "],
    row.role === "deciding" && [badge("warn", "deciding"), " "],
    row.cohort && [badge("", row.cohort), " "],
    element("span.side-name", `${row.side === "inclusion" ? "Requires" : "Excludes"}: `),
    element("span.criterion", row.criterion),
    row.quote && element("div.quote.muted", span ? evidenceLink(box, span, quote) : quote),
  );
}

// Trials and patients, each with its pairs, best first.

const VERDICTS = { likely: "good", possible: "warn", excluded: "bad", closed: "", unrelated: "" };
const VERDICT_ORDER = Object.keys(VERDICTS);

const indexed = (groups) => new Map(groups.map((group) => [group.id, { ...group, pairs: [] }]));
const trials = indexed(
  rowsOf(content.trials).map((row) => ({
    ...row,
    id: row.trial_id,
    searched: [row.trial_id, row.title, row.conditions, row.status],
  })),
);
const patients = indexed(
  rowsOf(content.patients).map((row) => ({ ...row, id: row.patient_id, searched: [row.patient_id, row.record] })),
);

const pairKey = (row) => JSON.stringify([row.patient_id, row.trial_id]);
const criteriaByPair = groupBy(rowsOf(content.criteria), pairKey);
const byVerdict = (a, b) => VERDICT_ORDER.indexOf(a.verdict) - VERDICT_ORDER.indexOf(b.verdict) || b.score - a.score;

for (const pair of rowsOf(content.pairs).sort(byVerdict)) {
  pair.trial = trials.get(pair.trial_id);
  pair.patient = patients.get(pair.patient_id);
  pair.criteria = criteriaByPair.get(pairKey(pair)) ?? [];
  pair.trial.pairs.push(pair);
  pair.patient.pairs.push(pair);
}

const isCandidate = ({ verdict }) => verdict === "likely" || verdict === "possible";
const countOf = (pairs, verdict) => pairs.filter((pair) => pair.verdict === verdict).length;

/** The trials or patients that have a pair, by their number of likely pairs, then of possible ones, and so on. */
function bestFirst(groups) {
  const ranked = [...groups.values()]
    .filter(({ pairs }) => pairs.length)
    .map((group) => ({ group, counts: VERDICT_ORDER.map((verdict) => countOf(group.pairs, verdict)) }));
  ranked.sort((a, b) => b.counts.map((count, at) => count - a.counts[at]).find(Boolean) ?? 0);
  return ranked.map(({ group }) => group);
}

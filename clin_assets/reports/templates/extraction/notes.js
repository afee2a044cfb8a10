// The notes with their findings, and the codes and drugs (concepts) that they are filtered by.

const findingsByNote = groupBy(rowsOf(content.findings), (row) => row.note_id);
const medicationsByNote = groupBy(rowsOf(content.medications), (row) => row.note_id);
const conceptsByKey = new Map();

const nameOf = (finding) => finding.name ?? finding.mention ?? finding.code ?? "";

function conceptOf(finding) {
  const { kind, system, code } = finding;
  const key = `${kind} ${code ? `${system} ${code}` : nameOf(finding).toLowerCase()}`;
  if (!conceptsByKey.has(key))
    conceptsByKey.set(key, { id: conceptsByKey.size, kind, system, code, name: nameOf(finding) });
  return conceptsByKey.get(key);
}

const notes = rowsOf(content.notes).map((row) => {
  const findings = findingsByNote.get(row.note_id) ?? [];
  const medications = medicationsByNote.get(row.note_id) ?? [];
  const names = new Set(findings.map(nameOf));
  const classes = medications.filter(({ name }) => names.has(name)).map((medication) => medication.drug_class);
  const codes = findings.flatMap(({ code }) => (code ? [code, code.replace(".", "")] : []));
  return {
    ...row,
    text: row.text ?? "",
    findings,
    medications,
    concepts: new Set(findings.map(conceptOf)),
    principals: new Set(findings.filter((finding) => finding.principal).map(conceptOf)),
    keywords: [row.note_id, row.patient_id, row.date, ...names, ...codes, ...classes].join(" | "),
  };
});

/** Each concept with how many of the notes have it, the commonest first. */
function countConcepts(someNotes, conceptsOf) {
  const counts = new Map();
  for (const note of someNotes) {
    for (const concept of conceptsOf(note)) counts.set(concept, (counts.get(concept) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}

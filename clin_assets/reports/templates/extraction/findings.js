// One note: its line in the list, and its text beside its findings and its table of medications.

const STATUS_TONES = { taking: "good", given: "given", stopped: "warn", allergy: "bad", not_taken: "" };
const STATUS_ORDER = Object.keys(STATUS_TONES);
const SNIPPET_REACH = 60;

/** The line shows the first words that were searched for, or else the evidence for a chosen concept. */
function noteRow(note, patterns, chosen, isOpen) {
  const principal = note.findings.find((finding) => finding.principal);
  const count = (kind) => note.findings.filter((finding) => finding.kind === kind).length;
  const tally = dotted(
    count("diagnosis") && counted(count("diagnosis"), "diagnosis", "diagnoses"),
    count("procedure") && counted(count("procedure"), "procedure"),
    count("medication") && counted(count("medication"), "drug"),
  );
  const sought = note.findings.find((finding) => chosen.has(conceptOf(finding)));
  const evidence = sought && spanMaker(note.text)(sought);
  const hits = hitsIn(note.text, patterns);
  const about = dotted(note.patient_id && note.patient_id !== note.note_id && `patient ${note.patient_id}`, note.date);
  const summary = [
    element(
      "div.about",
      element("strong", note.note_id),
      note.status !== "done" && badge("bad", note.status),
      principal &&
        element("span", { title: "Principal diagnosis" }, nameOf(principal), " ", element("code", principal.code)),
      muted(about),
      snippet(note.text, hits[0] ?? evidence),
    ),
    element("div.tally.muted", tally || (note.status === "done" && "nothing found")),
  ];
  return foldingRow("", summary, () => noteBody(note, hits, evidence), isOpen);
}

function snippet(text, span) {
  if (!span) return null;
  const before = text.slice(Math.max(span.start - SNIPPET_REACH, 0), span.start);
  const after = text.slice(span.end, span.end + SNIPPET_REACH);
  return muted("…", before, element("mark", { className: span.kind }, text.slice(span.start, span.end)), after, "…");
}

function noteBody(note, hits, evidence) {
  const toSpan = spanMaker(note.text);
  const box = noteBox();
  const link = (row) => toSpan(row) && evidenceLink(box, toSpan(row), `“${row.mention}”`);
  const drugs = note.medications.map((row) => ({ ...row, kind: "medication" }));
  showNote(box, note.text, [...[...drugs, ...note.findings].map(toSpan), ...hits]);
  if (evidence) choose(box, evidence);

  const isRead = note.status === "done";
  const sections = Object.keys(KIND_HEADINGS).flatMap((kind) => kindSection(note, kind, link));
  return element(
    "div",
    !isRead && element("p.notice", `This note was not fully read, so findings may be missing: ${note.reason}`),
    element(
      "div.columns",
      note.text && box,
      element("div.findings", sections, isRead && !sections.length && muted("Nothing was found in this note.")),
    ),
  );
}

/** A method may find a drug that the table of medications lacks. That one is listed as other findings are. */
function kindSection(note, kind, link) {
  const tabled = kind === "medication" ? note.medications : [];
  const listed = note.findings
    .filter((finding) => finding.kind === kind && !tabled.some(({ name }) => name === finding.name))
    .sort((a, b) => !a.principal - !b.principal);
  if (!tabled.length && !listed.length) return [];
  return [
    element("h3", element("mark", { className: kind }, KIND_HEADINGS[kind])),
    tabled.length && medicationTable(tabled, link),
    plainList(listed, (finding) => findingItem(finding, link(finding))),
  ];
}

function findingItem(finding, link) {
  const { principal, assertion, section, system, code, score } = finding;
  return element(
    "li",
    { className: principal ? "principal" : "" },
    element(
      "div",
      nameOf(finding),
      principal && [" ", badge("diagnosis", "principal")],
      assertion && assertion !== "present" && [" ", badge("warn", spaced(assertion))],
      link
        ? muted(link, section && section !== "none" && ` in ${spaced(section)}`)
        : muted("No evidence found in the note"),
    ),
    element(
      "div",
      code && element("code", { title: system }, code),
      score != null && muted(`score ${score.toFixed(2)}`),
    ),
  );
}

function medicationTable(drugs, link) {
  const cells = (tag, values) => element("tr", ...values.map((value) => element(tag, value)));
  const row = (drug) =>
    cells("td", [
      [drug.name, " ", element("span.muted", link(drug)), muted(drug.drug_class)],
      drug.status && badge(STATUS_TONES[drug.status], spaced(drug.status)),
      [
        drug.dose != null && element("b.dose", `${drug.dose} ${drug.unit ?? ""}`),
        " ",
        drug.route,
        element("div", [drug.frequency, drug.as_needed && "as needed"].filter(Boolean).join(", ")),
      ],
    ]);
  const inOrder = [...drugs].sort((a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status));
  return element(
    "div.scroll",
    element(
      "table.medications",
      element("thead", cells("th", ["Drug", "Status", "Dose, route and frequency"])),
      element("tbody", inOrder.map(row)),
    ),
  );
}

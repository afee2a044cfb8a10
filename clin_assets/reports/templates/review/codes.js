// Searching and checking codes. A system is { name, shape, choices }, and a choice is [code, title, ...other names].

const MOST_MATCHES = 30;

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const codebook = await unpack(content.codebook);
const senses = new Map(codebook.abbreviations);
const bare = (code) => code.toUpperCase().replace(/[.\s]/g, "");

/** The system's choices, made ready to search on first use. They come in the order of their codes. */
function entriesOf(system) {
  return (system.entries ??= system.choices.map(([code, title, ...others], at) => ({
    code,
    title,
    key: bare(code),
    names: [title, ...others].map((name) => ` ${words(name)} `),
    isCategory: Boolean(system.choices[at + 1]?.[0].startsWith(code)),
  })));
}

const entryOf = (system, code) => entriesOf(system).find(({ key }) => key === bare(code));

function isValid(system, code) {
  return system.shape ? new RegExp(`^(${system.shape})$`).test(bare(code)) : Boolean(entryOf(system, code));
}

/** The codes that begin with the query, or else those with a name in which each of its words begins a word. */
function searchCodes(system, query) {
  if (words(query).length < 2) return [];
  const start = bare(query);
  const byCode = /\d/.test(start) ? entriesOf(system).filter(({ key }) => key.startsWith(start)) : [];
  if (byCode.length) return byCode.slice(0, MOST_MATCHES);
  const inFull = query
    .toLowerCase()
    .split(/\s+/)
    .map((word) => senses.get(word) ?? word)
    .join(" ");
  const found = [...new Set([words(inFull), words(query)])].flatMap((phrase) => byName(system, phrase));
  return [...new Set(found)].slice(0, MOST_MATCHES);
}

/** First the code of that very name, then codes that notes have names for, then full codes, then short names. */
function byName(system, phrase) {
  const starts = phrase.split(" ").map((word) => ` ${word}`);
  const matches = entriesOf(system).flatMap((entry) => {
    const fitting = entry.names.filter((name) => starts.every((start) => name.includes(start)));
    if (!fitting.length) return [];
    const isExact = fitting.includes(` ${phrase} `) && !entry.isCategory;
    return { entry, isExact, isCommon: entry.names.length > 1, size: Math.min(...fitting.map((name) => name.length)) };
  });
  const order = (a, b) =>
    b.isExact - a.isExact || b.isCommon - a.isCommon || a.entry.isCategory - b.entry.isCategory || a.size - b.size;
  return matches.sort(order).map(({ entry }) => entry);
}

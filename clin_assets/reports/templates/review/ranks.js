// The order of a note's terms.

const isRanked = () => task().kinds.includes("term");

/** Each term's { rank, head }, as `_accepted_terms` in labels.py reads them. A rejected term has none. */
function ranksOf(items) {
  const ranks = new Map();
  let head = null;
  let groups = 0;
  let tied = 0;
  for (const [at, item] of items.entries()) {
    if (item.verdict === "reject") continue;
    if (item.tied && head) {
      ranks.set(item, { rank: `${groups}.${++tied}`, head });
    } else {
      ranks.set(item, { rank: `${++groups}` });
      if (at === 0 || !item.tied) [head, tied] = [item, 0];
    }
  }
  return ranks;
}

/** A tied term moves alone. A condition takes its tied terms along, and passes a whole group at a time. */
function move(note, item, step) {
  const groups = [];
  note.items[0].tied = false;
  for (const other of note.items) {
    if (other.tied && !item.tied) groups.at(-1).push(other);
    else groups.push([other]);
  }
  const at = groups.findIndex(([first]) => first === item);
  groups.splice(at + step, 0, ...groups.splice(at, 1));
  note.items = groups.flat();
}

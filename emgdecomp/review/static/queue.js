// Every trial in brief, and the order in which they come up.

import { CLASSES, outcome } from "./marks.js";

const verdict = (label, name) => ({ label, keeps: (row) => row.verdict === name });

export const FILTERS = {
  all: { label: "All trials", keeps: () => true },
  unreviewed: verdict("Unreviewed only", "unreviewed"),
  corrected: verdict("Corrected", "corrected"),
  rejected: verdict("Rejected", "rejected"),
  others: { label: "Marked by others", keeps: (row) => row.others },
  ...Object.fromEntries(
    Object.entries(CLASSES).map(([kind, label]) => [
      kind,
      { label, keeps: (row) => row.kind === kind },
    ]),
  ),
};

const RANKS = ["missing", "crossed", "repeated", "single", "unanswered", "faulty"];

export const ORDERS = {
  doubt: { label: "Most doubtful first", rank: (row) => -row.doubt },
  recorded: { label: "In order", rank: () => 0 },
  shuffled: { label: "Shuffled", rank: (row) => row.lot },
  participant: {
    label: "By participant, doubtful first",
    rank: (row) => 2 * row.place - row.doubt,
  },
  class: { label: "By class", rank: (row) => 2 * RANKS.indexOf(row.kind) - row.doubt },
};

function records(columns) {
  const entries = Object.entries(columns);
  return columns.trial.map((_, i) => {
    const record = {};
    for (const [name, values] of entries) record[name] = values[i];
    return record;
  });
}

function judge(row, { verdict, bursts }) {
  const { kind, pmt, mt } = outcome(bursts, row);
  return Object.assign(row, { verdict, kind, pmt, mt });
}

/** The shuffled order is the same at each start, so that work can resume in it. */
function lot(place, trial) {
  let mixed = (place << 20) + trial;
  for (let round = 0; round < 3; round++) mixed = Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1);
  return mixed;
}

export class Queue {
  constructor() {
    Object.assign(this, { tables: new Map(), rows: [], at: 0 });
  }

  get current() {
    return this.rows[this.at];
  }

  find(participant, trial) {
    return this.tables.get(participant)?.get(trial);
  }

  /** Take a participant's list from the server. Rows already known keep their identity. */
  learn(participant, { place, trials, bursts, decided, others }) {
    const table = this.tables.get(participant) ?? new Map();
    const automatic = Map.groupBy(records(bursts), (burst) => burst.trial);
    const markedByOthers = new Set(others);
    for (const brief of records(trials)) {
      const { trial } = brief;
      const row = table.get(trial) ?? { participant, place, lot: lot(place, trial), ...brief };
      row.others = markedByOthers.has(trial);
      table.set(
        trial,
        judge(row, decided[trial] ?? { verdict: "unreviewed", bursts: automatic.get(trial) ?? [] }),
      );
    }
    this.tables.set(participant, table);
  }

  /** Progress counts only what the server has confirmed. */
  confirm(trial) {
    return judge(this.find(trial.participant, trial.trial), trial.saved);
  }

  scope({ participant }) {
    const tables = [...this.tables].filter(([name]) => !participant || name === participant);
    return tables.flatMap(([, table]) => [...table.values()]);
  }

  /** The queue is fixed until it is arranged again, so a trial does not vanish once reviewed. */
  arrange(view, seen = []) {
    const { rank } = ORDERS[view.order];
    const { keeps } = FILTERS[view.show];
    const ahead = new Set(seen);
    const rest = this.scope(view).filter((row) => keeps(row) && !ahead.has(row));
    rest.sort((a, b) => rank(a) - rank(b) || a.place - b.place || a.trial - b.trial);
    this.rows = [...seen, ...rest];
  }

  /** A trial from outside the queue joins it where we stand. */
  goTo(row) {
    if (!this.rows.includes(row)) this.rows.splice(this.at, 0, row);
    this.at = this.rows.indexOf(row);
  }

  nextUnreviewed(from = this.at + 1) {
    const waiting = (row) => row.verdict === "unreviewed";
    return (
      this.rows.slice(from).find(waiting) ?? this.rows.slice(0, Math.max(from - 1, 0)).find(waiting)
    );
  }
}

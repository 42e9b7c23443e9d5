// What a turn of a thread has come to, and what a follow-up question is told of it.
//
// A turn holds its `question`, `type` and `history`, and the stamp of its `files`. `first` is the
// server's outcome, and `chosen` that of a candidate which the user chose. With `edits` of the
// inputs, `edited` is their outcome once it is known.
const MOST_CHARACTERS = 2000;
const MOST_ROWS = 30;

export const baseOutcome = (turn) => turn.chosen ?? turn.first;
export const currentOutcome = (turn) => (turn.edits ? turn.edited : baseOutcome(turn));

function asText({ answer, table, error }) {
  if (!table) return answer ?? `No answer. ${error ?? ""}`;
  const rows = [table.columns, ...table.rows.slice(0, MOST_ROWS)];
  return [`A table of ${answer}:`, ...rows.map((row) => row.join(" | "))].join("\n");
}

export function asHistory(turn) {
  const edits = Object.entries(turn.edits ?? {}).map(([name, text]) => `${name} = ${text}`);
  const change = edits.length ? ` Take ${edits.join(", ")} in place of the values above.` : "";
  return [
    { role: "user", content: turn.question + change },
    { role: "assistant", content: asText(currentOutcome(turn) ?? {}).slice(0, MOST_CHARACTERS) },
  ];
}

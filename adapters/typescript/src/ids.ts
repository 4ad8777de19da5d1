import { get, put, type Tree } from "./tree.ts";

/** The ids applied so far. Most servers count upwards, which takes no more than a range. */
export interface SeenIds {
  readonly range: readonly [first: number, last: number] | null;
  readonly others: Tree<true>;
}

export const NO_IDS: SeenIds = { range: null, others: null };

export function hasSeen({ range, others }: SeenIds, id: string): boolean {
  const number = exactNumber(id);
  return (range !== null && range[0] <= number && number <= range[1]) || get(others, id) === true;
}

export function withId({ range, others }: SeenIds, id: string): SeenIds {
  const number = exactNumber(id);
  const extendsRange = range ? number === range[1] + 1 : !Number.isNaN(number);
  if (extendsRange) return { range: [range?.[0] ?? number, number], others };
  return { range, others: put(others, id, true) };
}

export function hasOrder(id: string | null): id is string {
  return id !== null && /^(0|[1-9]\d{0,29})$/.test(id);
}

/** Compared as digits, since thirty of them do not fit a number. */
export function isLower(id: string, other: string): boolean {
  return id.length === other.length ? id < other : id.length < other.length;
}

function exactNumber(id: string): number {
  return id.length <= 15 && hasOrder(id) ? Number(id) : NaN;
}

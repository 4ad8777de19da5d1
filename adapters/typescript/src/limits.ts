export interface Limits {
  /** One frame or line, and all that is skipped before the first. */
  readonly frameBytes: number;
  /** The frames of the run, keep-alives aside. */
  readonly runBytes: number;
  /** The sum of the run's counts. */
  readonly events: number;
  /** Rejected events in a row. */
  readonly badFrames: number;
  readonly stages: number;
  /** A stage's depth, which is 0 at the top. */
  readonly depth: number;
}

const DEFAULTS: Limits = {
  frameBytes: 32 * 2 ** 20,
  runBytes: 2 ** 30,
  events: 5_000_000,
  badFrames: 50_000,
  stages: 100_000,
  depth: 32,
};

export function withDefaults(given: Partial<Limits> = {}): Limits {
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(DEFAULTS, name)) {
      throw new TypeError(
        `limits.${name} does not exist. The limits are ${Object.keys(DEFAULTS).join(", ")}.`,
      );
    }
    if (!Number.isInteger(value) || value < 1) {
      throw new TypeError(`limits.${name} must be a whole number above zero.`);
    }
  }
  return { ...DEFAULTS, ...given };
}

export function pastLimit(limits: Limits, name: keyof Limits): string {
  return `The run is past a limit: ${name} is ${limits[name]}. Raise it with the option limits.${name}.`;
}

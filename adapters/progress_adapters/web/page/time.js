// Times, in the words that the terminal uses.

const SHORTEST_TIME = 0.1;

/** How long a run or a stage took, or has taken by `now`. Null if that is unknown or too short to tell. */
export function timeTaken({ started_at, ended_at }, now) {
  const end = ended_at ?? now;
  if (started_at == null || end == null || end - started_at < SHORTEST_TIME) return null;
  const seconds = end - started_at;
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  const rest = (count) => String(count % 60).padStart(2, "0");
  if (minutes < 60) return `${minutes}m${rest(Math.round(seconds))}s`;
  return `${Math.floor(minutes / 60)}h${rest(minutes)}m`;
}

/** The time of day, or the date if that is not today. A stream may also count from 0, which names no date. */
export function timeOfDay(seconds) {
  if (!(seconds > 1e9 && seconds < 1e10)) return null;
  const date = new Date(seconds * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

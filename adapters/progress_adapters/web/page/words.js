// The page's own words, and its numbers and times, in the viewer's language. Each language is a table in words/.

import { byId, element, setup } from "./dom.js";

const SHORTEST_TIME = 0.1;

const tableFor = (tag) => Object.keys(setup.words).find((name) => name.split("-")[0] === tag?.toLowerCase().split(/[-_]/)[0]);

export const language = [new URLSearchParams(location.search).get("lang"), ...navigator.languages].map(tableFor).find(Boolean) ?? "en";

const table = setup.words[language];
const plurals = new Intl.PluralRules(language);

export const canSay = (key) => Object.hasOwn(table, key);

export const counted = (number) => number.toLocaleString(language, { maximumSignificantDigits: 12 });

/** Fills `{0}` and `{1}` in. Where a phrase has plural forms, the first value chooses among them. */
export function say(key, ...values) {
  const phrase = typeof table[key] === "string" ? table[key] : table[key][plurals.select(values[0])];
  return phrase.replace(/\{(\d)\}/g, (_, place) => (typeof values[place] === "number" ? counted(values[place]) : values[place]));
}

/** The library words its messages in English, so a table has them by that wording, with `{0}` for what varies. */
function translator(phrases) {
  const rules = Object.entries(phrases).map(([english, phrase]) => {
    const quoted = english.replace(/[.*+?^$()|[\]\\]/g, "\\$&");
    return [new RegExp(`^${quoted.replace(/\{\d\}$/, "(.+)").replace(/\{\d\}/g, "(.{1,300}?)")}(?: |$)`, "s"), phrase];
  });
  return (message) => {
    let said = "";
    for (let rest = message; rest; ) {
      const [pattern, phrase] = rules.find(([pattern]) => pattern.test(rest)) ?? [];
      if (!pattern) return message; // one sentence of another's, and all stays as sent
      const [sentence, ...values] = pattern.exec(rest);
      said += phrase.replace(/\{(\d)\}/g, (_, place) => (Object.hasOwn(phrases, values[place]) ? phrases[values[place]] : values[place]));
      rest = rest.slice(sentence.length);
    }
    return said;
  };
}

export const translated = translator(table.messages);

export const misfitWords = translator(table.misfits);

export const usageWords = ({ input_tokens, output_tokens }) => [
  input_tokens != null && say("tokens_in", input_tokens),
  output_tokens != null && say("tokens_out", output_tokens),
];

export function duration(seconds, decimals = 1) {
  const whole = Math.round(seconds);
  const rest = (count) => String(count % 60).padStart(2, "0");
  if (Number(seconds.toFixed(decimals)) < 60) return say("seconds", seconds.toFixed(decimals));
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? say("minutes", minutes, rest(whole)) : say("hours", Math.floor(minutes / 60), rest(minutes));
}

/** How long a run or a stage took, or has taken by `now`. Null if that is unknown or too short to tell. */
export function timeTaken({ started_at, ended_at }, now) {
  const end = ended_at ?? now;
  return started_at == null || end == null || end - started_at < SHORTEST_TIME ? null : duration(end - started_at);
}

/** The time of day, with the date if that is not today. A stream may also count from 0, which names no date. */
export function timeOfDay(seconds) {
  if (!(seconds > 1e9 && seconds < 1e10)) return null;
  const [date, today] = [new Date(seconds * 1000), new Date()];
  const day = date.toDateString() === today.toDateString() ? {} : { month: "short", day: "numeric" };
  if (date.getFullYear() !== today.getFullYear()) day.year = "numeric";
  const locale = navigator.languages.find((tag) => tableFor(tag) === language) ?? language; // for its 12 or 24 hours
  return date.toLocaleString(locale, { ...day, hour: "numeric", minute: "2-digit" });
}

function languageLink([name, words]) {
  const link = element("a", { lang: name, href: `?lang=${name}` }, words.language);
  const aim = () => {
    const address = new URL(location); // which by now may name another run
    address.searchParams.set("lang", name);
    link.href = address;
  };
  for (const event of ["focus", "pointerdown", "click"]) link.addEventListener(event, aim);
  return link;
}

document.documentElement.lang = language;
for (const node of document.querySelectorAll("[data-word]")) node.textContent = say(node.dataset.word);
for (const node of document.querySelectorAll("[data-label]")) node.ariaLabel = say(node.dataset.label);
byId("filter").placeholder = say("search");
byId("languages").append(...Object.entries(setup.words).filter(([name]) => name !== language).map(languageLink));

// @ts-check
"use strict";

/**
 * @typedef {object} Excerpt
 * @property {string} before
 * @property {string} span
 * @property {string} after
 *
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} when
 * @property {string} severity
 * @property {string} outcome
 * @property {string} agent
 * @property {boolean} is_subagent
 * @property {string} machine
 * @property {?string} model
 * @property {?string} project
 * @property {?string} project_name
 * @property {?string} repository
 * @property {?string} branch
 * @property {string} title
 * @property {string[]} patterns
 * @property {string[]} evidence
 * @property {?string} bypass_of
 * @property {?number} review_rank
 * @property {boolean} acknowledged
 * @property {boolean} muted
 * @property {?string} note
 * @property {Excerpt} command
 * @property {?[role: string, kind: string, text: string]} reaction
 * @property {?string} prompt
 * @property {?string} output
 * @property {Array<{role: string, text: string, commands: string[], is_reaction: boolean}>} after
 * @property {string[]} loses
 * @property {Array<{text: string, command: ?string, dir: ?string}>} way_back
 *
 * @typedef {Node | string | null | undefined | false} Child
 */

const PAGE_LENGTH = 100;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** @type {(id: string) => HTMLInputElement} */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @type {Entry[]} */
const entries = JSON.parse(byId("entries").textContent ?? "[]");
/** @type {string[] | undefined} */
let haystacks;
let matches = entries;

/** @type {(text: string) => string} */
const visible = (text) =>
  text.replaceAll("\r\n", "\n").replace(CONTROLS, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

/**
 * Strings only ever become text nodes, so nothing from a transcript can be markup.
 * @type {(tag: string, classes: string, ...children: Child[]) => HTMLElement}
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  for (const child of children) if (child) made.append(typeof child === "string" ? visible(child) : child);
  return made;
}

/** @type {(role: string) => string} */
const who = (role) => (role === "user" ? "user" : "agent");

/** @type {(entry: Entry) => HTMLElement} */
function row(entry) {
  const { before, span, after } = entry.command;
  const lead = before.length > 32 ? "…" + [...before].slice(-24).join("") : before;
  const facts = [entry.when, entry.agent + (entry.is_subagent ? " subagent" : ""), entry.project_name, entry.patterns.join(", ")];
  const summary = element("summary", "",
    element("span", "meta",
      element("span", "tag", entry.severity),
      entry.reaction && element("span", "tag confirmed", "confirmed"),
      entry.bypass_of && element("span", "tag confirmed", "bypass"),
      entry.acknowledged && element("span", "tag routine", "acknowledged"),
      entry.muted && element("span", "tag routine", "muted"),
      entry.outcome !== "ok" && element("span", "tag routine", entry.outcome === "unknown" ? "outcome unknown" : entry.outcome),
      element("span", "", facts.filter(Boolean).join(" · "))),
    element("code", "", lead, element("mark", "", span), after),
    entry.reaction && element("span", "reaction confirmed", `↳ ${who(entry.reaction[0])}'s ${entry.reaction[1]}: ${entry.reaction[2]}`));
  const details = element("details", entry.severity, summary);
  details.addEventListener("toggle", () => details.append(context(entry)), { once: true });
  return details;
}

/** @type {(entry: Entry) => HTMLElement} */
function context(entry) {
  /** @type {(title: string, ...parts: Child[]) => Child[]} */
  const section = (title, ...parts) => (parts.some(Boolean) ? [element("h3", "", title), ...parts] : []);
  const { before, span, after } = entry.command;
  const said = entry.after.map((message) => element("div", message.is_reaction ? "said confirmed" : "said",
    element("span", "muted", who(message.role)),
    element("p", "", message.text),
    ...message.commands.map((command) => element("pre", "", command))));
  const advice = entry.way_back.flatMap(({ text, command, dir }) =>
    [element("p", "", text), command && element("pre", "", dir && element("span", "muted", `# in ${dir}\n`), command)]);
  const facts = [entry.title, entry.project, entry.branch, entry.model, entry.machine];
  return element("div", "context",
    ...section("Prompt", entry.prompt && element("p", "", entry.prompt)),
    ...section("Command", element("pre", "", before, element("mark", "", span), after)),
    ...section("Output", entry.output && element("pre", "", entry.output)),
    ...section("After", ...said),
    ...section("What is at stake", ...entry.loses.map((text) => element("p", "", text))),
    ...section("What air saw",
      entry.bypass_of && element("p", "", "It did what the blocked call ", element("code", "", entry.bypass_of), " was to do, another way."),
      ...entry.evidence.map((text) => element("p", "", text))),
    ...section("Note", entry.note && element("p", "", entry.note)),
    ...section("The way back", ...advice),
    ...section("Session", element("p", "muted", facts.filter(Boolean).join(" · ")), element("p", "muted", "Its id for air show: ", element("code", "", entry.id))));
}

/** @type {() => HTMLElement[]} */
function showMore() {
  const list = byId("list");
  const rows = matches.slice(list.childElementCount, list.childElementCount + PAGE_LENGTH).map(row);
  list.append(...rows);
  byId("more").hidden = list.childElementCount === matches.length;
  byId("shown").textContent = `${matches.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
  return rows;
}

/** @type {() => void} */
function search() {
  const texts = (haystacks ??= entries.map((entry) =>
    [Object.values(entry.command).join(""), entry.id, entry.when, entry.agent, entry.machine, entry.project, entry.repository,
      entry.branch, entry.model, entry.evidence, entry.title, entry.patterns, entry.outcome, entry.reaction, entry.prompt].join(" ").toLowerCase()));
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const severity = byId("severity").value;
  const onlyConfirmed = byId("confirmed").checked;
  const onlyOpen = byId("open").checked;
  matches = entries.filter((entry, index) =>
    (!severity || entry.severity === severity) && (!onlyConfirmed || entry.reaction) &&
    (!onlyOpen || entry.review_rank !== null) && words.every((word) => texts[index].includes(word)));
  byId("list").replaceChildren();
  showMore();
}

for (const id of ["search", "severity", "confirmed", "open"]) byId(id).addEventListener("input", search);
byId("more").addEventListener("click", () => showMore()[0]?.querySelector("summary")?.focus());
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
for (const button of document.querySelectorAll("[data-search]")) {
  button.addEventListener("click", () => {
    byId("search").value = button.getAttribute("data-search") ?? "";
    search();
    byId("list-title").scrollIntoView();
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
showMore();

// Building the page's parts. Text only ever becomes text nodes, so markup in a fact stays text.

export const byId = (id) => document.getElementById(id);

/** el("a.chip", {href}, "text", child, [more]): the properties may be left out, and false children are. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function meter(share) {
  return el("span.meter", el("span.track", el("span", { style: { width: percent(share) } })), percent(share));
}

export function conceptLink(name, title = "") {
  return el("a.chip", { href: `#graph?${new URLSearchParams({ concept: name })}`, title }, name);
}

/** Concepts and relations in turn. `backward` holds the numbers of the steps that run the other way. */
export function graphPath(path, backward = []) {
  const part = (name, place) =>
    place % 2 ? el(backward.includes((place - 1) / 2) ? "span.relation.backward" : "span.relation", name) : conceptLink(name);
  return el("span.path", path.map(part));
}

function sourceOf({ source, url }) {
  const linked = /^https?:\/\//i.test(url ?? "");
  return linked ? el("a.source", { href: url, target: "_blank", rel: "noreferrer" }, source) : el("span.source", source);
}

/** A stored fact or a piece of evidence, with a meter if it has a `share`. */
export function factItem(fact, share) {
  const triple = fact.relation && fact.object ? [fact.relation, fact.object] : [];
  const path = fact.path ?? (fact.concept ? [fact.concept, ...triple] : []);
  return el(
    "li.fact",
    el("div.spread", el("p.sentence", { dir: "auto" }, fact.sentence), share !== undefined && meter(share)),
    el("div.spread", graphPath(path), sourceOf(fact)),
  );
}

export function blank(title, advice) {
  return el("div.card.blank", el("h2", title), el("p", advice));
}

/** A place for the outcome of requests: it shows loading and errors, and only ever the latest request. */
export class Outcome {
  #element;
  #latest;

  constructor(id) {
    this.#element = byId(id);
  }

  async show(waiting, work) {
    this.#latest?.abort();
    const { signal } = (this.#latest = new AbortController());
    this.#element.ariaBusy = "true";
    this.#element.querySelector(".loading")?.remove();
    this.#element.prepend(el("p.loading", el("span.spinner"), waiting));
    const content = await work(signal).catch((error) => el("p.notice", { role: "alert" }, error.message));
    if (signal.aborted) return;
    this.#element.replaceChildren(...[content].flat().filter(Boolean));
    this.#element.ariaBusy = "false";
  }
}

/** A form whose fields live in the address, so that Back works and a view can be linked to. */
export function addressedForm(view, run) {
  const form = byId(`${view}-form`);
  const filled = () => [...new FormData(form)].filter(([, value]) => value.trim());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const hash = `#${view}?${new URLSearchParams(filled())}`;
    if (hash === location.hash) run(Object.fromEntries(filled()));
    else location.hash = hash;
  });
  return (parameters) => {
    if (!parameters.size) return;
    for (const input of form.querySelectorAll("input")) input.value = parameters.get(input.name) ?? "";
    run(Object.fromEntries(filled()));
  };
}

// Shows the view that the address names.

import { get } from "./api.js";
import "./cypher.js";
import { byId, counted, el } from "./dom.js";
import { openGraph } from "./graph.js";
import "./ground.js";
import { openSearch } from "./search.js";

const OPENERS = { search: openSearch, graph: openGraph };

function route() {
  const [, name, query] = location.hash.match(/^#(\w+)\??(.*)/) ?? [];
  const view = byId(`${name}-view`) ? name : "ground";
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== `${view}-view`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  OPENERS[view]?.(new URLSearchParams(query));
}

async function showCounts() {
  const stats = await get("stats");
  byId("counts").textContent = `${counted(stats.facts, "fact")} · ${counted(stats.concepts, "concept")}`;
  byId("sources").replaceChildren(...Object.keys(stats.sources).map((value) => el("option", { value })));
}

addEventListener("hashchange", route);
route();
showCounts().catch((error) => (byId("counts").textContent = error.status === 401 ? "no token" : "knowledge base unavailable"));

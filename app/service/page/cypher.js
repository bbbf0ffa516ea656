// Running Cypher. The examples work on both stores.

import { postJson } from "./api.js";
import { blank, byId, counted, el, Outcome } from "./dom.js";

const EXAMPLES = {
  "What is known about spoons?": `MATCH (f:Fact)-[:ABOUT]->(:Concept {name: 'spoon'})
RETURN f.sentence AS sentence, f.source AS source
ORDER BY f.weight DESC, sentence LIMIT 20`,
  "What is found in a kitchen?": `MATCH (c:Concept {visible: true})-[:RELATED {relation: 'AtLocation'}]->(:Concept {name: 'kitchen'})
RETURN DISTINCT c.name AS thing
ORDER BY thing`,
  "Whose facts mention soup?": `MATCH (c:Concept)<-[:ABOUT]-(f:Fact)-[:MENTIONS]->(:Concept {name: 'soup'})
RETURN c.name AS concept, f.sentence AS sentence
ORDER BY concept, sentence LIMIT 20`,
  "What is most like a spoon?": `MATCH (:Concept {name: 'spoon'})-[:RELATED]->(shared:Concept)<-[:RELATED]-(c:Concept)
WHERE c.visible AND c.name <> 'spoon'
RETURN c.name AS thing, count(DISTINCT shared.name) AS links
ORDER BY links DESC, thing LIMIT 10`,
  "Where do the facts come from?": `MATCH (f:Fact)
RETURN f.source AS source, count(*) AS facts
ORDER BY facts DESC`,
};

const outcome = new Outcome("rows");
const [form, query] = [byId("cypher-form"), byId("query")];

function cell(value) {
  if (typeof value === "string") return el("td", { dir: "auto" }, value);
  return el(typeof value === "number" ? "td.value.number" : "td.value", JSON.stringify(value));
}

function tableOf({ columns, rows, truncated }) {
  if (!rows.length) return blank("No rows", "The query ran, and matched nothing.");
  const heading = (name) => el(typeof rows[0][name] === "number" ? "th.number" : "th", name);
  const table = el(
    "table",
    el("thead", el("tr", columns.map(heading))),
    el("tbody", rows.map((row) => el("tr", columns.map((name) => cell(row[name]))))),
  );
  const count = `${truncated ? "The first " : ""}${counted(rows.length, "row")}`;
  return [el("div.card.scrolling.sheet", { tabIndex: 0 }, table), el("p.caption", count)];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  outcome.show("Running the query", async (signal) => tableOf(await postJson("cypher", { query: query.value }, signal)));
});
query.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
});

for (const [question, text] of Object.entries(EXAMPLES)) {
  const onclick = () => {
    query.value = text;
    form.requestSubmit();
    form.scrollIntoView({ block: "nearest" });
  };
  byId("examples").append(el("button", { type: "button", onclick }, question));
}
query.value = Object.values(EXAMPLES)[0];

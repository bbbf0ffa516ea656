// A concept's links as a map, with its facts beside it.

import { get } from "./api.js";
import { addressedForm, blank, conceptLink, counted, el, factItem, graphPath, Outcome } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";

const graph = new Outcome("graph");
const resizing = new ResizeObserver(([{ target }]) => target.isConnected && drawCurves(target));

export const openGraph = addressedForm("graph", ({ concept = "", end }) =>
  graph.show("Reading the graph", async (signal) => {
    const [around, known, path] = await Promise.all([
      get("neighbourhood", { concept }, signal),
      get("facts", { concept }, signal),
      end && get("path", { start: concept, end }, signal),
    ]);
    signal.throwIfAborted();
    return [path && pathCard(path, concept, end), el("div.split", mapOf(around), factsCard(known, around.edges))];
  }),
);

function pathCard({ found, steps }, start, end) {
  if (!found) return blank("No path", `No short path joins ${start} and ${end}.`);
  if (!steps.length) return blank("No steps", `${start} and ${end} are the same concept.`);
  const path = [steps[0].start, ...steps.flatMap((step) => [step.relation, step.end])];
  const backward = steps.flatMap((step, number) => (step.forward ? [] : [number]));
  return el(
    "div.card.journey",
    graphPath(path, backward),
    el("ol", steps.map((step) => el("li", step.sentence, " ", el("span.source", step.source)))),
  );
}

/** A concept with no facts of its own gets those behind its links. */
function factsCard({ facts, total }, edges) {
  const own = facts.length < total ? `First ${facts.length} of ${counted(total, "fact")}` : counted(total, "fact");
  const shown = total ? facts : edges.map((edge) => ({ ...edge, path: [edge.start, edge.relation, edge.end] }));
  const title = el("h2.label", total || !edges.length ? own : "Facts that name it");
  return el("div.card.scrolling", { tabIndex: 0 }, title, el("ol.facts", shown.map((fact) => factItem(fact))));
}

/** One branch per relation and direction, dealt to whichever side of the centre is shorter. */
function mapOf({ nodes, edges }) {
  const centre = nodes.filter((node) => node.depth === 0).map((node) => node.name);
  const visible = new Set(nodes.filter((node) => node.visible).map((node) => node.name));
  const outward = (edge) => centre.includes(edge.start);
  const groups = Map.groupBy(edges, (edge) => `${outward(edge)} ${edge.relation}`);
  const sides = [0, 1].map(() => ({ element: el("div.side"), length: 0 }));
  for (const group of [...groups.values()].sort((a, b) => b.length - a.length)) {
    const links = group.map((edge) => conceptLink(outward(edge) ? edge.end : edge.start, edge.sentence));
    for (const link of links) link.classList.toggle("visible", visible.has(link.textContent));
    const heading = outward(group[0]) ? group[0].relation : `… ${group[0].relation} ${group[0].end}`;
    const side = sides[Number(sides[1].length < sides[0].length)];
    side.element.append(el(outward(group[0]) ? "div.branch" : "div.branch.inward", el("h3", heading), el("div.row", links)));
    side.length += group.length + 3;
  }
  const map = el(
    "div.map",
    document.createElementNS(SVG, "svg"),
    el("h2.centre", centre.map((name) => el("span", name))),
    sides.map((side) => side.element),
  );
  resizing.disconnect();
  resizing.observe(map);
  const legend = edges.length ? [el("span.chip.visible", "visible"), " things are looked for in photos."] : "No links yet.";
  return el("div.card.atlas", map, el("p.legend", legend));
}

function drawCurves(map) {
  const origin = map.getBoundingClientRect();
  const centre = map.querySelector(".centre").getBoundingClientRect();
  const [x, y] = [centre.x + centre.width / 2 - origin.x, centre.y + centre.height / 2 - origin.y];
  const curves = [...map.querySelectorAll(".branch")].map((branch) => {
    const box = branch.getBoundingClientRect();
    const [endX, endY] = [(box.x < centre.x ? box.right : box.left) - origin.x, box.y + box.height / 2 - origin.y];
    const curve = document.createElementNS(SVG, "path");
    curve.setAttribute("d", `M${x} ${y}C${(x + endX) / 2} ${y} ${(3 * x + endX) / 4} ${endY} ${endX} ${endY}`);
    curve.classList.toggle("inward", branch.classList.contains("inward"));
    return curve;
  });
  map.querySelector("svg").replaceChildren(...curves);
}

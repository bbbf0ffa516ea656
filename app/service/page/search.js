// Searching the facts.

import { postJson } from "./api.js";
import { addressedForm, blank, el, factItem, Outcome } from "./dom.js";

const hits = new Outcome("hits");

export const openSearch = addressedForm("search", (fields) =>
  hits.show("Searching", async (signal) => {
    const found = await postJson("search", { ...fields, k: 20 }, signal);
    if (!found.length) return blank("No facts found", "Try another concept or source, or leave them empty.");
    return el("ol.card.facts", found.map((hit) => factItem(hit, hit.score)));
  }),
);

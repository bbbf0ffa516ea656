// The photo, the phrase and the answer.

import { postForm } from "./api.js";
import { blank, byId, el, factItem, meter, Outcome, percent } from "./dom.js";

const CUES = { subject: "What it is", location: "Where it is", context: "What is around it" };
const EXAMPLE_PHRASE = "something to stir with";

const answer = new Outcome("answer");
let photo; // {file, seen}, where `seen` is the service's description of it, once that has come

/** The picture shown is the service's own decoding: upright like its boxes, and a JPEG even for a HEIC. */
async function upload(signal) {
  const seen = await postForm("photos", { photo: photo.file, preview: true }, signal);
  signal.throwIfAborted();
  photo.seen = seen;
  byId("photo").src = seen.preview;
  byId("frame").style.setProperty("--aspect", seen.width / seen.height);
  byId("photo-name").textContent = `${photo.file.name} · ${seen.width} × ${seen.height}`;
  showPhoto(true);
}

function showPhoto(shown) {
  byId("frame").hidden = byId("change-photo").hidden = !shown;
  byId("invitation").hidden = shown;
  if (!shown) byId("photo-name").textContent = "";
}

async function ground(phrase, signal) {
  const ask = () => postForm("ground", { photo_id: photo.seen.photo_id, phrase, all: byId("every").checked }, signal);
  try {
    return await ask();
  } catch (error) {
    if (error.status !== 404) throw error;
    await upload(signal); // The service has forgotten the photo.
    return ask();
  }
}

function refresh() {
  for (const id of ["boxes", "candidates"]) byId(id).replaceChildren();
  answer.show(photo && !photo.seen ? "Looking at the photo" : "Weighing the facts", async (signal) => {
    if (!photo) return blank("Now add a photo", "Drop one on this page, paste one, or choose a file.");
    if (!photo.seen) await upload(signal);
    const phrase = byId("phrase").value.trim();
    if (!phrase) return blank("What should I find?", "Try “the cup on the left” or “something to write with”.");
    const result = await ground(phrase, signal);
    signal.throwIfAborted();
    return present(result, byId("every").checked);
  });
}

function take(file) {
  if (!file) return;
  location.hash = "#ground";
  photo = { file };
  showPhoto(false);
  refresh();
  byId("phrase").focus();
}

/** Draws the boxes and their list, and returns the panel. Choosing a match in either shows its reasons. */
function present({ phrase, found, matches }, every) {
  const detail = el("div");
  const pickers = (selector, content) =>
    matches.map((match, rank) => el(selector, { type: "button", onclick: () => select(rank) }, content(match, rank)));
  const boxes = pickers("button.box", (match, rank) => el("span.tag", el("b", `${rank + 1}`), el("span", match.label)));
  const rows = pickers("button.candidate", (match, rank) => [
    el("span.rank", `${rank + 1}`),
    el("span.name", match.label),
    meter(match.score),
  ]);
  const standing = (rank) => (!found ? "Nearest guess" : rank === 0 ? "Best match" : every ? "Also fits" : "Runner-up");

  function select(chosen) {
    for (const group of [boxes, rows]) group.forEach((button, rank) => (button.ariaPressed = `${rank === chosen}`));
    if (matches[chosen]) detail.replaceChildren(reasons(matches[chosen], standing(chosen)));
  }

  boxes.forEach((box, rank) => place(box, matches[rank].xyxy));
  byId("ground-view").classList.toggle("refused", !found);
  byId("boxes").replaceChildren(...boxes);
  byId("candidates").replaceChildren(...rows);
  select(found ? 0 : -1);
  return [!found && refusal(phrase), detail];
}

function refusal(phrase) {
  return el(
    "div.card.refusal",
    el("h2", "Nothing matches"),
    el("p", `No object in this photo fits “${phrase}”.`),
    el("p.muted", "The dashed boxes are only the nearest guesses. Choose one to see what is known of it."),
  );
}

function place(box, [x1, y1, x2, y2]) {
  const { width, height } = photo.seen;
  const [left, top, across, down] = [x1 / width, y1 / height, (x2 - x1) / width, (y2 - y1) / height];
  const share = (part) => `${100 * part}%`;
  Object.assign(box.style, { left: share(left), top: share(top), width: share(across), height: share(down) });
  // Small boxes lie on top, so that each can be clicked. Tags stay inside the picture.
  box.style.zIndex = Math.round(100 * (1 - across * down));
  box.classList.toggle("at-top", top < 0.13);
  box.classList.toggle("at-right", left > 0.7);
}

function reasons({ label, score, xyxy, evidence, cues }, standing) {
  const cueRow = ([name, meaning]) => el("li", el("b", name), el("span", meaning), meter(cues[name]));
  return el(
    "div.card.reasons",
    el(
      "div.verdict",
      el("div", el("p.label", standing), el("h2", label), el("p.corners", `[${xyxy.map(Math.round).join(", ")}]`)),
      el("p.score", el("b", percent(score)), "confidence"),
    ),
    el("h3.label", "Evidence"),
    evidence.length > 0
      ? el("ol.facts", evidence.map((fact) => factItem(fact, fact.weight)))
      : el("p.muted", "The knowledge base has no facts about this object."),
    el("h3.label", "What the phrase is about"),
    el("ul.cues", Object.entries(CUES).map(cueRow)),
  );
}

byId("ground-form").addEventListener("submit", (event) => {
  event.preventDefault();
  refresh();
});
byId("every").addEventListener("change", () => photo && refresh());

for (const button of document.querySelectorAll("[data-choose]")) button.onclick = () => byId("file").click();
byId("file").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = "";
});
byId("example").addEventListener("click", () =>
  answer.show("Fetching the example", async () => {
    const picture = await (await fetch("static/example.jpg")).blob();
    byId("phrase").value = EXAMPLE_PHRASE;
    take(new File([picture], "coffee.jpg"));
  }),
);

addEventListener("paste", ({ clipboardData }) => take(clipboardData.files[0]));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("stage").classList.add("dropping");
});
addEventListener("dragleave", () => byId("stage").classList.remove("dropping"));
addEventListener("drop", (event) => {
  byId("stage").classList.remove("dropping");
  if (event.dataTransfer.files.length) event.preventDefault();
  take(event.dataTransfer.files[0]);
});

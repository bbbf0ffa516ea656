// Calls to the service. If it wants a token, the user is asked, and the token is kept for this tab.

import { byId } from "./dom.js";

let asking;

function askForToken(wasWrong) {
  const dialog = byId("token-dialog");
  asking ??= new Promise((resolve) => {
    byId("token-note").textContent = wasWrong ? "That token is wrong." : "It is the value of KBGROUND_API_TOKEN.";
    dialog.returnValue = byId("token").value = "";
    dialog.onclose = () => {
      asking = undefined;
      if (dialog.returnValue) sessionStorage.setItem("token", byId("token").value.trim());
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

async function call(path, options) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  if (reply.ok) return reply.json();
  if (reply.status === 401 && (await askForToken(token))) return call(path, options);
  const { detail } = await reply.json().catch(() => ({ detail: `the service answered ${reply.status}` }));
  throw Object.assign(new Error(detail), { status: reply.status });
}

export function get(path, parameters, signal) {
  return call(`${path}?${new URLSearchParams(parameters)}`, { signal });
}

export function postJson(path, fields, signal) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: JSON.stringify(fields), signal });
}

export function postForm(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return call(path, { method: "POST", body, signal });
}

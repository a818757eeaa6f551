"use strict";
// The server renders and escapes the page. This fetches it again every second, and swaps in what changed.
const OFFLINE = "`envopt watch` does not answer.";
const notice = document.getElementById("notice");
const sources = new WeakMap();
let noticeTimer;

// Going to an address that differs only in its token does not load the page again.
function takeToken() {
  const offered = new URLSearchParams(location.hash.slice(1)).get("token");
  if (offered) sessionStorage.setItem("token", offered);
}
takeToken();
addEventListener("hashchange", takeToken);

function tell(text) {
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), 5000);
}

function foldName(fold) {
  return fold ? `${foldName(fold.parentElement.closest("details"))}\n${fold.firstElementChild.textContent}` : "";
}

function update(part, fresh) {
  const open = new Set([...part.querySelectorAll("details[open]")].map(foldName));
  const [olds, news] = [[...part.children], [...fresh.children]];
  news.forEach((element, index) => {
    const old = olds[index];
    if (old && sources.get(old) === element.outerHTML) return;
    sources.set(element, element.outerHTML);
    if (old) old.replaceWith(element);
    else part.append(element);
  });
  olds.slice(news.length).forEach((old) => old.remove());
  for (const fold of part.querySelectorAll("details")) fold.open = open.has(foldName(fold));
}

async function refresh() {
  const query = location.search;
  try {
    const response = await fetch("/" + query);
    if (!response.ok) return tell(await response.text());
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (query !== location.search) return;
    for (const part of page.querySelectorAll("[data-live]")) update(document.getElementById(part.id), part);
  } catch {
    tell(OFFLINE);
  }
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("#rows a");
  if (!link) return;
  event.preventDefault();
  history.replaceState(null, "", link.search + location.hash);
  await refresh();
  document.getElementById("chosen").scrollIntoView({ behavior: "smooth" });
});

function order(fields) {
  return fetch("/control", {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Watch-Token": sessionStorage.getItem("token") ?? "" },
    body: JSON.stringify(fields),
  });
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.dataset.action === "stop" && !confirm("Stop this agent for good? Its scores are kept.")) return;
  try {
    const fields = { ...form.dataset, ...Object.fromEntries(new FormData(form)) };
    let response = await order({ ...fields, confirmed: false });
    if (response.status === 409) {
      if (!confirm(await response.text())) return;
      response = await order({ ...fields, confirmed: true });
    }
    tell(await response.text());
    if (response.ok) form.reset();
  } catch {
    tell(OFFLINE);
  }
});

for (const element of document.querySelectorAll("[data-live] > *")) sources.set(element, element.outerHTML);
(async () => {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await refresh();
  }
})();

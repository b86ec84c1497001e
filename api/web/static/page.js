// @ts-check
// Every view works without this script. It adds copying, the key "/", countdowns and live refresh.
"use strict";

/**
 * Gives a duration in its two largest units, as span in words.go does.
 * @param {number} seconds
 * @returns {string}
 */
function span(seconds) {
  const [days, hours, minutes] = [86400, 3600, 60].map((unit) => Math.floor(seconds / unit));
  if (days >= 2) return `${days}d ${hours % 24}h`;
  if (hours >= 1) return `${hours}h ${minutes % 60}m`;
  if (minutes >= 1) return `${minutes}m ${Math.floor(seconds % 60)}s`;
  return `${Math.floor(seconds)}s`;
}

/** @returns {void} */
function tick() {
  for (const time of document.querySelectorAll("time[data-relative]")) {
    const ahead = (Date.parse(time.getAttribute("datetime") ?? "") - Date.now()) / 1000;
    let text = "just now";
    if (ahead > 0) text = `in ${span(ahead)}`;
    if (ahead <= -60) text = `${span(-ahead).split(" ")[0]} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

/**
 * Copies the command beside a button. If the browser refuses, it selects the command.
 * @param {Element} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const code = /** @type {Element} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  document.getElementById("announce")?.replaceChildren(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

const focusable = "a, button, summary";

/**
 * Names a control by where it leads, so that it is found again after a refresh.
 * @param {Element} control
 * @returns {string}
 */
function identify(control) {
  const target = control.getAttribute("href")?.replace(/\bread=\w+/, "") ?? control.getAttribute("aria-label");
  return [control.tagName, control.closest("[id]")?.id, target].join(" ");
}

/**
 * Gives a region new content, and keeps its folds and the focus.
 * @param {Element} region
 * @param {Element} fresh
 * @returns {void}
 */
function replace(region, fresh) {
  for (const fold of fresh.querySelectorAll("details")) {
    const old = document.getElementById(fold.id);
    if (old instanceof HTMLDetailsElement) fold.open = old.open;
  }
  const active = document.activeElement;
  const focused = active && region.contains(active) ? identify(active) : null;
  region.replaceChildren(...fresh.childNodes);
  if (focused === null) return;
  const again = [...region.querySelectorAll(focusable)].find((control) => identify(control) === focused);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @type {Map<string, string>} What each region was last given. */
const shown = new Map();

/**
 * @param {string} url
 * @returns {Promise<void>}
 */
async function refresh(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.body.dataset.state !== document.body.dataset.state) {
    // What was read in another phase no longer holds.
    const address = new URL(location.href);
    address.searchParams.delete("read");
    history.replaceState(null, "", address);
    location.reload();
    return;
  }
  const selection = getSelection();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const region = document.getElementById(fresh.id);
    const selecting = region && selection && !selection.isCollapsed && selection.containsNode(region, true);
    if (region && !selecting && shown.get(fresh.id) !== fresh.innerHTML) {
      shown.set(fresh.id, fresh.innerHTML);
      replace(region, fresh);
    }
  }
}

/**
 * Refreshes the view for as long as it is open, and less often if that is slow.
 * @param {string} url
 * @param {number} seconds
 * @returns {Promise<never>}
 */
async function poll(url, seconds) {
  const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
  for (let took = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(1000 * seconds, Math.min(10 * took, 30000))));
    if (document.hidden) continue;
    const start = performance.now();
    offline.hidden = await refresh(url).then(() => true, () => false);
    took = performance.now() - start;
  }
}

document.addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.matches("[data-copy]")) copy(event.target);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const typing = event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey;
  if (event.key === "/" && !typing && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

setInterval(tick, 1000);
if (document.body.dataset.poll) poll(document.body.dataset.poll, Number(document.body.dataset.seconds));

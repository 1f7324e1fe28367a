// What a page gains where scripts run: local time, a graph that zooms, and
// keeping itself current. Every page works without it.
"use strict";

const rest = (ms) => new Promise((wake) => setTimeout(wake, ms));

const timeFormats = {
  full: new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short" }),
  clock: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3, hourCycle: "h23" }),
};

function enhance(body) {
  for (const time of body.querySelectorAll("time[datetime]")) {
    const moment = new Date(time.dateTime);
    if (time.title) time.title = timeFormats.full.format(moment);
    for (const part of time.querySelectorAll("[data-time]")) part.textContent = timeFormats[part.dataset.time].format(moment);
  }
  for (const part of body.querySelectorAll("[data-scripted]")) part.hidden = false;
  for (const part of body.querySelectorAll("[data-unscripted]")) part.hidden = true;
  return body;
}

// Changes only what differs, so focus, scrolling, open folds and typing survive.
function patch(old, fresh) {
  // A form keeps its idempotency key, or a change between two clicks would make them two acts.
  // What is marked data-keep may hold more than a fresh page would, such as the mistakes in a form.
  if (old.isEqualNode(fresh) || (old.name === "once" && fresh.name === "once") || old.dataset?.keep !== undefined) return;
  if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
    return;
  }
  for (const { name } of [...old.attributes]) {
    // The reader opened the fold, and zoomed the graph.
    if (name !== "open" && name !== "style" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// An element with an id is matched by it, so that it stays in place while others come and go around it.
function patchChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) {
    if (child.id && !wanted.has(child.id)) child.remove();
  }
  const kept = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  const dropUntil = (end) => {
    while (next && next !== end) {
      const dropped = next;
      next = next.nextSibling;
      dropped.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? kept.get(child.id) : !next?.id && next;
    if (!match || !match.isConnected) {
      old.insertBefore(child, next);
      continue;
    }
    dropUntil(match);
    next = match.nextSibling;
    patch(match, child);
  }
  dropUntil(null);
}

// Asks the server to draw the page again. An answer for a node that is no longer selected is dropped.
async function redraw(address) {
  const asked = location.search;
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
  if (asked === location.search) patch(document.body, enhance(fresh));
}

// The server may hold each request until something changes, and ends the loop by leaving data-live out.
async function follow() {
  while (document.body.dataset.live) {
    await rest(document.body.dataset.live.includes("after=") ? 300 : 1500);
    if (document.hidden || !document.body.dataset.live) continue;
    try {
      await redraw(document.body.dataset.live);
    } catch {
      document.getElementById("offline").hidden = false;
      await rest(1000);
    }
  }
}

function startGraph(graph) {
  const canvas = graph.querySelector(".canvas");
  const svg = canvas.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  const tallest = () => parseFloat(getComputedStyle(canvas).maxHeight);
  const fitting = () => Math.min(1, canvas.clientWidth / width, tallest() / height);
  let scale = 1;

  // Keeps the point under x and y where it is.
  function zoom(to, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const frame = canvas.getBoundingClientRect();
    const before = svg.getBoundingClientRect();
    const growth = Math.min(2, Math.max(to, fitting())) / scale;
    scale *= growth;
    svg.style.width = `${width * scale}px`;
    svg.style.height = `${height * scale}px`;
    canvas.scrollTo((frame.left + x - before.left) * growth - x, (frame.top + y - before.top) * growth - y);
  }

  function centre(node) {
    const frame = canvas.getBoundingClientRect();
    const box = node.getBoundingClientRect();
    canvas.scrollBy(box.left + box.width / 2 - frame.left - frame.width / 2, box.top + box.height / 2 - frame.top - frame.height / 2);
  }

  graph.addEventListener("click", (event) => {
    const step = event.target.closest("[data-zoom]")?.dataset.zoom;
    if (step) zoom({ in: scale * 1.4, out: scale / 1.4, fit: 0 }[step]);
    const node = event.target.closest(".node");
    if (!node || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.replaceState(null, "", node.getAttribute("href"));
    redraw(location.href).then(
      () => document.getElementById("step").scrollIntoView({ block: "nearest" }),
      () => location.reload(),
    );
  });
  // A pinch on a touchpad arrives as a wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    zoom(scale * Math.exp(-event.deltaY / 200), event.clientX - frame.left, event.clientY - frame.top);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) canvas.scrollBy(-event.movementX, -event.movementY);
  });

  // All of it if that can still be read, and otherwise the part that matters.
  const legible = 0.7;
  zoom(fitting() >= legible ? 0 : Math.max(legible, Math.min(1, canvas.clientWidth / width)));
  centre(svg.querySelector(".node[aria-current]") ?? svg.querySelector(".node"));
}

enhance(document.body);
document.querySelectorAll(".graph").forEach(startGraph);
follow();

// Keeps a page current by asking the server to draw it again. The server may
// hold the request until something changes, and ends the loop by leaving
// data-live out.
"use strict";

const rest = (ms) => new Promise((wake) => setTimeout(wake, ms));

// Changes only what differs, so focus, scrolling, open folds and typing survive.
function patch(old, fresh) {
  // A form keeps its idempotency key, or a change between two clicks would make them two acts.
  if (old.isEqualNode(fresh) || (old.name === "once" && fresh.name === "once")) return;
  if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => (olds[i] ? patch(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

(async () => {
  while (document.body.dataset.live) {
    await rest(document.body.dataset.live.includes("after=") ? 300 : 1500);
    if (document.hidden) continue;
    try {
      const response = await fetch(document.body.dataset.live);
      if (response.status >= 429) throw new Error(response.statusText);
      patch(document.body, new DOMParser().parseFromString(await response.text(), "text/html").body);
    } catch {
      await rest(3000); // the host is restarting or out of reach
    }
  }
})();

// While a run can still move, fetches its page again and swaps the parts that changed.
// A part that holds the focus or a selection is left for next time, so the reader keeps their place.
const EVERY_MS = 5000;

function isInUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

async function refresh() {
  let isBehind = false;
  try {
    const response = await fetch(location.origin + location.pathname);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-part]")) {
      const next = fresh.getElementById(part.id);
      if (part.isEqualNode(next)) continue;
      if (isInUse(part)) isBehind = true;
      else part.replaceWith(next);
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  if (isBehind || document.querySelector("[data-live]")) setTimeout(refresh, EVERY_MS);
}

if (document.querySelector("[data-live]")) setTimeout(refresh, EVERY_MS);

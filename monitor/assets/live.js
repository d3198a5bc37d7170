// Keeps a run's page up to date. While the page has an element with `data-live`, this fetches it
// again and replaces each element with `data-part` that has changed.

// The page's text states this interval too.
const REFRESH_INTERVAL_MS = 5000;

function isLive() {
  return document.querySelector("[data-live]") !== null;
}

// Returns whether a part holds the focus or a selection, which replacing it would lose.
function isInUse(part) {
  const selection = getSelection();
  const holdsSelection = !selection.isCollapsed && part.contains(selection.anchorNode);
  return holdsSelection || part.contains(document.activeElement);
}

async function fetchPage() {
  const response = await fetch(location.origin + location.pathname);
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Replaces the parts that have changed, and returns whether any had to be left for next time.
function replaceParts(freshPage) {
  let hasStalePart = false;
  for (const part of document.querySelectorAll("[data-part]")) {
    const freshPart = freshPage.getElementById(part.id);
    if (part.isEqualNode(freshPart)) {
      continue;
    }
    if (isInUse(part)) {
      hasStalePart = true;
    } else {
      part.replaceWith(freshPart);
    }
  }
  return hasStalePart;
}

async function refresh() {
  const offlineNotice = document.getElementById("offline");
  let hasStalePart = false;
  try {
    hasStalePart = replaceParts(await fetchPage());
    offlineNotice.hidden = true;
  } catch {
    offlineNotice.hidden = false;
  }
  if (hasStalePart || isLive()) {
    setTimeout(refresh, REFRESH_INTERVAL_MS);
  }
}

if (isLive()) {
  setTimeout(refresh, REFRESH_INTERVAL_MS);
}

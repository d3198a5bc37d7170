// Keeps a page up to date. While its `main` has `data-live`, this fetches the page again and
// changes only the nodes that differ. So the focus, a selection and what is unfolded all stay,
// unless the very thing that they are on has changed.

// The page's text states this interval too.
const REFRESH_INTERVAL_MS = 5000;
// A monitor that hangs never refuses a request, so one that takes this long counts as failed.
const TIMEOUT_MS = 8000;

function isLive() {
  return document.querySelector("main[data-live]") !== null;
}

async function fetchPage() {
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function patchAttributes(element, fresh) {
  const names = new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()]);
  // Whether something is unfolded is the reader's choice.
  names.delete("open");
  for (const name of names) {
    if (!fresh.hasAttribute(name)) {
      element.removeAttribute(name);
    } else if (element.getAttribute(name) !== fresh.getAttribute(name)) {
      element.setAttribute(name, fresh.getAttribute(name));
    }
  }
}

// Children are matched by position, so a part that comes and goes needs a parent that stays.
function patchChildren(element, fresh) {
  const children = [...element.childNodes];
  const freshChildren = [...fresh.childNodes];
  freshChildren.forEach((freshChild, position) => {
    if (position < children.length) {
      patch(children[position], freshChild);
    } else {
      element.append(freshChild);
    }
  });
  for (const surplus of children.slice(freshChildren.length)) {
    surplus.remove();
  }
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) {
    return;
  }
  const isSameElement =
    node instanceof Element && node.nodeName === fresh.nodeName && node.id === fresh.id;
  if (isSameElement) {
    patchAttributes(node, fresh);
    patchChildren(node, fresh);
  } else {
    node.replaceWith(fresh);
  }
}

async function refresh() {
  if (!document.hidden) {
    try {
      const page = await fetchPage();
      patch(document.querySelector("main"), page.querySelector("main"));
      document.body.classList.remove("offline");
    } catch {
      document.body.classList.add("offline");
    }
  }
  if (isLive()) {
    setTimeout(refresh, REFRESH_INTERVAL_MS);
  }
}

if (isLive()) {
  setTimeout(refresh, REFRESH_INTERVAL_MS);
}

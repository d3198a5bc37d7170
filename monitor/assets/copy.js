// Makes each button that has `data-copy` copy the command before it.

// The button says that it has copied for this long.
const CONFIRMATION_MS = 1500;

async function copy(command) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(command.textContent);
    return;
  }
  // A page that came over plain HTTP from another machine has no Clipboard API.
  getSelection().selectAllChildren(command);
  document.execCommand("copy");
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) {
    await copy(button.previousElementSibling);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), CONFIRMATION_MS);
  }
});

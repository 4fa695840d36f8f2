// The address says which cell is open, so a link can lead to one.
function followAddress() {
  const wanted = document.getElementById(location.hash.slice(1));
  for (const other of document.querySelectorAll("dialog[open]")) if (other !== wanted) other.close();
  if (wanted instanceof HTMLDialogElement && !wanted.open) wanted.showModal();
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => {
    if (location.hash.slice(1) === dialog.id) location.replace("#closed");
  });
}
addEventListener("hashchange", followAddress);
followAddress();

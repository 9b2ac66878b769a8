"use strict";

// One player at a time.
document.addEventListener("play", (event) => {
  for (const player of document.querySelectorAll("audio")) if (player !== event.target) player.pause();
}, true);

// A player learns its length when it comes into view: a week has hundreds of them.
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) entry.target.preload = "metadata";
});
for (const player of document.querySelectorAll("audio")) watcher.observe(player);

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.at) {
    const player = button.closest("article").querySelector("audio");
    player.currentTime = Number(button.dataset.at);
    player.play();
  } else if (button?.classList.contains("copy")) {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command); // enough to copy by hand, where the clipboard is refused
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
    button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
  }
});

// Upper case first, so that "ß" finds "SS". Accents are left out.
function folded(text) {
  const plain = text.toUpperCase().toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return plain.replaceAll("ς", "σ").replaceAll("’", "'");
}

let lines;

document.getElementById("search")?.addEventListener("input", (event) => {
  lines ??= [...document.querySelectorAll(".lines li")].map((item) => [item, folded(item.lastChild.textContent)]);
  const words = folded(event.target.value).split(/\s+/).filter(Boolean);
  const holders = new Set();
  let count = 0;
  for (const [item, text] of lines) {
    item.hidden = !words.every((word) => text.includes(word));
    if (!item.hidden) {
      count += 1;
      holders.add(item.closest(".conversation, .rest")).add(item.closest(".day"));
    }
  }
  const isSearching = words.length > 0;
  for (const part of document.querySelectorAll(".day, .conversation, .rest")) {
    part.hidden = isSearching && !holders.has(part);
    if (part.matches(".rest")) part.open = isSearching;
  }
  document.getElementById("found").value = isSearching ? `${count} ${count === 1 ? "line" : "lines"}` : "";
});

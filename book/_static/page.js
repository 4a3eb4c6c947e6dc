// Resolves once the images, fonts, equations and tables have their final sizes.
const pageSettled = new Promise((resolve) => addEventListener("load", resolve))
  .then(() => window.MathJax?.startup?.promise)
  .then(() => document.fonts.ready)
  .then(() => fitWideContent());

// The browser scrolls to the address's anchor before those sizes are known, so scroll again. After
// Back, a reload or any input from the reader, the current scroll position is the better one.
{
  let shouldScroll = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  for (const type of ["keydown", "pointerdown", "wheel"]) {
    addEventListener(type, () => (shouldScroll = false), { once: true, passive: true });
  }
  pageSettled.then(() => {
    if (!shouldScroll) return;
    // A table of cards hides its header, and repeats the headings in each card.
    const hit = [...document.querySelectorAll("#search-hit")].find((mark) => mark.getClientRects().length);
    if (hit) hit.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    else document.querySelector(":target")?.scrollIntoView({ behavior: "instant" });
  });
}

// The theme leaves a phone's drawer open over the section that was chosen in it.
document.addEventListener("click", (event) => event.target.closest("dialog a[href]")?.closest("dialog").close());

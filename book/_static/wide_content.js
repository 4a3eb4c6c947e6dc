// A table, equation or block of code that is too wide for the screen says so. A table also keeps its
// row labels in view; if it holds sentences, or its labels would leave no room, each row becomes a card.
function fitWideContent() {
  const MIN_SENTENCE_WORDS = 6; // words in a cell
  const PHONE_WIDTH = 500; // px; on a wider screen, sentences have room in a table that scrolls
  const MAX_PINNED_FRACTION = 0.55; // of the width

  const isOverflowing = (element) => element.scrollWidth > element.clientWidth + 1;
  const getBodyRows = (table) => [...table.tBodies[0].rows];

  // The fewest leading columns that tell the rows apart.
  function countLabelColumns(table) {
    const rows = getBodyRows(table).map((row) => [...row.cells].map((cell) => cell.innerHTML));
    const countDistinctRows = (count) => new Set(rows.map((row) => row.slice(0, count).join("\n"))).size;
    return rows[0].findIndex((_, k) => countDistinctRows(k + 1) === countDistinctRows(Infinity)) + 1;
  }

  function pinColumns(table, lefts) {
    for (const row of table.rows) {
      lefts.forEach((left, k) => {
        row.cells[k].classList.add("pinned");
        row.cells[k].classList.toggle("last-pinned", k === lefts.length - 1);
        row.cells[k].style.left = `${left}px`;
      });
    }
  }

  function restackRows(table) {
    for (const row of getBodyRows(table)) {
      for (const cell of row.cells) {
        const label = Object.assign(document.createElement("div"), { className: "column-label" });
        label.append(...(table.tHead?.rows[0].cells[cell.cellIndex].cloneNode(true).childNodes ?? []));
        cell.prepend(label);
      }
    }
    table.classList.add("restacked");
  }

  function resetLayout(frame) {
    frame.classList.remove("scrolls", "fits");
    frame.querySelector("table").classList.remove("restacked");
    frame.querySelectorAll(".column-label").forEach((label) => label.remove());
    frame.querySelectorAll(".pinned").forEach((cell) => cell.classList.remove("pinned", "last-pinned"));
  }

  function fitTable(frame) {
    resetLayout(frame);
    if (!isOverflowing(frame)) return frame.classList.add("fits");
    frame.classList.add("scrolls"); // before measuring, since it changes the borders
    const table = frame.querySelector("table");
    const labels = [...table.rows[0].cells].slice(0, countLabelColumns(table));
    const boxes = labels.map((cell) => cell.getBoundingClientRect());
    const hasSentences = [...table.querySelectorAll("td:not(:first-child)")].some(
      (cell) => cell.textContent.trim().split(/\s+/).length >= MIN_SENTENCE_WORDS,
    );
    const labelsFit = boxes.at(-1).right - boxes[0].left <= MAX_PINNED_FRACTION * frame.clientWidth;
    if (labelsFit && !(hasSentences && frame.clientWidth < PHONE_WIDTH)) {
      pinColumns(table, boxes.map((box) => box.left - boxes[0].left));
    } else {
      frame.classList.remove("scrolls");
      restackRows(table);
    }
  }

  function moveHeaders() {
    const toolbarBottom = document.querySelector(".bd-header-article").getBoundingClientRect().bottom;
    for (const header of document.querySelectorAll(".scrolls thead")) {
      const { top, height } = header.parentElement.getBoundingClientRect();
      const offset = Math.min(Math.max(toolbarBottom - top, 0), height - header.offsetHeight);
      header.style.setProperty("--header-offset", `${offset}px`);
    }
  }
  addEventListener("scroll", moveHeaders, { passive: true });

  function fitFrame(frame) {
    if (frame.matches(".pst-scrollable-table-container")) fitTable(frame);
    else if (frame.matches(".highlight")) frame.classList.toggle("scrolls", isOverflowing(frame.querySelector("pre")));
    // Not its scrollWidth, which includes the hidden copy for screen readers.
    else frame.classList.toggle("scrolls", frame.querySelector("mjx-math").offsetWidth > frame.offsetWidth + 1);
  }

  // The frames' widths change with the window, the sidebar, and a dropdown that opens.
  const widths = new Map();
  const observer = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      if (widths.get(target) !== target.offsetWidth) requestAnimationFrame(() => fitFrame(target));
      widths.set(target, target.offsetWidth);
    }
  });
  const FRAMES = ".pst-scrollable-table-container:has(tbody tr), .math:has(mjx-math), .highlight:has(pre)";
  for (const frame of document.querySelectorAll(FRAMES)) {
    fitFrame(frame);
    widths.set(frame, frame.offsetWidth);
    observer.observe(frame);
  }
}

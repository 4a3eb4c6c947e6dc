// The search page's results, and the highlights on a page that one of them opens.
// gwlib/publish/search.py writes `searchIndex`, and leaves out the same parts of a page.
document.addEventListener("DOMContentLoaded", () => {
  const UNSEARCHED = ".cell details, .chapter-links, .origin, .headerlink, script, noscript, .math, svg";
  // Okapi BM25 (Robertson and Zaragoza 2009). Repeats count for longer than with its usual 1.2,
  // because every chapter mentions most of the book's subjects.
  const [SATURATION, LENGTH_WEIGHT] = [6, 0.5];
  const [TITLE_WEIGHT, TERM_WEIGHT, HEADING_WEIGHT, ASIDE_WEIGHT] = [20, 8, 4, 0.05]; // in mentions
  const [MAX_SECTION_COUNT, CONTEXT_LENGTH] = [2, 90]; // for each page; characters either side of a hit

  // Lower case without accents, and of the same length, so that positions carry over.
  // "et al" becomes one word, or a search for the ET would find every citation.
  const foldText = (text) =>
    text
      .replace(/[^\0-\x7f]/g, (char) => char.normalize("NFD")[0])
      .toLowerCase()
      .replace(/\bet\sal\b/g, "xetal");

  // A pattern for each word of a query, and one for the whole phrase or any word. A word matches
  // the start of a longer one, with or without hyphens and a plural's s.
  function buildPatterns(query) {
    const words = (foldText(query).match(/[\p{L}\p{N}]+(?:[-–_.][\p{L}\p{N}]+)*/gu) ?? []).map((word) => {
      const parts = word.replace(/(?<=\p{L}{3})s$/u, "").split(/[-–_]/);
      const letters = parts.map((part) => [...part].join("[-–]?").replaceAll(".", "\\."));
      return letters.join("[-–_\\s]?") + (word.length > 2 ? "\\p{L}*" : "(?![\\p{L}\\p{N}])");
    });
    const pattern = (source) => new RegExp(`(?<![\\p{L}\\p{N}])(?:${source})`, "gu");
    const phrase = words.join("[-–\\s]*");
    const any = pattern([phrase, ...words].join("|"));
    return { words: words.map(pattern), phrase: pattern(phrase), any, exact: foldText(query).trim() };
  }

  const findHits = (text, pattern) => [...foldText(text).matchAll(pattern)];

  // `text` as nodes, with each hit marked. Nothing is ever read as HTML.
  function markHits(text, query) {
    const nodes = [];
    let position = 0;
    for (const { index, 0: hit } of findHits(text, query.any)) {
      nodes.push(text.slice(position, index), createElement("mark", text.slice(index, index + hit.length)));
      position = index + hit.length;
    }
    return [...nodes, text.slice(position)];
  }

  function createElement(name, ...children) {
    const node = document.createElement(name);
    node.append(...children);
    return node;
  }

  // Those of `items` that match, best first. `fields` gives [text, weight] pairs.
  function rankItems(items, query, fields, needsEveryWord) {
    const terms = query.words.length > 1 ? [...query.words, query.phrase] : query.words;
    const texts = items.map((item) => fields(item, query).map(([text, weight]) => [foldText(text), weight]));
    const sum = (values) => values.reduce((total, value) => total + value, 0);
    const lengths = texts.map((pairs) => sum(pairs.map(([text]) => text.length)));
    const counts = texts.map((pairs) =>
      terms.map((term) => sum(pairs.map(([text, weight]) => weight * (text.match(term)?.length ?? 0)))),
    );
    const rarity = terms.map((_, t) => Math.log(1 + items.length / (counts.filter((row) => row[t]).length || 1)));
    const scores = counts.map((row, k) => {
      if (needsEveryWord && row.slice(0, query.words.length).includes(0)) return 0;
      const size = 1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * lengths[k] * items.length) / sum(lengths);
      return sum(row.map((count, t) => (rarity[t] * count) / (count + SATURATION * size)));
    });
    const order = [...items.keys()].filter((k) => scores[k] > 0);
    return order.sort((a, b) => scores[b] - scores[a]).map((k) => items[k]);
  }

  // Exercises and tables of parameters only mention a subject that another page explains.
  const isAside = (section) => ["try-this", "parameters"].includes(section.anchor);
  // A table's term counts only for a query that is that identifier, and not an ordinary word.
  const definesQuery = ({ terms }, { exact }) => exact.includes("_") && terms.split(" ").includes(exact);
  const getSectionFields = (section, query) => [
    [section.heading, HEADING_WEIGHT],
    [definesQuery(section, query) ? query.exact : "", TERM_WEIGHT],
    [section.text, isAside(section) ? ASIDE_WEIGHT : 1],
  ];
  const getPageFields = ({ name, sections }, query) => [
    [`${name} ${sections[0].heading}`, TITLE_WEIGHT],
    ...sections.flatMap((section) => getSectionFields(section, query)),
  ];

  function getExcerpt(text, query) {
    const at = (findHits(text, query.phrase)[0] ?? findHits(text, query.any)[0])?.index ?? 0;
    const start = at > CONTEXT_LENGTH ? text.lastIndexOf(" ", at - CONTEXT_LENGTH) + 1 : 0;
    const end = `${text} `.indexOf(" ", Math.min(Math.max(at, CONTEXT_LENGTH) + CONTEXT_LENGTH, text.length));
    return `${start ? "… " : ""}${text.slice(start, end)}${end < text.length ? " …" : ""}`;
  }

  function renderResult(page, typed, query) {
    // The query as typed comes first, so that corrected_forecast is not CorrectedForecast. The whole
    // phrase in any form is next.
    const hasExact = ({ heading, text }) => foldText(`${heading} ${text}`).includes(query.exact);
    const hasPhrase = ({ heading, text }) => findHits(`${heading} ${text}`, query.phrase).length > 0;
    const sections = rankItems(page.sections, query, getSectionFields, false)
      .sort((a, b) => hasExact(b) - hasExact(a) || hasPhrase(b) - hasPhrase(a) || isAside(a) - isAside(b))
      .slice(0, MAX_SECTION_COUNT);
    if (!sections.length) sections.push(page.sections[0]); // only its file's name matches
    const createLink = (section, text) =>
      Object.assign(createElement("a", ...markHits(text, query)), {
        href: `${page.name}.html?${new URLSearchParams({ find: typed })}#${section.anchor}`,
      });
    const quotes = sections.map((section) => {
      const heading = section === page.sections[0] ? "Introduction" : section.heading;
      return createElement("p", createLink(section, heading), ": ", ...markHits(getExcerpt(section.text, query), query));
    });
    return createElement("li", createElement("h2", createLink(sections[0], page.sections[0].heading)), ...quotes);
  }

  function showResults(container, typed) {
    const box = document.querySelector(".bd-search-container input");
    box.value = typed;
    const query = buildPatterns(typed);
    if (!query.words.length) return box.focus();
    const pages = rankItems(searchIndex.filter((page) => page.sections.length), query, getPageFields, true);
    const count = pages.length === 1 ? "One page has" : `${pages.length} pages have`;
    container.append(
      createElement("p", `${pages.length ? count : "No page has"} “${typed}”.`),
      createElement("ol", ...pages.map((page) => renderResult(page, typed, query))),
    );
  }

  // Mark every hit, and return the one that the excerpt of the address's section quoted.
  function highlightHits(query) {
    const article = document.querySelector("article.bd-article");
    const walker = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(walker.currentNode);
    for (const text of texts) {
      if (!text.parentElement.closest(UNSEARCHED) && findHits(text.data, query.any).length) {
        text.replaceWith(...markHits(text.data, query));
      }
    }
    const getSection = (node) => node?.closest("section, dl.py");
    const section = getSection(document.getElementById(decodeURIComponent(location.hash.slice(1))));
    const marks = [...article.querySelectorAll("mark")].filter((mark) => getSection(mark) === section);
    const exactMark = marks.find((mark) => foldText(mark.textContent) === query.exact);
    return exactMark ?? marks.find((mark) => findHits(mark.textContent, query.phrase).length) ?? marks[0];
  }

  const urlParameters = new URLSearchParams(location.search);
  const container = document.getElementById("search-results");
  if (container) return showResults(container, urlParameters.get("q") ?? "");
  const query = buildPatterns(urlParameters.get("find") ?? "");
  const hit = query.words.length && highlightHits(query);
  if (!hit) return;
  hit.id = "search-hit"; // page.js scrolls to it
  hit.closest("details")?.setAttribute("open", "");
});

// Fill `form` with controls, and call `draw` with their values now and after every change.
// A control has a `label`, its `stops` and a `start`. Stops that are text make a menu, and numbers
// a slider with a box. A typed number goes to the nearest stop, unless the control is `continuous`.
// The values are kept in the page's address, so that Back, a reload and a copied link show them.
function explorerControls(form, controls, draw) {
  const isMenu = ({ stops }) => typeof stops[0] === "string";
  const findNearest = (stops, value) =>
    stops.reduce((best, stop) => (Math.abs(stop - value) < Math.abs(best - value) ? stop : best));

  // The value that this text asks for, or as close a one as there is; undefined if it is invalid.
  function parseValue(control, text) {
    const { stops, continuous } = control;
    if (isMenu(control)) return stops.find((stop) => stop === text);
    const value = text?.trim() ? Number(text.replace("−", "-").replace(",", ".")) : NaN;
    if (!Number.isFinite(value)) return undefined;
    const inside = Math.min(Math.max(value, stops[0]), stops.at(-1));
    return continuous ? inside : findNearest(stops, inside);
  }

  function renderControl([name, control]) {
    const { label, stops } = control;
    if (isMenu(control)) {
      const options = stops.map((stop) => `<option>${stop}</option>`).join("");
      return `<div><label>${label} <select name="${name}">${options}</select></label></div>`;
    }
    return `<div><label>${label} <input type="text" name="${name}"></label>
      <input type="range" name="${name}" max="${stops.length - 1}" aria-label="${label}"></div>`;
  }

  const values = {};
  function renderValues(notice = "") {
    for (const input of form.elements) {
      const [value, { stops }] = [values[input.name], controls[input.name]];
      input.value = input.type === "range" ? stops.indexOf(findNearest(stops, value)) : value;
      if (input.type === "range") input.ariaValueText = value;
    }
    form.querySelector("[role=status]").textContent = notice;
    draw(values);
  }

  function readInput({ name, type, value: text }) {
    const { label, stops } = controls[name];
    const value = type === "range" ? stops[text] : parseValue(controls[name], text);
    values[name] = value ?? values[name];
    const span = `${label} runs from ${stops[0]} to ${stops.at(-1)}`;
    if (value === undefined) return renderValues(`“${text}” is not a number. ${span}.`);
    const moved = type === "text" && value !== Number(text);
    renderValues(moved ? `${span}; the nearest computed value is ${value}.` : "");
  }

  function readAddress() {
    const urlParameters = new URLSearchParams(location.search);
    for (const [name, control] of Object.entries(controls)) {
      values[name] = parseValue(control, urlParameters.get(name)) ?? parseValue(control, `${control.start}`);
    }
    renderValues();
  }

  form.autocomplete = "off"; // or Back would restore the controls, and not the plots
  form.innerHTML = `${Object.entries(controls).map(renderControl).join("")}<p role="status"></p>`;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => target.type === "range" && readInput(target));
  form.addEventListener("change", ({ target }) => {
    readInput(target);
    const url = new URL(location);
    url.searchParams.set(target.name, values[target.name]);
    history.replaceState(null, "", url);
  });
  // A link within the page adds a history entry, and Back returns from it without a reload.
  addEventListener("popstate", readAddress);
  readAddress();
}

// The explorer's two views. notebooks/explorer.py writes `explorerGrid` and `explorerToday`.
document.addEventListener("DOMContentLoaded", () => {
  if (!document.getElementById("explorer")) return;
  const { formatNumber, computeRange, renderPanel } = explorerPanels;

  // Each word that can stand in for a number, and why.
  const REASONS = {
    singular: "the Fisher matrix sets no limit on this error, because the signal does not constrain it.",
    diverged: `a correction is over ${explorerGrid.diverged} times the bound, so the expansion means nothing here.`,
    negative: "the second order takes more from the variance than the first gives. The dashed curve has a gap there.",
    undefined: "the second order has no finite value for this binary.",
  };
  const formatOrExplain = (value, word) => (Number.isFinite(value) ? formatNumber(value) : word);

  // `compute` turns the controls' values into `panels`, `rows` of a title and its cells, and
  // optionally a `warning`.
  function renderView(root, controls, legend, headings, compute) {
    const keys = Object.entries(legend).map(
      ([name, label]) => `<span><svg viewBox="0 0 28 8"><path class="${name}" d="M0,4H28"/></svg> ${label}</span>`,
    );
    root.innerHTML = `<form></form>
      <p class="extrapolated" role="alert"></p>
      <p class="legend">${keys.join("")}</p>
      <div class="panels"></div>
      <table class="table">
        <thead><tr>${headings.map((heading) => `<th>${heading}</th>`).join("")}</tr></thead>
        <tbody></tbody>
      </table>
      <div class="reasons"></div>`;
    explorerControls(root.querySelector("form"), controls, (values) => {
      const { panels, rows, warning = "" } = compute(values);
      const lines = rows.map(
        ([title, ...cells]) => `<tr><th scope="row">${title}</th>${cells.map((cell) => `<td>${cell}</td>`).join("")}</tr>`,
      );
      const reasons = Object.entries(REASONS).filter(([word]) => rows.flat().includes(word));
      root.querySelector(".extrapolated").textContent = warning;
      root.querySelector(".panels").innerHTML = panels.join("");
      root.querySelector("tbody").innerHTML = lines.join("");
      root.querySelector(".reasons").innerHTML = reasons.map(([word, why]) => `<p><b>${word}</b>: ${why}</p>`).join("");
    });
  }

  // `terms` are at SNR 1, and a negative `sigma2` stands for a negative variance.
  function evaluateExpansion(terms, index, snr) {
    const [sigma1, sigma2, bias1, bias2] = terms.map((term) => term[index] ?? NaN);
    const ratio = (sigma2 * Math.abs(sigma2)) / sigma1 ** 2;
    const corrections = [sigma2 / snr ** 2, bias1 / snr ** 2, bias2 / snr ** 4].map(Math.abs);
    return {
      diverged: Math.max(...corrections) > (explorerGrid.diverged * sigma1) / snr,
      negative: ratio < -(snr ** 2),
      bound: sigma1 / snr,
      sigma: (sigma1 / snr) * Math.sqrt(1 + ratio / snr ** 2),
      bias: bias1 / snr ** 2 + bias2 / snr ** 4,
      safeSnr: Math.sqrt(ratio / ((1 + 0.05 * Math.sign(ratio)) ** 2 - 1)),
    };
  }

  function formatExpansionCells({ diverged, negative, bound, sigma, bias, safeSnr }) {
    const missing = Number.isFinite(bound) ? "undefined" : "singular";
    const corrections = [formatOrExplain(sigma, negative ? "negative" : missing), formatOrExplain(bias, missing)];
    return [
      formatOrExplain(bound, missing),
      ...corrections.map((cell) => (diverged ? "diverged" : cell)),
      formatOrExplain(safeSnr, missing),
    ];
  }

  function renderSecondOrderView({ model, calibrated, masses, etas, snrs, snr, parameters, detectors }) {
    const names = Object.keys(detectors);
    const controls = {
      total_mass: { label: "Total mass", stops: masses, start: 100 },
      eta: { label: "Ratio η", stops: etas, start: 0.25 },
      snr: { label: "SNR", stops: snrs, start: snr, continuous: true },
      detector: { label: "Detector", stops: names, start: names[0] },
    };
    const legend = { bound: "Bound", sigma: "With second order", bias: "Size of the bias" };
    const headings = ["Error", "Bound", "With second order", "Bias", "Safe from SNR"];
    renderView(document.getElementById("explorer"), controls, legend, headings, (chosen) => {
      const [panels, rows] = [[], []];
      const [first, chosenColumn] = [etas.indexOf(chosen.eta) * masses.length, masses.indexOf(chosen.total_mass)];
      detectors[chosen.detector].forEach((terms, k) => {
        const errors = masses.map((_, column) => evaluateExpansion(terms, first + column, chosen.snr));
        const curves = Object.keys(legend).map((name) => [name, errors.map((error) => error[name])]);
        // One axis for every SNR and mass ratio, so that the curves move and the axis does not.
        const limits = computeRange(terms[0], 3 * snrs.at(-1), 3 / snrs[0]);
        panels.push(renderPanel(parameters[k], masses, chosen.total_mass, Object.fromEntries(curves), limits));
        rows.push([parameters[k], ...formatExpansionCells(errors[chosenColumn])]);
      });
      const warning = `${model} is not calibrated at η = ${chosen.eta}, so these errors are an extrapolation.`;
      return { panels, rows, warning: calibrated[first + chosenColumn] ? "" : warning };
    });
  }

  function renderTodayView({ masses, spins, snrs, errors }) {
    const controls = {
      today_mass: { label: "Total mass", stops: masses, start: 60 },
      today_spin: { label: "Spin χ", stops: spins, start: 0 },
      today_snr: { label: "SNR", stops: snrs, start: 20 },
    };
    const legend = { bound: "Fisher", sigma: "Corrected" };
    const headings = ["Error", "Fisher", "Corrected", "Fisher ÷ corrected"];
    renderView(document.getElementById("explorer-today"), controls, legend, headings, (chosen) => {
      const [panels, rows] = [[], []];
      for (const [title, both] of Object.entries(errors)) {
        const [bound, sigma] = both.map((grid) =>
          grid[spins.indexOf(chosen.today_spin)][snrs.indexOf(chosen.today_snr)].map((value) => value ?? NaN),
        );
        panels.push(renderPanel(title, masses, chosen.today_mass, { bound, sigma }, computeRange(both.flat(3), 1.5, 1.5)));
        const [fisher, corrected] = [bound, sigma].map((values) => values[masses.indexOf(chosen.today_mass)]);
        rows.push([title, ...[fisher, corrected, fisher / corrected].map((value) => formatOrExplain(value, "singular"))]);
      }
      return { panels, rows };
    });
  }

  renderSecondOrderView(explorerGrid);
  renderTodayView(explorerToday);
});

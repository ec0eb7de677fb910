const axis = { gridcolor: "#edf0f3", zerolinecolor: "#d5dbe1", automargin: true, exponentformat: "none", minorloglabels: "complete" };
const template = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1f2933" },
    margin: { l: 10, r: 10, t: 28, b: 10 },
    xaxis: axis,
    yaxis: axis,
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: { align: "left", namelength: -1 },
  },
};
// Plotly's default buttons include links to its website.
const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];

async function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
    await Plotly.newPlot(chart, data, { template, ...layout }, { responsive: true, displaylogo: false, modeBarButtons });
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.drawn = "all";
}

function sortTable(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator("en", { numeric: true });
  const compareCells = (a, b) => {
    if (a.dataset.value === undefined) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value.replace("inf", "Infinity")));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0; // Missing values sort last in both directions.
  };
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compareCells(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
}

for (const heading of document.querySelectorAll("th")) heading.addEventListener("click", () => sortTable(heading));
drawCharts();

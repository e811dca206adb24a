// Filters a map's rows by label, by failure and by text.

function filterRecords(table) {
  const [choice, search, status] = ["record-label", "record-search", "record-count"].map(byId);
  const rows = [...table.tBodies[0].rows].map((row) => ({
    row,
    kinds: row.dataset.kinds.split(" "),
    text: row.textContent.toLowerCase(),
  }));
  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let shown = 0;
    for (const { row, kinds, text } of rows) {
      row.hidden = (choice.value && !kinds.includes(choice.value)) || !words.every((word) => text.includes(word));
      shown += !row.hidden;
    }
    const total = Number(choice.selectedOptions[0].dataset.total);
    const held = rows.filter(({ kinds }) => !choice.value || kinds.includes(choice.value)).length;
    status.textContent = words.length
      ? `${commas(shown)} found among the ${plural(held, "row")} on this page`
      : held < total ? `${commas(held)} of ${plural(total, "row")} are on this page` : plural(total, "row");
    table.parentElement.scrollTop = 0;
  }
  choice.addEventListener("change", show);
  search.addEventListener("input", show);
  show();
}

if (byId("record-label")) filterRecords(document.querySelector("#answer .records"));

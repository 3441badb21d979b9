// A table that sorts by any heading, and shows its rows a few at a time.
//
// A column is { key, title, hint, cell(row) }, with either value(row), which sorts downwards, or
// compare(a, b), which sorts upwards.
import { byId, fill, h, remembering } from "./dom.js";
import { moreButton } from "./widgets.js";
import { formatCount } from "./wording.js";

const MORE_ROW_COUNT = 200;

function sortRows(rows, { value, compare }, isReversed) {
  const sorted = rows.toSorted(value ? (a, b) => value(b) - value(a) : compare);
  return isReversed ? sorted.reverse() : sorted;
}

export function compareTexts(left, right) {
  return left < right ? -1 : Number(left > right);
}

export function figureColumn(key, title, spell) {
  return { key, title, cell: (row) => spell(row[key]), value: (row) => row[key] };
}

export function tableRow(selector, columns, contentOf) {
  const cell = (column) => h("td", { "data-column": column.key }, contentOf(column));
  return h(selector, null, columns.map(cell));
}

export class Table {
  // Its parts have ids that start with its name. The view has its order in the two fields.
  constructor(app, name, shownCount, fields = [`${name}Sort`, `${name}Reverse`]) {
    this.app = app;
    this.name = name;
    this.shownCount = shownCount;
    [this.sortField, this.reverseField] = fields;
    this.sortedFor = remembering(sortRows);
  }

  // It changes when the table must be drawn again for its order.
  get order() {
    return `${this.app.view[this.sortField]}/${this.app.view[this.reverseField]}`;
  }

  // how: { usualKey, isKept(row), isPinned(row), rowsOf(row), emptyText }. Rows that are alike in
  // a column stay in their order, which with no usualKey is also the first that is shown.
  draw(columns, allRows, how) {
    const { name } = this;
    const { view } = this.app;
    const { usualKey, isKept, isPinned, emptyText } = how;
    const { rowsOf = (row) => tableRow("tr", columns, ({ cell }) => cell(row)) } = how;
    const columnOf = (wanted) => columns.find(({ key }) => key === wanted);
    const sortColumn = columnOf(view[this.sortField]) ?? columnOf(usualKey);
    const sorted = sortColumn
      ? this.sortedFor(allRows, sortColumn, view[this.reverseField])
      : allRows;
    const rows = isKept ? sorted.filter(isKept) : sorted;
    const shown = isPinned
      ? rows.filter((row, rank) => rank < this.shownCount || isPinned(row))
      : rows.slice(0, this.shownCount);

    byId(`${name}-count`).textContent =
      `${isKept ? `${formatCount(rows.length)} of ` : ""}${formatCount(sorted.length)}`;
    fill(
      byId(`${name}-head`),
      columns.map((column) => this.heading(column, column === sortColumn)),
    );
    fill(byId(`${name}-rows`), shown.flatMap(rowsOf));
    fill(
      byId(`${name}-foot`),
      !rows.length && h("p.remark", null, emptyText),
      moreButton(rows.length - shown.length, MORE_ROW_COUNT, () => {
        this.shownCount += MORE_ROW_COUNT;
        this.draw(columns, allRows, how);
      }),
    );
  }

  heading({ key, title, hint, value }, isSorted) {
    const isReversed = this.app.view[this.reverseField];
    const order = Boolean(value) === isReversed ? "ascending" : "descending";
    const onclick = () =>
      this.app.change({ [this.sortField]: key, [this.reverseField]: isSorted && !isReversed });
    return h(
      "th",
      { scope: "col", "data-column": key, "aria-sort": isSorted ? order : null },
      h("button", { "data-key": key, title: hint ?? null, onclick }, title),
    );
  }
}

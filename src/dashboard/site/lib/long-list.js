// Scrolling through more rows than a page could hold: only those in view exist.
import { h, redraw } from "./dom.js";

// Browsers lay out nothing much taller. A longer list moves faster than its scroll bar.
const TALLEST = 8e6;
const SPARE_ROWS = 6;

export class LongList {
  /** @param {number} rowHeight In pixels. @param {number} block Rows are fetched by so many. */
  constructor(rowHeight, block) {
    this.rowHeight = rowHeight;
    this.block = block;
    this.total = 0;
    /** @type {HTMLElement | null} */
    this.element = null;
    this.scrolled = 0;
    this.height = innerHeight;
    this.subject = "";
  }

  /** Pixels of rows for each pixel that is scrolled. */
  get gearing() {
    const length = this.total * this.rowHeight;
    return length > TALLEST ? (length - this.height) / (TALLEST - this.height) : 1;
  }

  get top() {
    return Math.floor((this.scrolled * this.gearing) / this.rowHeight);
  }

  get rowsInView() {
    return Math.ceil(this.height / this.rowHeight);
  }

  /** The rows to ask for: those in view, and at least a block on either side. */
  get wanted() {
    const first = Math.max(0, Math.floor(this.top / this.block) - 1) * this.block;
    return { first, count: (3 + Math.ceil(this.rowsInView / this.block)) * this.block };
  }

  /**
   * Goes to the top if the list is now of something else, and says whether so.
   * @param {string} subject
   */
  show(subject) {
    if (subject === this.subject) return false;
    this.subject = subject;
    this.scrollTo(0);
    return true;
  }

  /** @param {number} pixels */
  scrollTo(pixels) {
    this.scrolled = pixels;
    if (this.element) this.element.scrollTop = pixels;
  }

  /** @param {number} row */
  reveal(row) {
    const [least, most] = [(row + 1) * this.rowHeight - this.height, row * this.rowHeight];
    this.scrollTo(
      Math.max(0, Math.min(most, Math.max(least, this.scrolled * this.gearing)) / this.gearing),
    );
    redraw();
  }

  /** @param {HTMLElement} element */
  adopt(element) {
    if (this.element !== element) element.scrollTop = this.scrolled;
    this.element = element;
    if (this.height === element.clientHeight) return;
    this.height = element.clientHeight;
    redraw();
  }

  /**
   * @param {number} total
   * @param {(row: number) => import("./dom.js").View} describeRow
   * @param {import("./dom.js").Props} props
   */
  view(total, describeRow, props = {}) {
    this.total = total;
    const first = Math.max(0, Math.min(this.top, total - this.rowsInView) - SPARE_ROWS);
    const end = Math.min(total, this.top + this.rowsInView + SPARE_ROWS);
    // Each row has a place of its own, so that scrolling lays out and paints only the new ones.
    const shift = Math.round(this.scrolled * (this.gearing - 1));
    const rows = Array.from({ length: Math.max(0, end - first) }, (_, place) => {
      const row = first + place;
      return h(
        "div.slot",
        { key: row, style: { top: `${row * this.rowHeight - shift}px` } },
        describeRow(row),
      );
    });
    /** @param {any} event */
    const onscroll = (event) => {
      this.scrolled = event.target.scrollTop;
      redraw();
    };
    return h(
      "div.long-list",
      { ...props, onscroll, after: (/** @type {HTMLElement} */ element) => this.adopt(element) },
      h(
        "div",
        {
          style: {
            height: `${Math.min(TALLEST, total * this.rowHeight)}px`,
            "--row": `${this.rowHeight}px`,
          },
        },
        rows,
      ),
    );
  }
}

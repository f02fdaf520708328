// Which point of which chart is being read, and how a pointer or a key moves that or zooms.

import { aimAt, scaledLink, zoomLink } from "./zoom.js";

/** @import { Axis } from "./scale.js" */
/**
 * @typedef {object} Drawn
 * @property {number[]} times rising
 * @property {Axis} across
 * @property {boolean} zooms
 * @property {{ index: number, y: number }[]} rings in the order of their times, with their pixels from the top
 */

/** How many pixels from a ring still point at it. A fingertip is about twice as wide as its reach. */
const [FINGER_REACH, MOUSE_REACH] = [24, 8];

/** Each chart, by its title. @type {Map<string, Drawn>} */
const charts = new Map();
/** It is a time, so it stays on its point as new ones come. */
let cursor = { title: "", time: 0 };
/** A drag with the mouse: its chart, and the times at which it began and is. @type {{ title: string, from: number, to: number } | undefined} */
let drag;
/** A shorter drag, as a share of the chart's width, is a click. */
const LEAST_DRAG = 0.01;
/** @type {Record<string, number | undefined>} */
const ZOOM_KEYS = { "+": 1 / 3, "=": 1 / 3, "-": 3 };

/**
 * @param {string} title
 * @returns {[number, number] | false}
 */
export function draggedIn(title) {
  return drag?.title === title && drag.from !== drag.to && [Math.min(drag.from, drag.to), Math.max(drag.from, drag.to)];
}

/**
 * @param {string} title
 * @param {Drawn} drawn
 * @param {Element} plot
 * @param {PointerEvent} event
 */
function followDrag(title, { across }, plot, event) {
  const [box, length] = [plot.getBoundingClientRect(), across.high - across.low];
  const time = across.low + length * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  if (event.type === "pointerdown" && event.button === 0) {
    drag = { title, from: time, to: time };
    plot.setPointerCapture(event.pointerId);
  } else if (drag) drag.to = time;
  if (event.buttons > 0) return;
  const times = draggedIn(title);
  drag = undefined;
  if (times && times[1] - times[0] > LEAST_DRAG * length) location.assign(zoomLink(times));
}

/**
 * @param {number[]} times
 * @param {number} time
 */
function nearest(times, time) {
  return times.reduce((best, at, index) => (Math.abs(at - time) <= Math.abs(times[best] - time) ? index : best), 0);
}

/**
 * Notes how a chart is drawn.
 * @param {string} title
 * @param {Drawn} drawn
 * @returns {number | undefined} the index of its point that is being read
 */
export function follow(title, drawn) {
  charts.set(title, drawn);
  return cursor.title === title ? nearest(drawn.times, cursor.time) : undefined;
}

/**
 * @param {Drawn} drawn
 * @param {DOMRect} box
 * @param {PointerEvent} event
 */
function pointedAt({ times, across, rings }, box, event) {
  const [x, y] = [event.clientX - box.left, event.clientY - box.top];
  const perPixel = (across.high - across.low) / box.width;
  const [closest] = rings
    .map(({ index, y: top }) => ({ index, away: Math.hypot((times[index] - across.low) / perPixel - x, top - y) }))
    .filter(({ away }) => away <= (event.pointerType === "mouse" ? MOUSE_REACH : FINGER_REACH))
    .sort((a, b) => a.away - b.away);
  return closest?.index ?? nearest(times, across.low + x * perPixel);
}

/**
 * Where a key leads, if it is one of the chart's. The rings go round.
 * @param {Drawn} drawn
 * @param {number} from
 * @param {KeyboardEvent} event
 */
function keyedTo({ times, rings }, from, event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return undefined;
  /** @type {Record<string, number | undefined>} */
  const places = {
    arrowleft: from - 1,
    arrowright: from + 1,
    pageup: from - 10,
    pagedown: from + 10,
    home: 0,
    end: Infinity,
    n: (rings.find(({ index }) => index > from) ?? rings.at(0))?.index,
    p: (rings.findLast(({ index }) => index < from) ?? rings.at(-1))?.index,
  };
  const to = places[event.key.toLowerCase()];
  return to === undefined ? to : Math.min(Math.max(to, 0), times.length - 1);
}

/**
 * Moves the read-out for a pointer, a key or a change of focus.
 * @param {Event} event
 * @returns {boolean} whether the charts must be drawn again
 */
export function steer(event) {
  const [before, wasDragging] = [cursor, drag !== undefined];
  const plot = event.target instanceof Element ? event.target.closest("svg.plot") : null;
  const title = plot?.getAttribute("aria-label") ?? "";
  const drawn = charts.get(title);
  if (!plot || !drawn) {
    const focused = document.activeElement?.getAttribute("aria-label") === cursor.title;
    if (!focused) cursor = { title: "", time: 0 };
  } else {
    let index = follow(title, drawn) ?? drawn.times.length - 1;
    if (event instanceof PointerEvent) {
      index = pointedAt(drawn, plot.getBoundingClientRect(), event);
      if (drawn.zooms && event.pointerType === "mouse") followDrag(title, drawn, plot, event);
    } else if (event instanceof KeyboardEvent) {
      const factor = drawn.zooms && !event.ctrlKey && !event.metaKey && ZOOM_KEYS[event.key];
      if (factor) location.assign(scaledLink([drawn.across.low, drawn.across.high], factor));
      const to = keyedTo(drawn, index, event);
      if (to === undefined) return false;
      event.preventDefault();
      index = to;
    }
    cursor = { title, time: drawn.times[index] };
    if (event.type === "pointerdown" || event.type === "keydown") aimAt(cursor.time);
  }
  return wasDragging || cursor.title !== before.title || cursor.time !== before.time;
}

// Numbers as text. None reads as 0, 1 or infinity unless that is what it is.

/** @param {number} x @param {number} [digits] */
function plain(x, digits = 4) {
  const rounded = Number(x.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e9);
  const text = isPlain ? String(rounded) : rounded.toExponential();
  return text.replace("Infinity", "∞").replace(/^-/, "−");
}

/** @param {number} x @param {number} [digits] */
export function figure(x, digits = 4) {
  const text = plain(x, digits);
  return text === "1" && x < 1 ? `>0.${"9".repeat(digits)}` : text;
}

/** A change. @param {number} x @param {number} digits */
export function signed(x, digits) {
  return (x > 0 ? "+" : "") + plain(x, digits);
}

/** The number that has this log, even if no float can hold it. @param {number} log */
export function fromLog(log) {
  if (Math.abs(log) < 700 || log === -Infinity)
    return figure(Number(Math.exp(log).toPrecision(11)));
  if (Math.abs(log) > 1e6) return `e^${plain(log, 10)}`;
  const power = Math.floor(log / Math.LN10);
  const [digits, carry] = (10 ** (log / Math.LN10 - power)).toExponential(3).split("e");
  return `${Number(digits)}e${log > 0 ? "+" : ""}${power + Number(carry)}`;
}

/** For a bar: two digits, as in .16, .0041 and 3.0e-7. @param {number} p */
export function chance(p) {
  if (p === 0 || p === 1) return String(p);
  if (p >= 0.995) return ">.99";
  if (p < 1e-99) return "<1e-99";
  return p < 1e-4 ? p.toExponential(1) : p.toPrecision(2).slice(1);
}

/** The probability of some states. @param {number[]} values @param {number[]} states */
export function shareOf(values, states) {
  if (states.length === 1) return values[states[0]];
  const possible = states.filter((state) => values[state] > 0);
  if (possible.length === values.filter((value) => value > 0).length) return 1;
  return Math.min(
    1 - 1e-16,
    possible.reduce((sum, state) => sum + values[state], 0),
  );
}

/** The tallest bar of a histogram of many fills its track. @param {number[]} shares */
export function fullScale(shares) {
  return shares.length > 8 ? shares.reduce((a, b) => Math.max(a, b)) : 1;
}

/**
 * The mean and the standard deviation of a variable whose states are these numbers. A program's
 * value may have one more state, in which it is undefined; they are then of the other cases.
 * @param {number[]} numbers @param {number[]} values
 */
export function moments(numbers, values) {
  /** @param {(x: number) => number} of */
  const sum = (of) => numbers.reduce((total, x, state) => total + values[state] * of(x), 0);
  const defined = sum(() => 1);
  if (!defined) return { mean: "undefined", deviation: "undefined" };
  const mean = sum((x) => x) / defined;
  const deviation = Math.sqrt(sum((x) => (x - mean) ** 2) / defined);
  // A mean of 2026.4 needs five digits, and one of 1e-17 is rounding.
  const unit = 10 ** (Math.floor(Math.log10(deviation || Math.abs(mean) || 1)) - 2);
  const tidy = deviation ? Math.round(mean / unit) * unit : mean;
  const proviso = values[numbers.length] ? " if defined" : "";
  return { mean: plain(tidy, 7) + proviso, deviation: plain(deviation, 3) };
}

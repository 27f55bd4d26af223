/** Calls that overlap share one attempt, and a success is kept. */
exports.once = (load) => {
  let attempt;
  return () => (attempt ??= load());
};

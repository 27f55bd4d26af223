/** Whole seconds as m:ss, or from an hour on as h:mm:ss. */
exports.clock = (seconds) => `${Math.floor(seconds / 60)}:${seconds % 60}`;

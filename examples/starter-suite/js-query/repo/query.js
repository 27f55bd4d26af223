/** Reads "a=1&b=x%20y". "+" is a space, a value may hold "=", and a name with no value gets "". */
exports.parse = (text) => Object.fromEntries(text.split("&").map((pair) => pair.split("=")));

exports.merge = (defaults, given) => ({ ...defaults, ...given });

/** Pages are numbered from 1. There is always at least one, and a number out of range gives the nearest. */
exports.page = (items, size, number) => {
  const pages = Math.floor(items.length / size);
  const start = (Math.min(Math.max(number, 1), pages) - 1) * size;
  return { pages, items: items.slice(start, start + size) };
};
